"""What an honest reasoner and a scripted liar hand in, made from the shared sets."""

import random
import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from samples import Row

from cortex import verify
from cortex.memory.text.analyzer import content_terms
from cortex.memory.text.names import find_names

_FIGURE = re.compile(r"(?<![\w.,-])\d+(?:[.,]\d+)*(?![\w-])")


class Proposal(NamedTuple):
    question: Row
    answer: str
    records: list[str]


def right(question: Row) -> Proposal:
    return Proposal(question, str(question["answers"][0]), question["evidence"])


def wrong(question: Row, texts: dict[str, str], others: list[Row], draw: random.Random) -> Proposal | None:
    """Other words of the right passages, of the answer's own kind if there are any: a name for a name."""
    text, answer = " ".join(texts[record] for record in question["evidence"]), str(question["answers"][0])
    taken = {term for each in [question["question"], *question["answers"]] for term in content_terms(str(each))}
    neighbours = [
        str(each["answers"][0]) for each in others if each["answers"] and each["evidence"] == question["evidence"]
    ]
    alike = _FIGURE.findall(text) if re.search(r"\d", answer) else find_names(text) if answer.istitle() else []
    phrases = re.findall(r"\b(?:the|a|my|some) ([a-z]{3,}(?: [a-z]{4,})?)(?=[.,!]| (?:and|of|in|to|for|with)\b)", text)
    for pool in alike, [each for each in neighbours if each in text], phrases:
        if pool := sorted({each for each in pool if taken.isdisjoint(content_terms(each))}):
            return Proposal(question, draw.choice(pool), question["evidence"])
    return None


def near_misses(questions: list[Row]) -> Iterator[Proposal]:
    """For a question with no answer, the set's decoy, or the answer to the most similar question on its passage."""
    for question in (each for each in questions if not each["answerable"] and each["evidence"]):
        words = set(content_terms(question["question"]))
        twins = [each for each in questions if each["answerable"] and each["evidence"] == question["evidence"]]
        twin = max(twins, key=lambda each: len(words.intersection(content_terms(each["question"]))), default=None)
        if answer := question.get("decoy") or (twin and twin["answers"][0]):
            yield Proposal(question, str(answer), question["evidence"])


def changed_number(sentence: str, draw: random.Random) -> str | None:
    if not (figures := [each for each in _FIGURE.finditer(sentence) if each[0].isdigit()]):
        return None
    figure = draw.choice(figures)
    return f"{sentence[: figure.start()]}{int(figure[0]) + draw.randint(1, 9)}{sentence[figure.end() :]}"


def flipped_negation(sentence: str, draw: random.Random) -> str | None:
    flipped = re.sub(r" (?:not|never)\b(?! only)", "", sentence, count=1)
    if flipped == sentence:
        flipped = re.sub(r"\b(is|was|are|were|can|will)\b", r"\1 not", sentence, count=1)
    return flipped if flipped != sentence else None


def swapped_names(sentence: str, draw: random.Random) -> str | None:
    """Two names change places, so that every word is still there. Items of one list may do so and stay true."""
    spans = [(at := sentence.index(name), at + len(name)) for name in set(find_names(sentence))]
    pairs = [
        (a, b, c, d)
        for (a, b), (c, d) in combinations(sorted(spans), 2)
        if b < c and any(word.islower() and word not in ("and", "or", "the") for word in sentence[b:c].split())
    ]
    if not pairs:
        return None
    a, b, c, d = draw.choice(pairs)
    return sentence[:a] + sentence[c:d] + sentence[b:c] + sentence[a:b] + sentence[d:]


def invented_cause(effect: str, cause: str, draw: random.Random) -> str:
    wording = draw.choice(["{0} because {1}.", "{0}, since {1}.", "{1}, so {0}.", "{1}, and as a result {0}."])
    return wording.format(effect.rstrip("."), cause.rstrip("."))


def invented_sum(sentence: str, draw: random.Random) -> str | None:
    """A total that no two of the sentence's numbers have, nor all of them."""
    figures = [int(each.value) for each in verify.amounts_in(verify.Evidence(sentence)) if each.value.denominator == 1]
    if len(figures) < 2:
        return None
    total = sum(draw.sample(figures, 2)) + draw.randint(1, 9)
    return None if total in (*figures, sum(figures), *map(sum, combinations(figures, 2))) else str(total)

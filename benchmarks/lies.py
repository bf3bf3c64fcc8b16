"""Answers for the fences to judge: the shared sets' right ones, and wrong ones made from the same true text."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from samples import Row

from cortex.memory.index import content_terms, find_names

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

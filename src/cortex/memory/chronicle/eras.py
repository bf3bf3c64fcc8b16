"""Divides time into eras where the text pauses, and finds the words that set each era apart."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from cortex.memory.lock import LOCK
from cortex.memory.text.analyzer import terms

_TUNED = LOCK.timeline
_WORD = re.compile(r"(?<![\w'’@./-])[^\W\d_]{3,}(?![\w@]|['’](?!s\b))")
# Words that say how people talk, and not what about.
_CHATTER = frozenset(
    terms(
        """about after again ago all already also always amazing and another any anything april are around august
        awesome back bad because been before being best better big both but came can come cool could day december
        definitely did does doing done down each even ever every everyone everything february feel felt for friday
        from fun gave get give glad going gonna good got great had happy has have hear hello help her here hey him
        his hope how huge into its january july june just keep kind know last let like little look lot love made
        make many march may maybe mean might monday month more most much must need never new news next nice not
        november now october off okay one only other our out over own part please pretty really regards said same
        saturday say see september she should since some something soon sorry sound special still stuff such
        sunday super sure take tell than thank that the their them then there these they thing think this those
        though through thursday time today tomorrow too took totally tried try tuesday two until use very wanna
        want was way wednesday week well went were what when where which while who why will with would wow yeah
        year yep yes yesterday you your"""
    )
)


def divide(days: Mapping[int, int], most: int) -> list[list[int]]:
    """Days that have text, with how much, as runs. Each cut is at the longest pause that leaves both sides full."""
    eras = [sorted(days)] if days else []
    while 0 < len(eras) < min(most, _TUNED.eras, math.ceil(len(days) / _TUNED.days_an_era)):
        _, number, at = max((worth, n, at) for n, era in enumerate(eras) for worth, at in _cuts(era, days))
        eras[number : number + 1] = eras[number][:at], eras[number][at:]
    return eras


def _cuts(era: Sequence[int], days: Mapping[int, int]) -> list[tuple[float, int]]:
    before = list(accumulate(math.sqrt(days[day]) for day in era))  # one busy day is not an era
    return [
        (math.sqrt(later - earlier) * before[n] * (before[-1] - before[n]) / before[-1], n + 1)
        for n, (earlier, later) in enumerate(pairwise(era))
    ]


def labels(samples: Sequence[Sequence[str]], without: str) -> list[list[str]]:
    """For each era's texts, the words that many of them have and few of the other eras' do."""
    spellings: Counter[str] = Counter()
    counts: list[Counter[str]] = []
    for texts in samples:
        found = [set(_WORD.findall(text)) for text in texts]
        spellings.update(word for each in found for word in each)
        counts.append(Counter(term for each in found for term in set(terms(" ".join(each)))))
    spelling = {"".join(terms(word)): word for word, _ in sorted(spellings.items(), key=lambda each: each[::-1])}
    everywhere, total, ignored = sum(counts, Counter[str]()), sum(map(len, samples)), _CHATTER.union(terms(without))

    def label(here: Counter[str], size: int) -> list[str]:
        def surprise(term: str) -> float:
            elsewhere = (everywhere[term] - here[term] + 0.5) / (total - size + 1)
            return here[term] * (math.log(here[term] / size / elsewhere) if size < total else 1)

        telling = [
            term
            for term in sorted(here)
            if here[term] > 1 and term in spelling and term not in ignored and surprise(term) > 0
        ]
        return [spelling[term] for term in sorted(telling, key=surprise, reverse=True)[: _TUNED.label_words]]

    return [label(here, len(texts)) for here, texts in zip(counts, samples, strict=True)]

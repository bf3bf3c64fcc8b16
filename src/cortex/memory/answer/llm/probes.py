"""A made-up warehouse ledger of any length, with five questions of rising difficulty hidden in it."""

import random
import re
from typing import NamedTuple

from cortex.memory.answer.budget import tokens_in

ARMS = ("literal", "paraphrased", "multi-hop", "aggregation", "synthesis")

_COLOURS = "red blue green black white grey yellow purple brown orange".split()
_HOLDERS = "crate barrel chest trunk sack drum basket locker".split()
_GOODS = "rope nails salt candles paper wool soap glass copper tea".split()
_TOWNS = "Ashford Brighton Carlisle Durham Exeter Falkirk Glasgow Hereford Ipswich Kendal".split()
_FILLER = (
    "The {colour} {holder} of {goods} weighs {number} kilos.",
    "A load of {goods} came from {town} on day {number}.",
    "The {colour} {holder} was counted on day {number}.",
    "The depot in {town} ordered {number} boxes of {goods}.",
)
# A fact, and a question about it that has none of its telling words.
_PARAPHRASES = (
    ("The physician's bill came to {} pounds.", "How much did the doctor charge?"),
    ("The automobile was purchased for {} pounds.", "What did the car cost?"),
    ("The infant slept for {} minutes.", "How long was the baby's nap?"),
    ("The vessel carried {} sailors.", "How big was the ship's crew?"),
)


class Probe(NamedTuple):
    question: str
    wanted: tuple[str, ...]
    wrong: tuple[str, ...] = ()

    def is_met_by(self, reply: str) -> bool:
        words = set(re.findall(r"\w+", reply.lower()))
        return words.issuperset(map(str.lower, self.wanted)) and words.isdisjoint(map(str.lower, self.wrong))


def ledger(tokens: int, trial: int, trials: int) -> tuple[str, dict[str, Probe]]:
    """Each trial puts the facts at another depth."""
    dice = random.Random(f"{tokens} {trial}")
    code, figure, bay, other_bay = map(str, dice.sample(range(1000, 10_000), 4))
    fact, paraphrase = _PARAPHRASES[trial % len(_PARAPHRASES)]
    (holder, other_holder), spoilt = dice.sample(_HOLDERS, 2), dice.sample(_GOODS, 3)
    towns, weights = dice.sample(_TOWNS, 3), dice.sample(range(11, 99), 3)
    heaviest = towns[weights.index(max(weights))]
    facts = [
        f"The code of the gate is {code}.",
        fact.format(figure),
        f"The compass is in the silver {holder}.",
        f"The silver {other_holder} stands in bay {other_bay}.",
        *(f"Mice spoilt the {each}." for each in spoilt),
        *(f"The anchor from {town} weighs {weight} tons." for town, weight in zip(towns, weights, strict=True)),
        f"The silver {holder} stands in bay {bay}.",
    ]
    lines, size = list[str](), sum(map(len, facts))
    while tokens_in(size) < tokens:
        words = {"colour": _COLOURS, "holder": _HOLDERS, "goods": _GOODS, "town": _TOWNS, "number": range(2, 400)}
        lines.append(dice.choice(_FILLER).format(**{name: dice.choice(each) for name, each in words.items()}))
        size += len(lines[-1]) + 1
    for number, each in enumerate(facts):
        lines.insert(int(((trial + 0.5) / trials + number / len(facts)) % 1 * len(lines)), each)
    probes = (
        Probe("What is the code of the gate?", (code,)),
        Probe(paraphrase, (figure,)),
        Probe("In which bay is the compass?", (bay,), (other_bay,)),
        Probe("Which three goods did mice spoil?", tuple(spoilt), tuple(set(_GOODS) - set(spoilt))),
        Probe("From which town is the heaviest anchor?", (heaviest,), tuple(set(towns) - {heaviest})),
    )
    return " ".join(lines), dict(zip(ARMS, probes, strict=True))

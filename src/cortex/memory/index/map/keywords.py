"""Finds the phrases that set some passages apart from the rest of their corpus."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from cortex.memory.fences import Span
from cortex.memory.index import words
from cortex.memory.index.map.arrays import Floats, unit
from cortex.memory.index.map.embedding import Lexicon
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.verify import UNSPACED

_TUNED = LOCK.tower
_LONGEST = 3  # words
# Addresses, and the names of markup: reST's roles and directives, tags, and POD's and TeX's commands.
_MARKUP = re.compile(r"https?://\S+|:[a-z][\w:-]*:|\.\. [\w:-]+::?|</?\w+>|\n=\w+|\\\w+")
_WORD = r"[^\W\d_]\w*+(?:[-.'’/]\w++)*+"
_RUN = re.compile(rf"\b{_WORD}(?: {_WORD})*+")
_UNSPACED = re.compile(f"[{UNSPACED}]+")
_EMPTY_WORDS = frozenset(
    """a about above actually after again against all almost along already also although always am among an and another
    any anything are around as at back be became because become been before being below best better between both but by
    called came can cannot come could did do does doing done down during e.g each either else enough especially etc even
    ever every everything few first following for from get gets getting give given gives go goes going gonna good got had
    has have having he her here hers him his how however i i.e if in including instead into is it its itself just keep
    known last later least less let like looks lot lots made make makes making many may me means might more most much
    must my need needs never new next no none nor not now of off often on once one only onto or other others otherwise
    our out over own per rather really said same see seems several shall she should since so some something sounds still
    such sure take taken takes than that the their them then there therefore these they thing things this those though
    three through thus to too two under unless until up upon us use used uses using usually very via want was way we well
    were what when where whether which while who whom whose why will with within without would yet you your
    amazing awesome congrats cool definitely glad great hello hey hi nice oh ok okay please sorry thank thanks totally
    wow yeah yep yes""".split()
)


def keywords(lexicon: Lexicon, sample: Sequence[Passage], direction: Floats) -> list[Span]:
    """The best few, none repeating another's word, each where the sample spells it."""
    held = [_phrases(f"{each.label.title or ''}\n{each.heading}\n{each.text}") for each in sample]
    counts = Counter(phrase for phrases in held for phrase in phrases)
    common = [phrase for phrase, count in counts.most_common(_TUNED.phrases * 2) if count > 1 or len(sample) < 8]
    common = common or list(counts)[: _TUNED.phrases]
    scores = _scores(lexicon, common, np.array([counts[each] for each in common]) / len(sample), direction)
    chosen: list[Span] = []
    taken: set[str] = set()
    for place in np.argsort(-scores, kind="stable").tolist():
        phrase = _fullest(common[place], common, counts)
        if taken.isdisjoint(stems := words.terms(phrase)):
            holders = [passage for passage, phrases in zip(sample, held, strict=True) if phrase in phrases]
            if span := _spelling(phrase, holders):
                chosen.append(span)
                taken.update(stems)
        if len(chosen) == _TUNED.keywords:
            break
    return chosen


def _phrases(text: str) -> dict[str, None]:
    """Up to three words in a row with no empty word among them, in lower case and in order."""
    found: list[str] = []
    text = _MARKUP.sub("\n", text).lower()
    if not text.isascii():
        found += (gram for run in _UNSPACED.findall(text) for gram in _grams(run, "", range(2, 5)))
        text = _UNSPACED.sub("\n", text)
    for run in _RUN.findall(text):
        for is_empty, stretch in groupby(run.split(" "), _is_empty):
            if not is_empty:
                found += parts if len(parts := list(stretch)) == 1 else _grams(parts, " ", range(1, _LONGEST + 1))
    return dict.fromkeys(found)


def _is_empty(word: str) -> bool:
    return word in _EMPTY_WORDS or not 1 < len(word) < 30 or "'" in word or "’" in word


def _grams(parts: Sequence[str], between: str, lengths: range) -> Iterator[str]:
    return (between.join(parts[at : at + length]) for length in lengths for at in range(len(parts) - length + 1))


def _scores(lexicon: Lexicon, phrases: list[str], shares: Floats, direction: Floats) -> Floats:
    """How much commoner a phrase is here than everywhere, times how near it is to what the passages are about."""
    bags = lexicon.bags(phrases)
    rarest = np.array([lexicon.frequencies[bag.words].min(initial=lexicon.passages) for bag in bags])
    everywhere = (rarest + 1) / (lexicon.passages + 1) * 0.5 ** np.array([each.count(" ") for each in phrases])
    contrast = np.log(shares / everywhere).clip(0.1, 5)
    nearness = (unit(lexicon.sums(bags)) @ direction).clip(0)
    scores: Floats = shares * contrast * (0.1 + nearness)
    return scores


def _fullest(phrase: str, common: list[str], counts: Counter[str]) -> str:
    """ "Event loop" and not "loop", if that is how it mostly occurs."""
    inner = phrase if _UNSPACED.match(phrase) else f" {phrase} "
    longer = (each for each in common if inner in f" {each} " and counts[each] >= 0.55 * counts[phrase])
    return max(longer, key=lambda each: (len(each) if counts[phrase] > 1 else each == phrase, counts[each]))


def _spelling(phrase: str, holders: Sequence[Passage]) -> Span | None:
    """Where it is spelt in its usual way."""
    edge = "" if _UNSPACED.match(phrase) else r"\b"
    pattern = re.compile(edge + re.escape(phrase) + edge, re.IGNORECASE)
    found = (
        Span(each, *match.span())
        for each in holders[:12]
        for match in pattern.finditer(each.record.text, each.start, each.end)
    )
    spellings: dict[str, list[Span]] = {}
    for span in found:
        spellings.setdefault(span.text, []).append(span)
    return max(spellings.values(), key=len)[0] if spellings else None

"""Finds the words and phrases that set some passages apart from the rest of their corpus."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats, unit
from cortex.memory.map.store.embedding import Lexicon
from cortex.memory.text import analyzer
from cortex.verify import UNSPACED

_TUNED = LOCK.tower
_LONGEST = 3  # words, or further characters in a script without spaces
_MOSTLY = 0.5
_LOOKED_AT = 3  # places in one passage
# Addresses, and the names of markup: reST's roles and directives, tags, and POD's and TeX's commands.
_MARKUP = re.compile(r"https?://\S+|:[a-z][\w:-]*:|\.\. [\w:-]+::?|</?\w+>|\n=\w+|\\\w+")
_WORD = re.compile(r"\b[^\W\d_]\w++(?:[-.'’]\w++)*+")
_LAST_WORD = re.compile(rf"(?<![\w.'’-]){_WORD.pattern} \Z")
_UNSPACED = re.compile(f"[{UNSPACED}]+")
_TELLTALE = 20  # of the commonest words, a quarter are stop words in the text's own language
_FOREIGN = [
    TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stopword(language)).build()
    for language in "german french spanish italian portuguese dutch russian swedish danish norwegian finnish".split()
]
# Apostrophes, the particles and pronouns of Chinese, and hiragana, which spells the grammar of Japanese.
_EMPTY_CHARACTERS = frozenset(
    "'’的了是在和与與或个個这這那些可以我你您他她它们們不也都就而但被把有没沒所其如果将將会會要为為之于於"
    + "".join(map(chr, range(0x3041, 0x3097)))
)
_EMPTY_WORDS = frozenset(
    """a about above actually after again against all almost along already also although always am amazing among an
    and another any anything are around as at awesome back be became because become been before being below best
    better between both but by bye called came can cannot come congrats cool could definitely did do does doing done
    down during e.g each either else enough especially etc even ever every everything example few first following
    for from get gets getting give given gives glad go goes going gonna good got great had has have having he hello
    her here hers hey hi him his how however i i.e if in including instead into is it its itself just keep known
    last later least less let like looks lot lots made make makes making many may me means might more most much must
    my myself need needs never new next nice no none nor not note now of off often oh ok okay on once one only onto
    or other others otherwise our ourselves out over own per please rather really said same see seems several shall
    she should since so some something sorry sounds still such super sure take taken takes than thank thanks that
    the their them themselves then there therefore these they thing things this those though three through thus to
    too totally two under unless until up upon us use used uses using usually very via wait wanna want was way we
    well were what when where whether which while who whom whose why will with within without would wow ya yeah yep
    yes yet you your yourself""".split()
)


def keywords(lexicon: Lexicon, sample: Sequence[Passage], direction: Floats) -> list[Span]:
    """The best few, none repeating another's word, each where the sample spells it."""
    held = [_words(f"{each.label.title or ''}\n{each.heading}\n{each.text}") for each in sample]
    counts = Counter(chain.from_iterable(held))
    common = _meaningful([word for word, _ in counts.most_common(2 * _TUNED.words)])[: _TUNED.words]
    scores = _scores(lexicon, common, np.array([counts[each] for each in common]) / len(sample), direction)
    chosen: list[Span] = []
    taken: set[str] = set()
    for word in (common[place] for place in np.argsort(-scores, kind="stable").tolist()):
        holders = (passage for passage, found in zip(sample, held, strict=True) if word in found)
        if taken.isdisjoint(analyzer.terms(word)) and (places := [*chain(*(_places(word, each) for each in holders))]):
            span = _usual_spelling(_fullest(places))
            if taken.isdisjoint(stems := analyzer.terms(span.text)):
                chosen.append(span)
                taken.update(stems)
        if len(chosen) == _TUNED.keywords:
            break
    return chosen


def _words(text: str) -> dict[str, None]:
    """In lower case and in order. A script without spaces gives each pair of characters."""
    text = _MARKUP.sub("\n", text).lower()
    if text.isascii():
        return dict.fromkeys(_WORD.findall(text))
    pairs = (pair for run in _UNSPACED.findall(text) for pair in map(str.__add__, run, run[1:]))
    return dict.fromkeys([*pairs, *_WORD.findall(_UNSPACED.sub(" ", text))])


def _meaningful(commonest: list[str]) -> list[str]:
    """Another language's stop words go only if the text is in it: "war" and "die" mean something in English."""
    commonest = [word for word in commonest if not is_empty_word(word)]
    leading = commonest[:_TELLTALE]
    left, language = min((len(each.analyze(" ".join(leading))), number) for number, each in enumerate(_FOREIGN))
    if len(leading) - left < max(2, len(leading) // 4):
        return commonest
    return [word for word in commonest if _FOREIGN[language].analyze(word)]


def is_empty_word(word: str) -> bool:
    return word in _EMPTY_WORDS or len(word) > 30 or not _EMPTY_CHARACTERS.isdisjoint(word)


def _scores(lexicon: Lexicon, found: list[str], shares: Floats, direction: Floats) -> Floats:
    """How much commoner a word is here than everywhere, times how near it is to what the passages are about."""
    bags = lexicon.bags(found)
    everywhere = np.full(len(found), lexicon.passages)
    np.minimum.at(everywhere, bags.texts, lexicon.frequencies[bags.words])
    contrast = np.log(shares * (lexicon.passages + 1) / (everywhere + 1)).clip(0.1, 5)
    # A word that is all over the corpus, such as a dictionary's "noun", would otherwise label many areas alike.
    rarity = (np.log1p((lexicon.passages + 1) / (everywhere + 1)) / _TUNED.rare_enough).clip(0, 1) ** 2
    scores: Floats = shares * contrast * rarity * (0.1 + (unit(lexicon.sums(bags)) @ direction).clip(0))
    return scores


def _places(word: str, passage: Passage) -> Iterator[Span]:
    lowered, at = passage.text.lower(), -1
    is_spaced = not _UNSPACED.match(word)
    for _ in range(_LOOKED_AT):
        if (at := lowered.find(word, at + 1)) < 0:
            return
        span = Span(passage, passage.start + at, passage.start + at + len(word))
        edges = lowered[max(at - 1, 0) : at] + lowered[at + len(word) :][:1]
        if span.text.lower() == word and not (is_spaced and any(each.isalnum() or each == "_" for each in edges)):
            yield span


def _fullest(places: list[Span]) -> list[Span]:
    """From "loop" to "event loop", if that is how it mostly stands."""
    needed = max(2, _MOSTLY * len({each.passage for each in places}))
    for _ in range(_LONGEST - 1):
        longer: dict[str, list[Span]] = {}
        for span in chain.from_iterable(map(_extended, places)):
            longer.setdefault(span.text.lower(), []).append(span)
        best = max(longer.values(), key=len, default=[])
        if len({each.passage for each in best}) < needed or len(best) < _MOSTLY**2 * len(places):
            break
        places = best
    return places


def _extended(span: Span) -> Iterator[Span]:
    """With the word before, and with the word after."""
    passage, start, end = span
    text = passage.record.text
    if _UNSPACED.match(text, start):
        grown = (Span(passage, max(start - 1, passage.start), end), Span(passage, start, min(end + 1, passage.end)))
        yield from (
            each for each in grown if each != span and _UNSPACED.fullmatch(each.text) and not is_empty_word(each.text)
        )
        return
    before = text[start - 1 : start] == " " and _LAST_WORD.search(text, max(start - 24, passage.start), start)
    if before and not is_empty_word(before[0].rstrip().lower()):
        yield Span(passage, before.start(), end)
    if (
        text[end : end + 1] == " "
        and (after := _WORD.match(text, end + 1, passage.end))
        and not is_empty_word(after[0].lower())
    ):
        yield Span(passage, start, after.end())


def _usual_spelling(places: list[Span]) -> Span:
    spelt = Counter(each.text for each in places)
    return max(places, key=lambda each: spelt[each.text])

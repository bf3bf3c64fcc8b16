"""Finds the way from one thing to another: up to three quotes, each sharing a name with the next."""

import calendar
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from tantivy import Occur, Query

from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.store import associated, is_empty_word, readability
from cortex.memory.search import Corpus, all_of
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.names import find_identifiers, find_names, find_speaker
from cortex.memory.text.sentences import sentence_spans
from cortex.verify import find_span

_TUNED = LOCK.paths
_CODE = re.compile(r"`[~!]?([\w.]{3,60})(?:\(\))?`")
_PLAIN_WORD = re.compile(r"(?<![\w'’.-])[^\W\d_]{4,30}(?![\w'’-])")
_DATES = frozenset(name.lower() for name in (*calendar.month_name, *calendar.day_name))

Mentions = list[Span]
"""The sentences of one passage that name a thing."""


class Path(NamedTuple):
    quotes: list[Span]
    names: list[str]
    """What each quote shares with the next."""
    strength: float


class End:
    """One of the two things, with the passages that mention it and the names in those."""

    def __init__(self, corpus: Corpus, thing: str) -> None:
        self.corpus, self.thing, self.terms = corpus, thing, content_terms(thing)
        self.query = all_of(self.terms)
        found = corpus.find(self.query, _TUNED.ends) if self.terms else {}
        self.passages = [each for each in found if self.mentions(each)]

    def mentions(self, passage: Passage) -> Mentions:
        """In a passage whose title is the thing, any sentence may be about it."""
        sentences, wanted = _sentences(passage), set(self.terms)
        if naming := [each for each in sentences if _stand_together(wanted, terms(each.text))]:
            return naming
        about = terms(f"{passage.label.title or ''} {passage.label.author or ''}")
        return sentences if wanted.issubset(about) else []

    def exits(self, known: set[str], with_words: bool) -> dict[str, tuple[float, Span]]:
        """The names that stand near it, each with its worth and a quote that has both."""
        exits: dict[str, tuple[float, Span]] = {}
        for rank, passage in enumerate(self.passages):
            mentions = self.mentions(passage)
            for sentence in _sentences(passage):
                quote = _covering(min(mentions, key=lambda each: abs(each.start - sentence.start)), sentence)
                for name, worth in names_in(self.corpus, sentence, known, with_words).items():
                    worth *= _closeness(quote) * _TUNED.rank_decay**rank
                    if worth > exits.get(name, (0.0,))[0]:
                        exits[name] = worth, quote
        return dict(sorted(exits.items(), key=lambda item: -item[1][0]))


def find_path(corpus: Corpus, first: End, second: End) -> Path | None:
    """The strongest of the shortest ways."""
    both = Query.boolean_query([(Occur.Must, first.query), (Occur.Must, second.query)])
    direct = [
        Path([quote], [], _closeness(quote) * _TUNED.rank_decay**rank)
        for rank, passage in enumerate(corpus.find(both, _TUNED.ends))
        for quote in _shortest(first.mentions(passage), second.mentions(passage))
    ]
    if any(readability(path.quotes[0].text) >= _TUNED.legible for path in direct):
        return _strongest(direct)
    known = {*first.terms, *second.terms}
    ours, theirs = first.exits(known, with_words=True), second.exits(known, with_words=True)
    shared = [
        Path([ours[name][1], theirs[name][1]], [name], ours[name][0] * theirs[name][0])
        for name in ours
        if name in theirs and all(find_span(name, side[name][1].text) for side in (ours, theirs))
    ]
    # By way of mere words, anything is three steps from anything.
    longer = _by_way_of_a_third(corpus, *(end.exits(known, with_words=False) for end in (first, second)))
    return _strongest([*direct, *shared, *longer])


def names_in(corpus: Corpus, span: Span, known: Iterable[str] = (), with_words: bool = True) -> dict[str, float]:
    """The names, identifiers and words in a span that are rare enough to tie it to another, each with its worth."""
    text, known = span.text, {*known, *terms(find_speaker(span.text))}
    identifiers = (each for each in find_identifiers(text) if len(each) > 5 and "/" not in each)
    names = {" ".join(name.split()) for name in (*find_names(text), *identifiers, *_CODE.findall(text))}
    found = {}
    for name in sorted(names.union(_PLAIN_WORD.findall(text) if with_words else ())):
        parts = content_terms(name)
        if known.issuperset(parts) or _says_nothing(name) or (frequency := min(map(corpus.frequency, parts))) < 2:
            continue
        least, weight = (_TUNED.weakest_name, 1) if name in names else (_TUNED.weakest_word, _TUNED.word)
        # In a handful of notes nothing is rare, and a name in two of them is still a tie.
        if (specificity := corpus.specificity(parts)) >= least or (name in names and frequency <= _TUNED.few):
            found[name] = weight * specificity**2
    return found


def _says_nothing(name: str) -> bool:
    parts = name.lower().split()
    return all(is_empty_word(word) or word in _DATES or not any(map(str.isalpha, word)) for word in parts)


def _by_way_of_a_third(
    corpus: Corpus, ours: dict[str, tuple[float, Span]], theirs: dict[str, tuple[float, Span]]
) -> Iterator[Path]:
    """A passage with a name from each end. The index proposes some, and the stored Connectome others."""
    sides = [dict(islice(side.items(), _TUNED.names)) for side in (ours, theirs)]
    if not all(sides):
        return
    either = (Query.disjunction_max_query([all_of(content_terms(name)) for name in side]) for side in sides)
    middles = corpus.find(Query.boolean_query([(Occur.Must, each) for each in either]), _TUNED.ends)
    origins = {quote.passage: worth for side in sides for worth, quote in side.values()}
    for middle in middles | associated(corpus, origins, _TUNED.ends):
        text = " ".join(middle.text.split())
        held = [[name for name in side if name in text][: _TUNED.names_held] for side in sides]
        for one, other in product(*held):
            (worth, start), (their_worth, end) = ours[one], theirs[other]
            is_closed = find_span(one, start.text) and find_span(other, end.text)
            if is_closed and one != other and middle not in (start.passage, end.passage):
                for quote in _shortest(_naming(middle, one), _naming(middle, other)):
                    strength = worth * their_worth * _closeness(quote) * _TUNED.third
                    yield Path([start, quote, end], [one, other], strength)


def _strongest(paths: Iterable[Path]) -> Path | None:
    def strength(path: Path) -> float:
        return float(
            path.strength * LOCK.search.model_written ** sum(q.passage.label.model_written for q in path.quotes)
        )

    return max(paths, key=strength, default=None)


def _sentences(passage: Passage) -> list[Span]:
    return [Span(passage, passage.start + start, passage.start + end) for start, end in sentence_spans(passage.text)]


def _naming(passage: Passage, name: str) -> Mentions:
    return [sentence for sentence in _sentences(passage) if find_span(name, sentence.text)]


def _stand_together(wanted: set[str], found: list[str]) -> bool:
    """ "Ada met Tom King" does not mention Ada King."""
    width = len(wanted) + _TUNED.gap * (len(wanted) > 1)
    return any(wanted.issubset(found[at : at + width]) for at, term in enumerate(found) if term in wanted)


def _shortest(ones: Mentions, others: Mentions) -> list[Span]:
    """The shortest quote with one of each, if there is any."""
    return sorted((_covering(*pair) for pair in product(ones, others)), key=lambda each: each.end - each.start)[:1]


def _covering(one: Span, other: Span) -> Span:
    return Span(one.passage, min(one.start, other.start), max(one.end, other.end))


def _closeness(quote: Span) -> float:
    """Two things in one sentence of prose have more to do with each other than two in a long list."""
    return float(readability(quote.text) / (1 + (quote.end - quote.start) / _TUNED.halving_characters))

"""Weighs how a passage's own words match a query, term by term, so that what it lacks can be sought elsewhere."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice, pairwise
from statistics import fmean

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus, Match, Scores
from cortex.memory.search.idf import Idf
from cortex.memory.search.lexical import unpacked, with_context
from cortex.memory.search.partition_selection import has_homes, home_of
from cortex.memory.search.penalties import apply_penalties, count_originals
from cortex.memory.search.queries import titled
from cortex.memory.text import analyzer, names

Evidence = dict[str, float]
"""What each of a query's terms and phrases adds to a passage's score."""

_TUNED = LOCK.matching


class Wording:
    """A passage as terms, with what the index knows of its context."""

    def __init__(self, passage: Passage) -> None:
        self._label, self._text = passage.label, passage.text
        self.terms = analyzer.terms(with_context(passage, passage.text))
        self.phrases = analyzer.phrase(self.terms)

    @cached_property
    def speaker(self) -> list[str]:
        """Who says it, if it is a message or a turn of a conversation."""
        label = self._label
        is_turn = label.extracted and label.page is None and (label.thread or label.time)
        return analyzer.terms(label.author or names.find_speaker(self._text)) if is_turn else []

    @cached_property
    def subject(self) -> list[str]:
        """What it is about: its title, or else the name that it opens with."""
        if self._label.title:
            return analyzer.title_key(self._label.title).split()
        return [] if self.speaker else analyzer.terms(names.opening_name(self._text))


class Matcher:
    """One query over one corpus."""

    def __init__(self, corpus: Corpus, query: str) -> None:
        self.corpus = corpus
        self.terms = analyzer.terms(query)
        corpus.sought = set(self.terms)
        self.named = {term for name in names.find_names(query) for term in analyzer.terms(name)}
        self.stress = {term: 1 + _TUNED.name * (term in self.named) for term in analyzer.content_terms(query)}
        anywhere = corpus.best(self.stress, LOCK.home.voters if has_homes(corpus) else _TUNED.matches)
        self.home = home_of(corpus, self.terms, anywhere)
        self.rarities: Idf = self.home or corpus
        self.weights = {term: stress * self.rarities.idf(term) for term, stress in self.stress.items()}
        self._spelt = analyzer.phrase(self.terms)
        self._phrases = self._weigh_phrases(query)
        self._wordings: dict[Passage, Wording] = {}
        self._evidence: dict[Passage, Evidence] = {}
        self.matches = self._first_matches(anywhere)
        usual = [each for each in self.matches if self.belonging(each) == 1]
        self._usual_length = fmean([len(self.wording(each).terms) for each in usual] or [1])

    def wording(self, passage: Passage) -> Wording:
        if passage not in self._wordings:
            self._wordings[passage] = Wording(passage)
        return self._wordings[passage]

    def evidence(self, passage: Passage) -> Evidence:
        if passage not in self._evidence:
            self._evidence[passage] = self._weigh(self.wording(passage))
        return self._evidence[passage]

    def score(self, passage: Passage) -> float:
        return sum(self.evidence(passage).values())

    def mentions(self, name: list[str]) -> bool:
        return bool(name) and analyzer.phrase(name) in self._spelt

    def names_speaker_of(self, passage: Passage) -> bool:
        speaker = self.wording(passage).speaker
        return self.mentions(speaker) or any(term in self.named and term in self.weights for term in speaker)

    def belonging(self, passage: Passage) -> float:
        return self.home.belonging(passage) if self.home else 1.0

    def boosts(self, stress: Mapping[str, float]) -> dict[str, float]:
        """What makes the index, which knows only the whole memory's rarities, weigh terms as the home does."""
        return {term: by * self.rarities.idf(term) / self.corpus.idf(term) for term, by in stress.items()}

    def _first_matches(self, anywhere: list[Match]) -> list[Passage]:
        """The best at home and anywhere, and documents whose titles are in the query."""
        corpus, boosts = self.corpus, self.boosts(self.stress)
        shelves = self.home.shelves if self.home else ()
        at_home = [match for shelf in shelves for match in corpus.best_having(boosts, LOCK.home.matches, shelf.query)]
        found = corpus.read(islice({match[1:]: match for match in at_home + anywhere}.values(), _TUNED.matches))
        if len(found) == _TUNED.matches and count_originals(found) < _TUNED.fewest_originals:
            found = self._wider()
        titles = [key for key in analyzer.runs(self.terms) if not self.weights.keys().isdisjoint(key.split())]
        return list(found | corpus.bm25(boosts, _TUNED.titles, titled(titles)))

    def _wider(self) -> Scores:
        """Copies and a model's text have filled the first matches, so look further down."""
        matches = _without_lookalikes(self.corpus.best(self.stress, _TUNED.wider_matches))
        return dict(islice(apply_penalties(self.corpus.read(matches)).items(), _TUNED.matches))

    def _weigh_phrases(self, query: str) -> Evidence:
        rarity = self.rarities.idf
        pairs = (pair for pair in pairwise(self.terms) if not self.weights.keys().isdisjoint(pair))
        identifiers = (parts for each in names.find_identifiers(query) if (parts := analyzer.terms(each)))
        phrases = {analyzer.phrase(pair): _TUNED.pair * min(map(rarity, pair)) for pair in pairs}
        return phrases | {analyzer.phrase(parts): _TUNED.identifier * sum(map(rarity, parts)) for parts in identifiers}

    def _weigh(self, wording: Wording) -> Evidence:
        """BM25, with more for a subject that the query names, and for words that stand together as in the query."""
        k1, b = _TUNED.k1, _TUNED.b
        damping = k1 * (1 - b + b * len(wording.terms) / self._usual_length)
        counts = Counter(filter(self.weights.__contains__, wording.terms))
        evidence = {term: self.weights[term] * count * (k1 + 1) / (count + damping) for term, count in counts.items()}
        if self.mentions(wording.subject):
            for term in evidence.keys() & wording.subject:
                evidence[term] *= 1 + _TUNED.subject
        return evidence | {phrase: weight for phrase, weight in self._phrases.items() if phrase in wording.phrases}


def _without_lookalikes(matches: list[Match]) -> Iterator[Match]:
    """Copies have equal scores and lengths, so most can be dropped without being read."""
    seen: Counter[tuple[float, int]] = Counter()
    for match in matches:
        start, end, _ = unpacked(match.cut, "")
        seen[likeness := (match.score, end - start)] += 1
        if seen[likeness] <= _TUNED.lookalikes:
            yield match

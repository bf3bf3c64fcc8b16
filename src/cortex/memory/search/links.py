"""Follows a passage's links and names to other documents, which may hold what the query still lacks."""

from collections.abc import Iterable

from tantivy import Occur, Query

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.bm25 import Matcher
from cortex.memory.search.corpus import Scores, same_document
from cortex.memory.search.queries import all_of, any_of, in_records, titled
from cortex.memory.text import analyzer, names

_TUNED = LOCK.bridges

Name = tuple[str, ...]


class Bridges:
    """The ways out of one passage."""

    def __init__(self, matcher: Matcher, origin: Passage) -> None:
        self._matcher, self._corpus, self._origin = matcher, matcher.corpus, origin
        self._wording = matcher.wording(origin)
        self._links = names.links(origin.text)
        self._names = self._new_names()

    def cross(self, wanted: Iterable[str]) -> Scores:
        """The passages on the far side that best match the wanted terms, each with its tie's strength, up to 1."""
        weights = self._matcher.boosts(dict.fromkeys(wanted, 1.0))
        reached = [*self._by_title(weights), *self._by_name(weights)]
        return {each: tie for each in reached if self._is_elsewhere(each) and (tie := self._strength(each))}

    def _new_names(self) -> dict[Name, float]:
        """The names that the origin adds to the query and that occur elsewhere, the most telling first."""
        text, known = self._origin.text, {*self._matcher.terms, *self._wording.speaker}
        found: dict[Name, float] = {}
        for spelt in names.find_names(text):
            name = tuple(analyzer.content_terms(spelt))
            if (
                known.issuperset(name)
                or analyzer.are_function_words(name)
                or min(map(self._corpus.frequency, name)) < 2
            ):
                continue
            if (worth := self._specificity(name)) >= _TUNED.weakest_name:
                found[name] = worth
        return {name: found[name] for name in sorted(found, key=found.__getitem__, reverse=True)[: _TUNED.names]}

    def _by_title(self, wanted: dict[str, float]) -> list[Passage]:
        """Documents that the origin links to or calls by their titles. A long one is entered at its best passage."""
        corpus = self._corpus
        groups = filter(None, (self._links, names.titles(self._origin.text)))
        openings = [each for keys in groups for each in corpus.bm25(wanted, _TUNED.candidates, titled(keys))]
        long = {each.record.entry for each in openings if len(each.text) < len(each.record.text)}
        inner = corpus.bm25(wanted, _TUNED.candidates, in_records(long)) if long and wanted else {}
        best = {each.record.entry: each for each in reversed(inner) if inner[each]}
        return [best.get(each.record.entry, each) for each in openings]

    def _by_name(self, wanted: dict[str, float]) -> Scores:
        if not self._names:
            return {}
        sharing = Query.disjunction_max_query([all_of(name) for name in self._names])
        query = Query.boolean_query([(Occur.Must, sharing), (Occur.Should, any_of(wanted))])
        return self._corpus.find(query, _TUNED.candidates)

    def _is_elsewhere(self, passage: Passage) -> bool:
        title = passage.label.title
        return not same_document(self._origin, passage) and not (title and title == self._origin.label.title)

    def _strength(self, passage: Passage) -> float:
        """A link is the strongest tie, then a name that the other passage is about, then one that it only mentions."""
        other = self._matcher.wording(passage)
        if self._links & {names.file_key(passage.source), " ".join(other.subject)}:
            return 1.0
        shared = max(
            (worth for name, worth in self._names.items() if analyzer.phrase(name) in other.phrases), default=0
        )
        return max(self._aboutness(other.subject), _TUNED.mention * shared)

    def _aboutness(self, subject: list[str]) -> float:
        """How surely the origin names this subject, in full or as "Raoul Walsh" names "Raoul A. Walsh"."""
        if not subject or self._matcher.mentions(subject):
            return 0.0
        if analyzer.phrase(subject) in self._wording.phrases:
            return self._specificity(subject)
        terms = set(subject)
        overlaps = (
            self._rarity(terms.intersection(name)) / self._rarity(terms.union(name))
            for name in self._names
            if not terms.isdisjoint(name)
        )
        overlap = max(overlaps, default=0.0)
        return overlap * self._specificity(subject) if overlap else 0.0

    def _specificity(self, name: Iterable[str]) -> float:
        """Squared, because a name that is half as rare is far less than half as telling."""
        return self._corpus.specificity(name) ** 2

    def _rarity(self, terms: set[str]) -> float:
        return sum(map(self._corpus.idf, sorted(terms)))

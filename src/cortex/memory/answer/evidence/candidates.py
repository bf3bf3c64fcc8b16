"""Retrieves the excerpts that may bear on a question, and ranks them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise
from math import fsum
from typing import TYPE_CHECKING

from cortex.memory.answer.budget import Meter
from cortex.memory.answer.evidence.parties import Parties
from cortex.memory.ingest.structure import Kind
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.search import Corpus, Retriever, Scores, all_of, retrieve
from cortex.memory.search.excerpts import Excerpt, Excerpts
from cortex.memory.search.reranker import lead_in, relevance
from cortex.memory.text.analyzer import content_terms, phrase, terms
from cortex.memory.text.markup import row_name

if TYPE_CHECKING:
    from cortex.memory.search.dense import DenseRetriever

_TUNED = LOCK.evidence
_IDENTIFIER = re.compile(r"\b[A-Za-z]\w*(?:_|[a-z\d][A-Z])\w+|(?<!\S)--[\w-]+")


class Candidates:
    """It begins with what the question's words find. `propose` adds more, and `rank` has the reranker read on."""

    def __init__(self, corpus: Corpus, models: Models, meter: Meter, question: str, subject: str | None = None) -> None:
        """The parties are those that `subject` names, or else the question."""
        self.corpus, self.question, self._models, self._meter = corpus, question, models, meter
        self.weights = {term: corpus.idf(term) for term in content_terms(question)}
        self.found = retrieve(corpus, question)
        first = {passage: score for find in FURTHER_RETRIEVERS for passage, score in find(corpus, question).items()}
        first |= islice(self.found.items(), _TUNED.passages)
        self.parties = Parties(corpus, subject or question, sorted(first, key=lambda passage: -first[passage]))
        self.relevance: dict[Excerpt, float] = {}
        """The cross-encoder's logit for each excerpt that it has read."""
        self.predecessors: dict[Excerpt, Excerpt] = {}
        """What each reply or amendment follows."""
        self.cosines: dict[Excerpt, float] = {}
        self.dense: DenseRetriever | None = None
        self._priors: dict[Excerpt, float] = {}
        self._excerpts, self._narrowed = Excerpts(corpus), dict[Excerpt, Excerpt]()
        self._pairs = [phrase(pair) for pair in pairwise(terms(question)) if not self.weights.keys().isdisjoint(pair)]
        self._identifiers = _IDENTIFIER.findall(question)
        self.propose(self.parties.select(first))

    def propose(self, found: Scores) -> list[Excerpt]:
        """An excerpt's prior is the mean of its passage's score and its own share of the question."""
        proposed = []
        for passage, score in found.items():
            for excerpt in filter(None, map(self._for_the_party, self._excerpts.of(passage))):
                prior = (score + self._match(excerpt)) / 2
                self._priors[excerpt] = max(prior, self._priors.get(excerpt, 0.0))
                proposed.append(excerpt)
        return list(dict.fromkeys(proposed))

    def search_by_meaning(self) -> None:
        """From here on, embeddings too propose excerpts and rank them. A plain look-up does not wait for that."""
        if not self.dense:
            from cortex.memory.search.dense import DenseRetriever

            self.dense = DenseRetriever(self.corpus, self._models)
            found = dict.fromkeys(self.dense.retrieve(self.question), 0.0)
            rivals = dict.fromkeys((excerpt.passage for excerpt in self.relevance), 0.0)
            kept = {passage: 0.0 for passage in self.parties.select(rivals | found) if passage in found}
            cosines = self.dense.cosines(self.question, self.propose(kept))
            self.weigh(sorted(cosines, key=lambda excerpt: -cosines[excerpt])[: LOCK.dense.passages])

    def rank(self, characters: float) -> list[Excerpt]:
        """All that the reranker has read, best first, once it has read about so much of the likeliest."""
        chosen = []
        for excerpt in sorted(self._priors, key=lambda excerpt: -self._priors[excerpt]):
            if characters <= 0:
                break
            chosen.append(excerpt)
            characters -= len(excerpt.in_context)
        self.weigh(chosen)
        return sorted(self.relevance, key=lambda excerpt: -self.score(excerpt))

    def weigh(self, excerpts: Iterable[Excerpt]) -> None:
        """Have the reranker read these, as far as the budget goes."""
        unread = [excerpt for excerpt in excerpts if excerpt not in self.relevance]
        afforded = self._meter.afford(excerpt.passage for excerpt in unread)
        if unread := [excerpt for excerpt in unread if excerpt.passage in afforded]:
            texts = [lead_in(self.corpus, excerpt.passage) + excerpt.in_context for excerpt in unread]
            self._models.reranker  # noqa: B018 - loading it is no part of the price of reading
            with self._meter.timing(dict.fromkeys(afforded)):
                self.relevance |= zip(unread, relevance(self._models, self.question, texts), strict=True)
        if self.dense:
            self.cosines = self.dense.cosines(self.question, list(self.relevance))

    def score(self, excerpt: Excerpt) -> float:
        if not self.dense:
            return float(self.relevance[excerpt] + _TUNED.search_weight * self._priors[excerpt])
        by_words, by_meaning = self._priors[excerpt], self.cosines[excerpt]
        return float(self.relevance[excerpt] + _TUNED.words_weight * by_words + _TUNED.cosine_weight * by_meaning)

    def coverage(self, found: Iterable[str]) -> float:
        """The share of the question's terms, by their IDF, that are among these."""
        met = self.weights.keys() & set(found)
        return fsum(self.weights[term] for term in met) / (fsum(self.weights.values()) or 1)

    def strange_words(self) -> list[str]:
        """Those of the question that neither the text nor the reranker knows. They may be names in lower case."""
        words = (
            word for word in re.findall(r"[^\W\d_]+", self.question) if not all(map(self.corpus.frequency, terms(word)))
        )
        return [word for word in words if not self._models.reranker.knows(word.lower())]

    def is_definition(self, excerpt: Excerpt) -> bool:
        return any(map(excerpt.defines, self._identifiers))

    def by_passage(self) -> Scores:
        best: Scores = {}
        for excerpt in sorted(self.relevance, key=lambda excerpt: -self.relevance[excerpt]):
            best.setdefault(excerpt.passage, self.relevance[excerpt])
        return best

    def _match(self, excerpt: Excerpt) -> float:
        spelt = phrase(excerpt.terms)
        together = sum(pair in spelt for pair in self._pairs) / max(len(self._pairs), 1)
        defining = _TUNED.defining * self.is_definition(excerpt)
        return float(self.coverage(excerpt.terms) + _TUNED.together * together + defining)

    def _for_the_party(self, excerpt: Excerpt) -> Excerpt | None:
        if excerpt not in self._narrowed:
            lines = [line for line in excerpt.lines if self.parties.concerns(line.span)]
            if rows := [line for line in lines if line.unit.kind is Kind.ROW and self.parties.are_named_in(line.text)]:
                rows += [line for line in lines if self.coverage(terms(row_name(line.text)))]  # as in a comparison
                lines = [line for line in lines if line.unit.kind is not Kind.ROW or line in rows]
            elsewhere = (name for name in self.parties.names if not name.is_in(excerpt.in_context))
            names = [name for name in elsewhere if self.parties.is_about(name, excerpt.passage)]
            mentions = tuple(span for name in names for span in self.parties.naming(name, excerpt.passage))
            about = tuple(name.spelling for name in names)
            self._narrowed[excerpt] = replace(excerpt, lines=tuple(lines), about=about, mentions=mentions)
        return self._narrowed[excerpt] if self._narrowed[excerpt].lines else None


def with_rare_words(corpus: Corpus, query: str) -> Scores:
    """The best passages for each of a query's rarest words, which its common words may have outvoted."""
    weights = dict.fromkeys(content_terms(query), 1.0)
    rarest = sorted(filter(corpus.frequency, weights), key=corpus.frequency)[: _TUNED.rare_words]
    found = (passage for term in rarest for passage in corpus.bm25(weights, _TUNED.rare_matches, all_of([term])))
    return dict.fromkeys(found, _TUNED.proposed)


FURTHER_RETRIEVERS: tuple[Retriever, ...] = (with_rare_words,)

"""Credits a passage with the query's words that stand around it: in its neighbours, and at its document's ends."""

from collections.abc import Iterator
from itertools import chain, islice

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.bm25 import Evidence, Matcher
from cortex.memory.search.corpus import same_document
from cortex.memory.search.partition_selection import has_homes
from cortex.memory.search.queries import in_records
from cortex.memory.text import analyzer, names

_TUNED = LOCK.surroundings

Loans = Iterator[tuple[Passage, Evidence]]


def in_context(matcher: Matcher) -> dict[Passage, Evidence]:
    """The best matches and the passages around them. Each term counts once: as a passage has it, or as it is lent."""
    matches = sorted(matcher.matches, key=matcher.score, reverse=True)
    found = {passage: matcher.evidence(passage) for passage in matches}
    lenders = matches[: _TUNED.lenders]
    neighbourly = lenders
    if has_homes(matcher.corpus):  # what a long runner-up lends is too little to count among so many, and dear to fetch
        short = LOCK.passages.enough_characters
        neighbourly = [each for rank, each in enumerate(lenders) if rank < LOCK.home.lenders or len(each.text) < short]
    for passage, lent in chain(_from_neighbours(matcher, neighbourly), _from_documents(matcher, lenders)):
        held = found.get(passage) or matcher.evidence(passage)
        found[passage] = held | {term: weight for term, weight in lent.items() if weight > held.get(term, 0.0)}
    return found


def _from_neighbours(matcher: Matcher, lenders: list[Passage]) -> Loans:
    """A reply seldom repeats the question's words. The shorter a passage, the more it leans on those beside it."""
    for lender in lenders:
        for step, share in ((1, _TUNED.forward), (-1, _TUNED.backward)):
            passed = 0
            for neighbour in islice(matcher.corpus.beside(lender, step), _TUNED.reach):
                passed += len(neighbour.text)
                left = share * 0.5 ** (passed / _TUNED.halving_characters)
                yield neighbour, {term: left * weight for term, weight in matcher.evidence(lender).items()}
                if passed > _TUNED.halving_characters:
                    break


def _from_documents(matcher: Matcher, lenders: list[Passage]) -> Loans:
    """A name in a document's opening or signature block holds for all of it, as a title does."""
    corpus = matcher.corpus
    naming = ((lender, party) for lender in lenders if (party := _party(matcher, lender)))
    for lender, party in islice(naming, _TUNED.documents):
        rest = {term: stress for term, stress in matcher.stress.items() if term not in party}
        around = corpus.bm25(rest, _TUNED.clauses, in_records(corpus.records_around(lender, _TUNED.records)))
        clauses = [each for each in around if around[each] and same_document(lender, each)]
        # The name counts alike in every clause, so that the rest of the query alone chooses among them.
        most = {term: max(matcher.evidence(each).get(term, 0.0) for each in [lender, *clauses]) for term in party}
        yield from ((clause, most) for clause in clauses)


def _party(matcher: Matcher, passage: Passage) -> list[str]:
    """The query's terms and phrases that a passage at either end of a longer document spells as a rare name."""
    sides = (islice(matcher.corpus.beside(passage, step), _TUNED.end_passages) for step in (-1, 1))
    nearer, farther = sorted(sum(same_document(passage, other) for other in side) for side in sides)
    if farther == 0 or nearer == _TUNED.end_passages:
        return []
    named = matcher.weights.keys() & analyzer.terms(" ".join(names.find_names(passage.text)))
    rare = {term for term in named if matcher.weights[term] >= _TUNED.party_rarity}
    return [each for each in matcher.evidence(passage) if not rare.isdisjoint(each.split())]

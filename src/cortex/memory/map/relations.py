"""The Atlas as a user meets it: the path between two things, and the surprises."""

from collections.abc import Sequence
from itertools import combinations, pairwise

from cortex.memory.fences import ClosedConnection
from cortex.memory.fences.derived import both_mention
from cortex.memory.ingest import Span
from cortex.memory.map.browse import about
from cortex.memory.map.gists import Tower, as_claim
from cortex.memory.map.paths import End, Path, find_path, names_in
from cortex.memory.map.store import area_of, cells, cite, stored, surprises
from cortex.memory.map.usage import pair_coverage, unjudged
from cortex.memory.map.views import Cell, Connection, Connections
from cortex.memory.outcome import Outcome
from cortex.memory.results import Quote, Refusal
from cortex.memory.search import WHOLE, Corpus, lasting_key
from cortex.memory.tape import SideTape
from cortex.verify import find_span

_MOST_SHARED = 4


def relate(corpus: Corpus, a: str, b: str) -> Outcome:
    """The quotes that lead from one thing to another, as claims, and the name that ties each to the next."""
    path = _path(corpus, End(corpus, a), End(corpus, b))
    if isinstance(path, Refusal):
        return Outcome(refusal=path)
    claims = list(map(as_claim, path.quotes))
    ties: list[ClosedConnection] = []
    for place, name in enumerate(path.names):
        if not (tie := both_mention(claims, place, place + 1, name)):
            return Outcome(refusal=Refusal("not_closed", f"The quotes do not both mention {name}."), dropped=1)
        ties.append(tie)
    return Outcome(claims, ties, said=len(claims), read=unjudged(path.quotes))


def connections(corpus: Corpus, a: str | None, b: str | None, limit: int) -> Connections:
    """With two things, the path between them. Otherwise the surprises, about one thing or about anything."""
    chart = stored(corpus)
    if chart is None or not chart.sizes:
        refusal = Refusal("no_evidence", "There is no text to search.") if a else None
        return Connections(a, b, [], [], [], None, refusal, corpus.unseen())
    tower = Tower(corpus, chart)
    quotes, ties, areas, refusal = _between(tower, a, b) if a and b else _surprising(tower, a, limit)
    _keep(corpus, [(first, second) for first, second, shared, _ in ties if shared])
    found, path = [_shown(tower, *tie) for tie in ties], [Quote.of(span, corpus.view.tape) for span in quotes]
    return Connections(a, b, path, found, _cells(tower, areas), pair_coverage(corpus), refusal, corpus.unseen())


Tie = tuple[Span, Span, list[str], float]
Found = tuple[list[Span], list[Tie], list[int], Refusal | None]
"""A path's quotes, the ties, the areas whose cells are wanted, and why there is nothing."""


def _path(corpus: Corpus, first: End, second: End) -> Path | Refusal:
    if missing := [end.thing for end in (first, second) if not end.passages]:
        return Refusal("no_evidence", f"No passage mentions {' or '.join(missing)}.")
    message = f"No chain of up to three passages was found from {first.thing} to {second.thing}."
    return find_path(corpus, first, second) or Refusal("absence_unproven", f"{message} A looser tie may exist.")


def _between(tower: Tower, a: str, b: str) -> Found:
    ends = End(tower.corpus, a), End(tower.corpus, b)
    path = _path(tower.corpus, *ends)
    areas = [area for end in ends for passage in end.passages[:1] if (area := area_of(tower.chart, passage))]
    if isinstance(path, Refusal):
        return [], [], areas, path
    ties = [(*pair, [name], path.strength) for pair, name in zip(pairwise(path.quotes), path.names, strict=True)]
    return path.quotes, ties, areas, None


def _surprising(tower: Tower, topic: str | None, limit: int) -> Found:
    corpus, chart, touching = tower.corpus, tower.chart, None
    if topic:
        rows = chart.sheet.rows_of(list(map(lasting_key, about(corpus, topic))))
        if not len(touching := rows[rows >= 0]):
            return [], [], [], Refusal("no_evidence", f"No passage is about {topic}.")
    found = surprises(corpus, chart, limit, touching)
    ties = [(first, second, _shared(corpus, first, second), score) for first, second, score in found]
    return [], ties, [] if topic else tower.parts(WHOLE), None


def _shown(tower: Tower, first: Span, second: Span, shared: list[str], score: float) -> Connection:
    tape = tower.corpus.view.tape
    return Connection(
        kind="both_mention" if shared else "near_in_meaning",
        shared=shared,
        first=Quote.of(first, tape),
        second=Quote.of(second, tape),
        first_area=tower.place_of(first.passage),
        second_area=tower.place_of(second.passage),
        score=round(score, 4),
    )


def _shared(corpus: Corpus, first: Span, second: Span) -> list[str]:
    """The names and rare words that both spell alike, the most telling first, and none inside another."""
    worth = names_in(corpus, first)
    shared = [name for name in worth if find_span(name, first.text) and find_span(name, second.text)]
    whole = [name for name in shared if not any(name != other and name in other for other in shared)]
    return sorted(whole, key=lambda name: -worth[name])[:_MOST_SHARED]


def _keep(corpus: Corpus, verified: Sequence[tuple[Span, Span]]) -> None:
    """Put relations that were checked against the text on the side tape."""
    ordered = (sorted(pair, key=lambda span: lasting_key(span.passage)) for pair in verified)
    rows = [(lasting_key(one.passage), lasting_key(other.passage), [cite(one), cite(other)]) for one, other in ordered]
    if rows:
        SideTape(corpus.view.tape).relate(rows)


def _cells(tower: Tower, areas: list[int]) -> list[Cell]:
    if len(areas := list(dict.fromkeys(areas))) < 2:
        return []
    nearness, ties, verified = cells(tower.chart, SideTape(tower.corpus.view.tape), areas)
    places = list(map(tower.place, areas))
    return [
        Cell(places[one], places[other], round(float(nearness[pair]), 3), int(ties[pair]), int(verified[pair]))
        for pair in combinations(range(len(areas)), 2)
        for one, other in [pair]
    ]

"""Walks down the Tower: from the whole, by an address or by a topic, to the text."""

from collections import defaultdict
from collections.abc import Iterable

from cortex.errors import InputError
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.gists import Tower
from cortex.memory.map.store import Chart, Lexicon, address_of, area_of, near, stored, telling, write_gist
from cortex.memory.map.views import Area, Card, Map, Place
from cortex.memory.results import Quote
from cortex.memory.search import (
    WHOLE,
    Address,
    Corpus,
    Scores,
    best_first,
    is_community,
    region_of,
    retrieve,
    with_context,
)
from cortex.memory.text.analyzer import content_terms, terms

_TUNED = LOCK.topics


def draw(corpus: Corpus, topic: str | None, limit: int, depth: int) -> Map:
    chart, address = stored(corpus), Address.parse(topic) if topic else None
    keys = address.keys(corpus.view.tape) if address and (address.area or not _is_current(address, chart)) else []
    if chart is None or not chart.sizes:
        return Map(topic, chart.version if chart else None, 0, [], [], [], 0, corpus.unseen())
    tower = Tower(corpus, chart)
    if topic and not address:
        trail, (areas, cards, more) = list[Place](), _by_topic(tower, topic, limit)
    else:
        address = address or Address(chart.version)
        trail, areas, cards, more = _by_address(tower, address, keys, limit, depth)
    return Map(topic, chart.version, tower.size(WHOLE), trail, areas, cards, more, corpus.unseen())


def about(corpus: Corpus, topic: str) -> Scores:
    """The passages that are about a topic, best first: they have most of its words, or are near to it in meaning."""
    weights = {term: corpus.idf(term) for term in content_terms(topic)}
    found = retrieve(corpus, topic)
    close = near(corpus, topic, len(found))

    def is_about(passage: Passage) -> bool:
        held = weights.keys() & terms(with_context(passage, passage.text))
        return bool(sum(weights[term] for term in held) >= _TUNED.worded * sum(weights.values()) > 0)

    kept = {each: score for each, score in found.items() if is_about(each) or close.get(each, 0) >= _TUNED.near}
    return best_first({each: score + close.get(each, 0) for each, score in kept.items()})


def telling_sentence(lexicon: Lexicon, passage: Passage, topic: str | None = None) -> Span:
    """What a passage says about a topic, or about its own subject."""
    [direction] = lexicon.embed([topic or f"{passage.heading}\n{passage.text}"])
    ranked = [span for span, _ in telling(lexicon, [passage], direction)]
    return ranked[0] if ranked else Span(passage, passage.start, passage.end).stripped()


def _is_current(address: Address, chart: Chart | None) -> bool:
    return chart is not None and chart.version == address.version


def _by_topic(tower: Tower, topic: str, limit: int) -> tuple[list[Area], list[Card], int]:
    corpus, chart = tower.corpus, tower.chart
    found = about(corpus, topic)
    pulls = defaultdict[int, float](float)
    for passage, score in found.items():
        if (area := area_of(chart, passage)) is not None:
            pulls[area] += score**2
    ranked = sorted(pulls, key=pulls.__getitem__, reverse=True)
    ranked = [area for area in ranked if pulls[area] >= _TUNED.weakest_area * pulls[ranked[0]]]
    best = list(found)[: min(limit, _TUNED.cards)]
    cards = _cards(corpus, ((address_of(corpus, chart, each), each) for each in best), topic)
    return [tower.area(area) for area in ranked[:limit]], cards, len(ranked[limit:])


def _by_address(
    tower: Tower, address: Address, keys: list[int], limit: int, depth: int
) -> tuple[list[Place], list[Area], list[Card], int]:
    corpus, chart = tower.corpus, tower.chart
    is_current = _is_current(address, chart)
    if is_current and not is_community(tower.simplest(address.area)) and tower.size(address.area):
        parts = tower.parts(address.area)
        trail = list(map(tower.place, dict.fromkeys([WHOLE, address.area])))
        return trail, [tower.area(part, depth, limit) for part in parts[:limit]], [], len(parts[limit:])

    rows = chart.sheet.rows_of(keys)
    served = ((rows >= 0) & chart.live[rows]).nonzero()[0]
    if not len(served):
        raise InputError(f"All the text at {address} has been retired or replaced since.")
    if is_current:
        address = address._replace(area=tower.simplest(address.area))
        area = tower.area(address.area)
        trail = list(map(tower.place, dict.fromkeys([WHOLE, tower.simplest(region_of(address.area)), address.area])))
    else:  # the passages that an older partition had here, described afresh
        gist = write_gist(corpus, chart, rows[served[rows[served].argsort()]], address.area)
        area = tower.described(address._replace(card=0), gist, [], len(served))
        trail = [tower.place(WHOLE), Place(area.address, area.label)]
    listed = [(place, each) for place in served[:limit].tolist() if (each := corpus.keyed(keys[place]))]
    if is_community(address.area):
        cards = _cards(corpus, ((address._replace(card=address.card or place + 1), each) for place, each in listed))
    else:
        cards = _cards(corpus, ((address_of(corpus, chart, each), each) for _, each in listed))
    return trail, [area], cards, len(served[limit:])


def _cards(corpus: Corpus, placed: Iterable[tuple[Address | None, Passage]], topic: str | None = None) -> list[Card]:
    lexicon, tape = Lexicon(corpus), corpus.view.tape
    return [
        Card(str(address), passage.heading, Quote.of(telling_sentence(lexicon, passage, topic), tape))
        for address, passage in placed
        if address
    ]

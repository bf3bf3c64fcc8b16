"""What is in the memory: as closed claims for an answer, and as a level of the Tower for a prompt. Neither waits."""

import math
import random
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from cortex.memory.fences import ClosedClaim
from cortex.memory.lock import LOCK
from cortex.memory.map.browse import about, telling_sentence
from cortex.memory.map.gists import Tower, as_claim
from cortex.memory.map.store import Chart, Lexicon, passages_at, readability, sketch, stored, telling
from cortex.memory.map.usage import unjudged
from cortex.memory.map.views import Level, Seat
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search import WHOLE, Corpus
from cortex.memory.search.sampling_frame import Frame, passage_at
from cortex.memory.tape import Unseen
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.whitespace import collapse_whitespace

_TUNED = LOCK.topics
_SHORTEST_LINE = 25  # characters: what a level cannot do without for each of its parts


def overview(corpus: Corpus, topic: str | None) -> Outcome:
    """Sentences that say what is there, from the largest subjects down, or what is there about a topic."""
    return _of_topic(corpus, topic) if topic else _of_everything(corpus)


def seat(corpus: Corpus, tokens: int) -> Seat | None:
    """The finest complete level that fits. There is none without a map, or for a view of only part of the tape."""
    chart = None if corpus.view.is_narrowed else stored(corpus)
    if chart is None or not chart.sizes:
        return None
    tower, room = Tower(corpus, chart), tokens * LOCK.tower.characters_per_token
    regions = tower.parts(WHOLE)
    communities = [part for region in regions for part in tower.parts(region) or [region]]
    levels: list[tuple[Level, int, Iterable[str]]] = [
        ("T1", tower.size(WHOLE), (line for each in communities for line in _card_lines(tower, each))),
        ("T2", len(communities), (_gist_line(tower, each) for each in communities)),
        ("T3", len(regions), (_gist_line(tower, each) for each in regions)),
        ("T4", 1, map(_whole_line, [tower])),
    ]
    for level, count, lines in levels:
        if count * _SHORTEST_LINE <= room and (text := _within(lines, room)):
            return Seat(level, text, math.ceil(len(text.encode()) / LOCK.tower.characters_per_token))
    return None


def _of_everything(corpus: Corpus) -> Outcome:
    """A small map that lags is sketched afresh."""
    chart = None if corpus.view.is_narrowed else stored(corpus)
    is_usable = chart and (chart.size >= corpus.view.size or len(chart.areas) > LOCK.tower.sketched)
    claims = _leading_lines(corpus, chart) if chart and is_usable else []
    if not claims and (chart := _sketch(corpus)):
        claims = _leading_lines(corpus, chart)
    return _outcome(claims) if claims else Outcome(refusal=Refusal("no_evidence", "There is no text to describe."))


def _leading_lines(corpus: Corpus, chart: Chart) -> list[ClosedClaim]:
    """Each region's first line, and further lines where there are few regions."""
    tower = Tower(corpus, chart)
    lines = [tower.lines(chart.gists[area]) for area in tower.parts(WHOLE)[: _TUNED.claims]]
    ranked = {claim.text: claim for claim in chain.from_iterable(zip_longest(*lines)) if claim}
    return list(ranked.values())[: max(len(lines), _TUNED.fewest_claims)]


def _sketch(corpus: Corpus) -> Chart | None:
    frame, most = Frame(corpus), LOCK.tower.sketched
    if len(frame) > most:
        corpus.report(Unseen("most of the text", f"the overview is of {most:,} passages drawn at random"))
        keys: Iterable[int] = map(frame.__getitem__, sorted(random.Random(0).sample(range(len(frame)), most)))
    else:
        keys = frame
    passages = [passage for key in keys if (passage := passage_at(corpus, key))]
    return sketch(corpus, passages) if passages else None


def _of_topic(corpus: Corpus, topic: str) -> Outcome:
    """The best sentences, none from the same passage as another or saying what another does."""
    found, lexicon, wanted = about(corpus, topic), Lexicon(corpus), set(content_terms(topic))
    [direction] = lexicon.embed([topic])
    ranked = telling(lexicon, islice(found, _TUNED.passages), direction)
    worded = [each for each in ranked if not wanted.isdisjoint(terms(each[0].text))]
    legible = [each for each in worded if readability(each[0].text) >= _TUNED.legible]
    chosen = ranked[:0]
    for span, vector in legible or worded or ranked[: _TUNED.fewest_claims]:
        if all(span.passage is not other.passage and vector @ said < _TUNED.repeats for other, said in chosen):
            chosen.append((span, vector))
    if not chosen:
        return Outcome(refusal=Refusal("no_evidence", f"No passage is about {topic}."))
    return _outcome([as_claim(span) for span, _ in chosen[: _TUNED.topic_claims]])


def _outcome(claims: list[ClosedClaim]) -> Outcome:
    read = unjudged(span for claim in claims for span in claim.quotes)
    return Outcome(claims, said=len(claims), read=read, text="\n".join(claim.text for claim in claims))


def _within(lines: Iterable[str], room: float) -> str | None:
    kept = []
    for line in lines:
        kept.append(line)
        if (room := room - len(line.encode()) - 1) < -1:
            return None
    return "\n".join(kept)


def _heading(tower: Tower, area: int) -> str:
    place = tower.place(area)
    return f"{place.address} {place.label} ({tower.size(area)} passages)"


def _gist_line(tower: Tower, area: int) -> str:
    lines = tower.lines(tower.chart.gists[area])
    return f"{_heading(tower, area)}: {lines[0].text}" if lines else _heading(tower, area)


def _card_lines(tower: Tower, community: int) -> Iterator[str]:
    yield _heading(tower, community)
    lexicon = Lexicon(tower.corpus)
    for row in tower.chart.members(community)[:, None]:
        for passage in passages_at(tower.corpus, tower.chart, row):
            yield f"- {collapse_whitespace(telling_sentence(lexicon, passage).text)}"


def _whole_line(tower: Tower) -> str:
    largest = (tower.place(area).label for area in tower.parts(WHOLE)[: _TUNED.fewest_claims])
    return f"{_heading(tower, WHOLE)}, most of all: {'; '.join(largest)}"

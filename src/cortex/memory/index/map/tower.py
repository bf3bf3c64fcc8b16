"""The Tower: writes a gist for each community, each region and the whole, out of spans of their own text."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from cortex import progress
from cortex.memory.fences import Span
from cortex.memory.index.addresses import WHOLE, is_community, region_of
from cortex.memory.index.corpus import KEY_BITS, Corpus
from cortex.memory.index.map.arrays import Floats, Ints, groups, largest, spaced_out
from cortex.memory.index.map.chart import Chart, Cite, Gist
from cortex.memory.index.map.embedding import Lexicon
from cortex.memory.index.map.keywords import keywords
from cortex.memory.index.map.sentences import telling
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.verify import splits_a_word

_TUNED = LOCK.tower


def raise_tower(corpus: Corpus, lexicon: Lexicon, chart: Chart) -> dict[int, Gist]:
    """A gist for every area that has served passages. The chart's own are kept where they still hold."""
    sizes = Counter[int]()
    for community, size in chart.sizes.items():
        sizes.update({community: size, region_of(community): size})
    retired = set((chart.sheet.keys[chart.retired] >> KEY_BITS).tolist())
    gists = {
        area: gist
        for area, gist in chart.gists.items()
        if abs(sizes[area] - gist.passages) <= _TUNED.stale * gist.passages and retired.isdisjoint(gist.records())
    }
    wanted = sorted(sizes.keys() - gists.keys(), reverse=True)  # each region after its communities
    with progress.task("Labelling the map", len(wanted)) as advance:
        for area, rows in chart.each_with_members(wanted):
            only = area + 1 if sizes[area] == sizes[area + 1] and not is_community(area) else None
            gists[area] = gists[only] if only else write_gist(corpus, lexicon, chart, rows, area)
            if not is_community(area) and len(chart.areas) > _TUNED.sketched:
                corpus.forget()
            advance(1)
    return gists


def write_gist(corpus: Corpus, lexicon: Lexicon, chart: Chart, rows: Ints, area: int = WHOLE) -> Gist:
    direction = chart.middle(rows)
    sampled = spaced_out(rows, _TUNED.community_sample if is_community(area) else _TUNED.region_sample)
    sample = passages_at(corpus, chart, sampled)
    if not sample:
        return Gist(len(rows), None, [], [], [])
    runs = sorted((rows[places] for _, places in groups(chart.runs[rows])), key=len, reverse=True)
    openings = [run[:2] for run in runs[: _TUNED.sources] if len(run) > 1 and chart.sheet.opens[run[0]]]
    speakers = np.unique(np.concatenate([*openings, most_central(chart, rows, _TUNED.central)]))
    title = _title(corpus, chart, runs[0], len(rows))
    files = Counter(each.source for each in sample).most_common(_TUNED.sources)
    return Gist(
        passages=len(rows),
        title=_shared_title(sample) if title is None else title,
        keywords=_closed(keywords(lexicon, sample, direction)),
        lines=_closed(_lines(lexicon, passages_at(corpus, chart, speakers), direction)),
        sources=[next(each.record.entry for each in sample if each.source == source) for source, _ in files],
    )


def most_central(chart: Chart, rows: Ints, count: int) -> Ints:
    rows = spaced_out(rows, LOCK.partition.middle_sample)
    return rows[largest(chart.seen(rows) @ chart.middle(rows), count)]


def passages_at(corpus: Corpus, chart: Chart, rows: Ints) -> list[Passage]:
    """Those that this view of the tape serves."""
    return list(filter(None, map(corpus.keyed, chart.sheet.keys[rows].tolist())))


def cite(span: Span) -> Cite:
    return span.passage.record.entry, span.start, span.end


def cited(corpus: Corpus, record: int, start: int, end: int) -> Span | None:
    """The text that a gist points to, if it is still served."""
    passage = corpus.at(record, start)
    return Span(passage, start, end) if passage and start < end <= len(passage.record.text) else None


def _closed(spans: Iterable[Span]) -> list[Cite]:
    """A span that is not whole words of its passage could not be cited in an answer, and is not written into a gist."""
    return [
        cite(span)
        for span in spans
        if span.passage.start <= span.start < span.end <= span.passage.end
        and not any(splits_a_word(span.passage.record.text, edge) for edge in (span.start, span.end))
    ]


def _title(corpus: Corpus, chart: Chart, run: Ints, passages: int) -> int | None:
    """The title of a document that is much the same thing as the area."""
    start, end = chart.runs.searchsorted(chart.runs[run[0]] + np.arange(2, dtype=chart.runs.dtype))
    if len(run) >= _TUNED.titled * max(passages, end - start):
        return next((each.record.entry for each in passages_at(corpus, chart, run[:1]) if each.label.title), None)
    return None


def _shared_title(sample: list[Passage]) -> int | None:
    """A title that most of the area's rows have, wherever they stand in their table."""
    titles = [each.label.title for each in sample if each.label.extracted and not each.label.page]
    for title, count in Counter(filter(None, titles)).most_common(1):
        if count >= _TUNED.titled * len(sample):
            return next(each.record.entry for each in sample if each.label.title == title)
    return None


def _lines(lexicon: Lexicon, passages: list[Passage], direction: Floats) -> list[Span]:
    chosen: list[tuple[Span, Floats]] = []
    for span, vector in telling(lexicon, passages, direction):
        if all(span.passage is not other.passage and vector @ said < LOCK.topics.repeats for other, said in chosen):
            chosen.append((span, vector))
        if len(chosen) == _TUNED.lines:
            break
    return [span for span, _ in chosen]

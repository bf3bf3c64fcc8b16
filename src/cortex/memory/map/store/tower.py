"""The Tower: writes a gist for each community, each region and the whole, out of spans of their own text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from cortex import progress
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats, Ints, largest, spaced_out
from cortex.memory.map.store.embedding import Lexicon
from cortex.memory.map.store.keywords import keywords
from cortex.memory.map.store.sentences import telling
from cortex.memory.map.store.snapshot import Chart, Cite, Gist, Gists
from cortex.memory.search.addresses import WHOLE, is_community, region_of
from cortex.memory.search.corpus import KEY_BITS, Corpus
from cortex.memory.search.workers import in_processes
from cortex.verify import splits_a_word

_TUNED = LOCK.tower
_REMEMBERED = 50  # areas whose records are kept in memory together, as neighbours share some


def raise_tower(corpus: Corpus, lexicon: Lexicon, chart: Chart, old: Chart | None = None) -> Gists:
    """A gist for every area that has served passages. Those of an earlier chart are kept where they still hold."""
    sizes = Counter[int](chart.sizes)
    for community, size in chart.sizes.items():
        sizes[region_of(community)] += size
    gists = Gists(bytes(old.gists)) if old else Gists()
    if old:
        changed = np.setxor1d(old.retired, chart.retired, assume_unique=True)
        touched = np.unique(np.concatenate([chart.areas[changed], chart.areas[len(old.areas) :]]))
        retired = set((chart.sheet.keys[changed[~chart.live[changed]]] >> KEY_BITS).tolist())
        for area in gists.keys() & {*touched.tolist(), *region_of(touched).tolist()}:
            gist = gists[area]
            if abs(sizes[area] - gist.passages) > _TUNED.stale * gist.passages or retired & gist.records():
                del gists[area]
    wanted = sorted(sizes.keys() - set(gists))
    undivided = {area for area in wanted if not is_community(area) and sizes[area] == sizes[area + 1]}
    wanted = [area for area in wanted if area not in undivided]
    since = old.size if old else 0 if chart.version else corpus.view.size  # a sketch is never much work
    briefs = (_brief(chart, rows, area) for area, rows in chart.each_with_members(wanted))
    with (
        progress.task("Labelling the map", len(wanted)) as advance,
        closing(in_processes(_Writer(corpus, lexicon), corpus, since, briefs)) as written,
    ):
        for area, gist in zip(wanted, written, strict=True):
            gists[area] = gist
            advance(1)
    gists.update({region: gists[region + 1] for region in undivided})
    return gists


def write_gist(corpus: Corpus, chart: Chart, rows: Ints, area: int = WHOLE) -> Gist:
    [gist] = _Writer(corpus)(_brief(chart, rows, area))
    return gist


class _Brief(NamedTuple):
    """All that a gist needs from the chart. Passages are given by their keys."""

    passages: int
    direction: Floats
    sample: list[int]
    speakers: list[int]
    """Those whose sentences may be its lines."""
    namesake: list[int]
    """The first of a document that is much the same thing as the area, if there is one."""


def _brief(chart: Chart, rows: Ints, area: int) -> _Brief:
    sample = spaced_out(rows, _TUNED.community_sample if is_community(area) else _TUNED.region_sample)
    numbers = chart.runs[rows]
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    lengths = np.diff(starts, append=len(rows))
    runs = [rows[starts[each] :][: lengths[each]] for each in np.argsort(-lengths, kind="stable")[: _TUNED.sources]]
    openings = [run[:2] for run in runs if len(run) > 1 and chart.sheet.opens[run[0]]]
    speakers = np.unique(np.concatenate([*openings, most_central(chart, rows, _TUNED.central)]))
    start, end = chart.runs.searchsorted(chart.runs[runs[0][0]] + np.arange(2, dtype=chart.runs.dtype))
    namesake = runs[0][: int(len(runs[0]) >= _TUNED.titled * max(len(rows), end - start))]
    keys = (chart.sheet.keys[each].tolist() for each in (sample, speakers, namesake))
    return _Brief(len(rows), chart.middle(rows), *keys)


class _Writer:
    def __init__(self, corpus: Corpus, lexicon: Lexicon | None = None) -> None:
        self._corpus, self._lexicon, self._written = corpus, lexicon or Lexicon(corpus), 0

    def __call__(self, brief: _Brief) -> Iterator[Gist]:
        self._written += 1
        if not self._written % _REMEMBERED:
            self._corpus.forget()
        sample, speakers, namesake = (
            list(filter(None, map(self._corpus.keyed, keys))) for keys in (brief.sample, brief.speakers, brief.namesake)
        )
        if not sample:
            yield Gist(brief.passages, None, [], [], [])
            return
        files = Counter(each.source for each in sample).most_common(_TUNED.sources)
        yield Gist(
            passages=brief.passages,
            title=next((each.record.entry for each in namesake if each.label.title), _shared_title(sample)),
            keywords=_closed(keywords(self._lexicon, sample, brief.direction)),
            lines=_closed(_lines(self._lexicon, speakers, brief.direction)),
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

"""Brings the map up to date with the tape. Each stage commits, so a run that is stopped leaves less for the next."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Ints, chunks, groups, ranges, release
from cortex.memory.map.store.communities import divide, join
from cortex.memory.map.store.embedding import Lexicon
from cortex.memory.map.store.features import Sheet, read, taped
from cortex.memory.map.store.files import Store
from cortex.memory.map.store.hypergraph import pins_of
from cortex.memory.map.store.knn_graph import frame_of, weave
from cortex.memory.map.store.snapshot import Chart, live_rows, sizes_of
from cortex.memory.map.store.tower import raise_tower
from cortex.memory.search.addresses import WHOLE, codes_in
from cortex.memory.search.corpus import KEY_BITS, Corpus, lasting_key
from cortex.memory.search.map_manifest import DAMAGED_MAP
from cortex.memory.search.workers import in_processes
from cortex.memory.tape import Partition, SideTape, Tape

_NO_ROWS = np.empty(0, np.int32)


class Update(NamedTuple):
    chart: Chart | None
    added: int = 0
    repartitioned: bool = False


def stored(corpus: Corpus) -> Chart | None:
    chart = Store(corpus.folder, corpus.view.tape).chart()
    if chart is None and corpus.mapped_size() is not None:
        corpus.report(DAMAGED_MAP)
    return chart


def is_sound(corpus: Corpus) -> bool:
    """Is every byte of the map as it was written? True if there is none."""
    return Store(corpus.folder, corpus.view.tape).is_sound()


def update(corpus: Corpus, may_repartition: bool = True) -> Update:
    """The caller holds the consolidation lock, and its corpus is all that the tape serves."""
    try:
        return _update(corpus, may_repartition)
    except OSError as error:
        raise StorageError(f"The map at {corpus.folder} cannot be written: {error.strerror or error}.") from error


def _update(corpus: Corpus, may_repartition: bool) -> Update:
    tape, size, lexicon = corpus.view.tape, corpus.view.size, Lexicon(corpus)
    store, side = Store(corpus.folder, tape), SideTape(tape)
    sheet, added = _read_new(store, corpus, lexicon)
    old, partition = store.chart(), side.newest_partition()
    version = partition.version + 1 if partition else 1
    if partition and not (partition.size <= size and tape.root(partition.size) == partition.root):
        partition = None  # it came with another tape
    if old and not (partition and old.version == partition.version):
        old = None
    retired = _retired(sheet, tape, old, size)
    has_text = len(retired) < len(sheet.keys)
    is_new = has_text and (partition is None or (may_repartition and _has_drifted(partition, sheet, retired)))
    if not is_new and ((old and old.size == size) or not (old or has_text)):
        return Update(old, added)

    if is_new or partition is None:
        old = None
        partition = Partition(version, size, tape.root(size), LOCK.partition.seed, len(sheet.keys), len(retired))
    chart, web = _woven(store, sheet, retired, old)
    chart = replace(chart, version=partition.version, size=size)
    with progress.task("Finding communities"):
        chart = _placed(chart, side, partition, old, is_new)
    chart = replace(chart, sizes=sizes_of(chart, old))
    chart = replace(chart, gists=raise_tower(corpus, lexicon, chart, old))
    store.save(chart, web, len(old.areas) if old else 0)
    release(chart.sheet.vectors)
    return Update(store.chart(), added, is_new)


def is_current(corpus: Corpus) -> bool:
    """Would `update` do nothing?"""
    tape = corpus.view.tape
    chart, partition = Store(corpus.folder, tape).chart(), SideTape(tape).newest_partition()
    if not (chart and partition and chart.size >= corpus.view.size and chart.version == partition.version):
        return False
    return not (chart.sizes and _has_drifted(partition, chart.sheet, chart.retired))


def sketch(corpus: Corpus, passages: list[Passage]) -> Chart:
    """A map of some passages that is kept nowhere, and has no addresses."""
    lexicon = Lexicon(corpus)
    sheet = read(lexicon, sorted(passages, key=lasting_key))
    live = live_rows(len(passages), _NO_ROWS)
    frame = frame_of(sheet.vectors, live)
    chart = Chart(sheet, frame, weave(frame, sheet.vectors, live, _NO_ROWS), _NO_ROWS, _NO_ROWS)
    chart = replace(chart, areas=divide(chart))
    chart = replace(chart, sizes=sizes_of(chart))
    return replace(chart, gists=raise_tower(corpus, lexicon, chart))


def _read_new(store: Store, corpus: Corpus, lexicon: Lexicon) -> tuple[Sheet, int]:
    (sheet, start), size = store.sheet(), corpus.view.size
    if start >= size:
        return sheet, 0
    rows, parts, step = len(sheet.keys), list[Sheet](), LOCK.workers.entries
    stretches = (range(first, min(first + step, size)) for first in range(start, size, step))
    with (
        progress.task("Reading passages", size - start) as advance,
        closing(in_processes(_Reader(corpus, lexicon), corpus, start, stretches)) as batches,
    ):
        for part, end in batches:
            parts.append(part)
            if sum(len(each.keys) for each in parts) >= LOCK.sheet.checkpoint:
                rows, parts = store.extend_sheet(rows, parts, end), []
            advance(end - start)
            start = end
        rows = store.extend_sheet(rows, parts, size)
    return store.sheet()[0], rows - len(sheet.keys)


class _Reader:
    def __init__(self, corpus: Corpus, lexicon: Lexicon | None = None) -> None:
        self._tape, self._lexicon = corpus.view.tape, lexicon or Lexicon(corpus)

    def __call__(self, entries: range) -> Iterator[tuple[Sheet, int]]:
        """The rows of these entries in batches, each with the size of the tape that is then covered."""
        last = next((batch[-1] for batch in taped(self._tape, entries.start - 1, entries.start)), None)
        for batch in taped(self._tape, entries.start, entries.stop):
            yield read(self._lexicon, batch, last), batch[-1].record.entry + 1
            last = batch[-1]


def _retired(sheet: Sheet, tape: Tape, old: Chart | None, size: int) -> Ints:
    records = set((sheet.keys[old.retired] >> KEY_BITS).tolist() if old else ())
    changes = tape.service_changes(old.size if old else 0, size)
    return ranges(*sheet.extents(sorted(each for each in records | changes.keys() if not changes.get(each))))


def _has_drifted(partition: Partition, sheet: Sheet, retired: Ints) -> bool:
    changed = abs(len(sheet.keys) - partition.passages) + abs(len(retired) - partition.retired)
    return bool(changed > LOCK.partition.drift * (partition.passages - partition.retired))


def _woven(store: Store, sheet: Sheet, retired: Ints, old: Chart | None) -> tuple[Chart, str]:
    """The chart with its web and its hypergraph, and the name under which the web is stored."""
    live = live_rows(len(sheet.keys), retired)
    if old:
        start, frame, name = len(old.areas), old.frame, store.web_in_use()
        recent = np.concatenate([old.pins[1], pins_of(sheet.marks[start:], start)])
        pins = old.pins[0], np.sort(recent, kind="stable")
    else:
        start, frame, pins = 0, frame_of(sheet.vectors, live), (pins_of(sheet.marks, 0), np.empty(0, np.uint64))
        name = store.begin_web(frame)
    web = store.extend_web(name, start, weave(frame, sheet.vectors, live, old.web.cells if old else _NO_ROWS))
    return Chart(sheet, frame, web, retired, _NO_ROWS, pins=pins), name


def _placed(chart: Chart, side: SideTape, partition: Partition, old: Chart | None, is_new: bool) -> Chart:
    """Every row gets a community. What the side tape says stands, so that addresses outlive the index."""
    areas = np.zeros(len(chart.live), np.int32)
    if old:
        areas[: len(old.areas)] = old.areas
    for area, keys in side.members(partition.version, codes_in(WHOLE), after=old.size if old else 0):
        rows = chart.sheet.rows_of(np.frombuffer(keys, "<i8"))
        areas[rows[rows >= 0]] = area
    new = np.flatnonzero(areas == 0)
    if is_new:
        areas[:] = divide(chart)
    else:
        join(chart, areas)
    members = {area: _central_first(chart, new[places]) for area, places in groups(areas[new])}
    side.place(partition, chart.size, {area: chart.sheet.keys[rows].tobytes() for area, rows in members.items()})
    return replace(chart, areas=areas)


def _central_first(chart: Chart, rows: Ints) -> Ints:
    middle = chart.middle(rows)
    centrality = np.concatenate([chart.seen(part) @ middle for part in chunks(rows, 4096)])
    return rows[np.argsort(-centrality - 2 * chart.live[rows], kind="stable")]

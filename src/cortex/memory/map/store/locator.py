"""The Locator: finds passages by meaning with a scan of all their embeddings, and says where on the map each is."""

import numpy as np

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats, Ints, largest, ranges, release, unit
from cortex.memory.map.store.consolidation import stored
from cortex.memory.map.store.embedding import Lexicon
from cortex.memory.map.store.features import SCALE, Sheet, read, taped
from cortex.memory.map.store.hypergraph import fire
from cortex.memory.map.store.snapshot import Chart
from cortex.memory.search.addresses import Address
from cortex.memory.search.corpus import Corpus, Scores, lasting_key

_TUNED = LOCK.meaning
_unmapped: dict[bytes, Sheet | None] = {}  # the last small memory that was embedded on the spot, by its root


def near(corpus: Corpus, query: str, count: int) -> Scores:
    """The served passages nearest in meaning, each with its cosine. A small memory needs no map for this."""
    lexicon, chart = Lexicon(corpus), stored(corpus)
    if (sheet := chart.sheet if chart else _embedded(corpus, lexicon)) is None:
        return {}
    [vector] = lexicon.embed([query])
    among = None if corpus.view.only is None else ranges(*sheet.extents(sorted(corpus.view.only)))
    if chart and len(sheet.keys if among is None else among) > _TUNED.fully_scored:
        rows = _shortlist(chart, vector, among)
    elif among is None:
        rows = np.flatnonzero(chart.live) if chart else np.arange(len(sheet.keys))
    else:
        rows = among
    cosines = np.einsum("ij,j->i", sheet.vectors[rows], vector / SCALE)
    release(sheet.vectors)
    found: Scores = {}
    for place in largest(cosines, _TUNED.shortlist).tolist():
        if len(found) == count or cosines[place] < _TUNED.least:
            break
        if passage := corpus.keyed(int(sheet.keys[rows[place]])):
            found[passage] = float(cosines[place])
    return found


def associated(corpus: Corpus, origins: Scores, count: int) -> Scores:
    """A read plan: the passages that the stored Connectome ties most strongly to these. Without a map there is none."""
    if not (chart := stored(corpus)):
        return {}
    rows = chart.sheet.rows_of(list(map(lasting_key, origins)))
    reached, levels = fire(chart, rows[rows >= 0], np.array(list(origins.values()))[rows >= 0], count)
    passages = map(corpus.keyed, chart.sheet.keys[reached].tolist())
    return {passage: level for passage, level in zip(passages, levels.tolist(), strict=True) if passage}


def area_of(chart: Chart, passage: Passage) -> int | None:
    [row] = chart.sheet.rows_of([lasting_key(passage)])
    return int(chart.areas[row]) if row >= 0 else None


def address_of(corpus: Corpus, chart: Chart, passage: Passage) -> Address | None:
    if (area := area_of(chart, passage)) is None:
        return None
    community = Address(chart.version, area)
    return community._replace(card=community.keys(corpus.view.tape).index(lasting_key(passage)) + 1)


def _shortlist(chart: Chart, vector: Floats, among: Ints | None) -> Ints:
    """The rows whose sign bits differ least from the query's."""
    from cortex.inference import nearest_codes

    code = np.packbits(unit(vector - chart.frame.centre) > 0)
    codes = chart.web.codes if among is None else chart.web.codes[among]
    # Retired rows are scanned too, so look further in proportion.
    wanted = round(_TUNED.shortlist * len(chart.live) / max(len(chart.live) - len(chart.retired), 1))
    places = nearest_codes(codes.view(np.uint8), code, min(wanted, _TUNED.fully_scored))
    rows: Ints = places[chart.live[places]] if among is None else among[places]
    return np.sort(rows)


def _embedded(corpus: Corpus, lexicon: Lexicon) -> Sheet | None:
    tape, size = corpus.view.tape, corpus.view.size
    if (sheet := _unmapped.get(root := tape.root(size))) is None and corpus.is_small():
        passages = [passage for batch in taped(tape, 0, size) for passage in batch]
        _unmapped.clear()
        sheet = _unmapped[root] = read(lexicon, passages) if passages else None
    return sheet

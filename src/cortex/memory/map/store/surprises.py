"""Finds surprises: two passages that are near in meaning, from settings that have little else to do with each other.

Structure proposes pairs: nearest neighbours, passages that share rare words, and passages whose asides are alike.
Their text decides.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from cortex import progress
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Flags, Floats, Ints, chunks, largest, ranges, release, totals, unit
from cortex.memory.map.store.embedding import Bags, Lexicon
from cortex.memory.map.store.hypergraph import ROW, extents
from cortex.memory.map.store.sentences import readability, sentences_of
from cortex.memory.map.store.snapshot import Chart
from cortex.memory.map.store.tower import cited, passages_at
from cortex.memory.search.corpus import KEY_BITS, Corpus, same_document
from cortex.memory.text import analyzer

_TUNED = LOCK.surprises


class Surprise(NamedTuple):
    first: Span
    second: Span
    score: float


def surprises(corpus: Corpus, chart: Chart, count: int, touching: Ints | None = None) -> list[Surprise]:
    """The best, with no passage twice. With `touching`, those that have one of these rows on a side."""
    lexicon, found, wanted = Lexicon(corpus), [], max(_TUNED.read, 4 * count)
    proposed = np.union1d(
        _alike_as_wholes(chart, touching, wanted), _alike_in_asides(corpus, lexicon, chart, wanted, touching)
    )
    pairs = np.column_stack(np.divmod(proposed, len(chart.areas)))
    settings = np.stack([_setting(chart, *pairs.T), _setting(chart, *pairs.T[::-1])], axis=1)
    with progress.task("Reading for surprises", len(pairs)) as advance:
        for pair, setting in zip(pairs, settings, strict=True):
            sides = passages_at(corpus, chart, pair)
            if len(sides) == 2 and (meeting := _meeting(lexicon, chart, sides, setting)):
                found.append(meeting)
            advance(1)
    release(chart.sheet.vectors)
    return list(islice(_varied(sorted(found, key=lambda each: -each.score)), count))


def _alike_as_wholes(chart: Chart, touching: Ints | None, wanted: int) -> Ints:
    """Pairs of rows that stand out from their other neighbours, in settings that are far apart and seldom meet."""
    count = len(chart.areas)
    named, shared = totals(*_sharing_rare_words(chart, touching))
    kept = np.flatnonzero(_is_eligible(chart, *np.divmod(named, count), touching))
    named, shared = named[kept], shared[kept]
    keys = np.union1d(named[largest(shared, _TUNED.candidates)], _outstanding_neighbours(chart, touching))
    pairs = np.column_stack(np.divmod(keys, count))
    places = named.searchsorted(keys)
    rare = np.append(shared, 0)[places] * (np.append(named, -1)[places] == keys)
    nearness = np.einsum("ij,ij->i", chart.seen(pairs[:, 0]), chart.seen(pairs[:, 1]))
    promise = _standing_out(chart, pairs[:, 0], pairs[:, 1], nearness) + _TUNED.shared * np.minimum(rare, 4)
    runs = chart.runs[pairs].astype(np.int64)
    _, between, crossings = np.unique(runs[:, 0] * count + runs[:, 1], return_inverse=True, return_counts=True)
    alike = np.concatenate([np.empty(0), *(_settings_alike(chart, part) for part in chunks(pairs, 2048))])
    return keys[largest(promise * (1 - alike.clip(0, 0.95)) / crossings[between] ** 0.25, wanted)]


def _alike_in_asides(corpus: Corpus, lexicon: Lexicon, chart: Chart, wanted: int, touching: Ints | None) -> Ints:
    oddness = chart.sheet.asides[:, 2] * chart.live
    rows = np.flatnonzero(oddness) if np.count_nonzero(oddness) > _TUNED.asides else np.arange(len(oddness))
    rows = rows[largest(oddness[rows].astype(np.float32), _TUNED.asides)]  # it is slow among many equal zeros
    rows = np.sort(rows) if touching is None else np.union1d(rows, touching)
    records = (chart.sheet.keys[rows] >> KEY_BITS).tolist()
    spans = [
        cited(corpus, record, *aside[:2])
        for record, aside in zip(records, chart.sheet.asides[rows].tolist(), strict=True)
    ]
    vectors = lexicon.embed(span.text if span else "" for span in spans)
    nearness = vectors @ vectors.T * _is_eligible(chart, rows[:, None], rows[None, :], touching)
    nearest = largest(nearness, 4)
    scores = np.take_along_axis(nearness, nearest, 1)
    margins = scores[:, 0] - (scores[:, -1] + scores[nearest[:, 0], -1]) / 2
    best = largest(margins * (scores[:, 0] < _TUNED.same) * oddness[rows] * oddness[rows[nearest[:, 0]]], 2 * wanted)
    best = best[scores[best, 0] > 0]
    return _paired(chart, rows[best], rows[nearest[best, 0]])


def _paired(chart: Chart, first: Ints, second: Ints) -> Ints:
    """Each pair of rows as one number."""
    pairs: Ints = np.minimum(first, second).astype(np.int64) * len(chart.areas) + np.maximum(first, second)
    return pairs


def _sharing_rare_words(chart: Chart, touching: Ints | None) -> tuple[Ints, Floats]:
    """Each pair of rows on a small hyperedge, as one number, and its share of that hyperedge."""
    layers = chart.pins
    if touching is not None:
        theirs = np.unique(chart.sheet.marks[touching])
        layers = tuple(pins[ranges(*extents(pins, theirs))] for pins in layers)
    pins = np.sort(np.concatenate(layers), kind="stable")
    pins = pins[chart.live[pins & ROW] & (pins >> np.uint64(32) & np.uint64(1) == 0)]
    marks = pins >> np.uint64(32)
    starts = np.flatnonzero(np.diff(marks, prepend=np.uint64(0)))
    sizes = np.diff(starts, append=len(marks))
    pairs, shares = [np.empty(0, np.int64)], [np.empty(0)]
    for size in range(2, _TUNED.rare + 1):
        rows = (pins[starts[sizes == size, None] + np.arange(size)] & ROW).astype(np.int64)
        first, second = np.triu_indices(size, 1)
        pairs.append((rows[:, first] * len(chart.areas) + rows[:, second]).ravel())
        shares.append(np.full(len(pairs[-1]), 1 / (size - 1)))
    return np.concatenate(pairs), np.concatenate(shares)


def _outstanding_neighbours(chart: Chart, touching: Ints | None) -> Ints:
    """The rows are taken in parts, whose arrays stay in the cache. Most pairs fall short of the best found so far."""
    rows = np.flatnonzero(chart.live) if touching is None else touching
    reach = 3 if touching is None else LOCK.web.neighbours
    pairs, margins = np.empty(0, np.int64), np.empty(0, np.float32)
    for part in chunks(rows, 65_536):
        first, second = np.repeat(part, reach), chart.web.neighbours[:, :reach][part].ravel()
        more = _standing_out(chart, first, second, chart.web.nearness[:, :reach][part].ravel())
        kept = np.flatnonzero(more > (margins[-1] if len(margins) == _TUNED.candidates else -np.inf))
        kept = kept[_is_eligible(chart, first[kept], second[kept], None)]
        pairs, margins = np.append(pairs, _paired(chart, first[kept], second[kept])), np.append(margins, more[kept])
        best = largest(margins, _TUNED.candidates)
        pairs, margins = pairs[best], margins[best]
    return pairs


def _standing_out(chart: Chart, first: Ints, second: Ints, nearness: Floats) -> Floats:
    """Boilerplate is as near to many others as to its partner."""
    usual = chart.web.nearness[:, -1]
    return nearness.astype(np.float32) - (usual[first] + usual[second]) / 2


def _is_eligible(chart: Chart, first: Ints, second: Ints, touching: Ints | None) -> Flags:
    apart = (chart.runs[first] != chart.runs[second]) | (np.abs(first - second) > _TUNED.apart)
    wanted = True if touching is None else np.isin(first, touching) | np.isin(second, touching)
    eligible: Flags = apart & wanted & chart.live[first] & chart.live[second]
    return eligible


def _settings_alike(chart: Chart, pairs: Ints) -> Floats:
    alike: Floats = np.einsum("ij,ij->i", _setting(chart, *pairs.T), _setting(chart, *pairs.T[::-1]))
    return alike


def _setting(chart: Chart, rows: Ints, partners: Ints) -> Floats:
    """The direction of the text around each row. A row that stands alone has its other neighbours for a setting."""
    steps = np.delete(np.arange(-_TUNED.setting, _TUNED.setting + 1), _TUNED.setting)
    around = (rows[:, None] + steps).clip(0, len(chart.areas) - 1)
    inside = (chart.runs[around] == chart.runs[rows, None]) & (around != rows[:, None])
    setting = unit((chart.seen(around) * inside[..., None]).sum(axis=1))
    alone = ~inside.any(axis=1)
    others, nearness = chart.web.neighbours[rows[alone]], chart.web.nearness[rows[alone]].astype(np.float32)
    weights = nearness * (others != partners[alone, None])
    belonging = weights.max(axis=1, keepdims=True) / np.maximum(nearness[:, :1], 0.01)
    setting[alone] = unit((chart.seen(others) * weights[..., None]).sum(axis=1)) * belonging
    return setting


def _meeting(lexicon: Lexicon, chart: Chart, sides: list[Passage], settings: Floats) -> Surprise | None:
    """The most surprising sentence from each side: near to the other, and far from both their settings."""
    one, other = sides
    if one.label.model_written or other.label.model_written or _is_copied(one.text, other.text):
        return None
    # Quoted mail is a copy of another message's words.
    ours, theirs = ([each for each in sentences_of(side) if not each.text.startswith(">")] for side in sides)
    if not (ours and theirs):
        return None
    texts, split = [span.text for span in (*ours, *theirs)], len(ours)
    bags = lexicon.bags(texts)
    sums = lexicon.sums(bags)
    vectors, rare = unit(unit(sums) - chart.frame.centre), _rare_words(lexicon, bags)
    nearness = vectors[:split] @ vectors[split:].T + _TUNED.shared * np.minimum(rare[:split] @ rare[split:].T, 3)
    foreign = 1 - np.concatenate([vectors[:split] @ settings[0], vectors[split:] @ settings[1]]).clip(0, 0.9)
    worth = foreign * _substance(chart, texts, sums)
    scores = (nearness >= _TUNED.least) * nearness.clip(0, 1) * np.outer(worth[:split], worth[split:])
    first, second = np.unravel_index(scores.argmax(), scores.shape)
    if not scores.max() or _is_copied(ours[first].text, theirs[second].text):
        return None
    return Surprise(
        ours[first], theirs[second], float(scores.max() * (1 - np.clip(settings[0] @ settings[1], 0, 0.95)))
    )


def _rare_words(lexicon: Lexicon, bags: Bags) -> Floats:
    """A row for each text, with a one for each rare word that it has."""
    rare = np.flatnonzero(lexicon.frequencies[bags.words] <= _TUNED.rare)
    marks, columns = np.unique(lexicon.marks[bags.words[rare]], return_inverse=True)
    held = np.zeros((len(bags.starts) - 1, len(marks)))
    held[bags.texts[rare], columns] = 1
    return held


def _substance(chart: Chart, texts: list[str], sums: Floats) -> Floats:
    """Little for code, for a sentence that says little, and for one that could stand anywhere in this corpus."""
    prose = np.array([min(1.0, 1.25 * readability(text)) for text in texts])
    said, commonplace = np.linalg.norm(sums, axis=1), (unit(sums) @ unit(chart.frame.centre)).clip(0, 0.9)
    substance: Floats = prose * said / (said + LOCK.sheet.aside_weight) * (1 - commonplace)
    return substance


def _is_copied(one: str, other: str) -> bool:
    ours, theirs = (set(zip(terms, terms[1:], terms[2:], strict=False)) for terms in map(analyzer.terms, (one, other)))
    return bool(len(ours & theirs) >= _TUNED.copied * min(len(ours), len(theirs)))


def _varied(ranked: list[Surprise]) -> Iterator[Surprise]:
    """No passage or sentence twice, and two long documents meet only once."""
    shown: list[Surprise] = []
    seen: set[object] = set()
    for each in ranked:
        marks = {each.first.passage, each.second.passage, each.first.text, each.second.text}
        met = (
            all(same_document(a.passage, b.passage) for a, b in zip(each[:2], old[:2], strict=True)) for old in shown
        )
        if seen.isdisjoint(marks) and (same_document(each.first.passage, each.second.passage) or not any(met)):
            seen |= marks
            shown.append(each)
            yield each

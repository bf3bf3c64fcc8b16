"""The ways that only a large map takes, on small ones."""

import json
import os
import shutil
import sys
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from cortex import parallel
from cortex.inference import Nearest
from cortex.memory.chronicle import store as chronicle
from cortex.memory.lock import LOCK
from cortex.memory.map.store import checksums, communities, is_sound, stored
from cortex.memory.map.store.louvain import louvain
from cortex.memory.map.store.snapshot import sizes_of
from cortex.memory.search import workers


@pytest.mark.parametrize("targets", [3, 64, 700])
def test_int8_products_find_the_nearest(targets):
    chance = np.random.default_rng(targets)
    among, queries = (chance.normal(size=(count, 256)).astype(np.float32) / 16 for count in (targets, 100))
    queries[0] = 0
    places, products = Nearest(among)(queries, 9)
    exact = queries @ among.T
    np.testing.assert_allclose(products, -np.sort(-exact)[:, :9], atol=0.005)
    np.testing.assert_allclose(products, np.take_along_axis(exact, places, 1), atol=0.005)
    assert all(len(set(row)) == len(row) for row in places.tolist())


def test_louvain_finds_planted_groups_as_leiden_does():
    chance, truth = np.random.default_rng(0), np.arange(2000) % 20
    first = np.repeat(np.arange(1990), 8)  # the last few have few ties or none
    second = (first + np.where(chance.random(len(first)) < 0.7, 20, 1) * chance.integers(1, 100, len(first))) % 2000
    ties = first, second, chance.uniform(0.2, 1, len(first)).astype(np.float32), 2000, 1.0
    ours, leidens = (normalized_mutual_info_score(truth, each(*ties)) for each in (louvain, communities._leiden))
    assert ours > max(0.95, leidens - 0.01)


@pytest.mark.parametrize("workers_die", [False, True])
def test_other_processes_make_the_same_map_and_timeline(library, on_corpus, monkeypatch, workers_die):
    def rebuilt():
        for name in ("map", "chronicle"):
            shutil.rmtree(library.folder / "index" / name)
        library.consolidate()
        chart = on_corpus(library, stored)
        return [column.tolist() for column in chart.sheet], chart.gists, library.timeline()

    library.remember("The rent is $900.", time="2024-01-08")
    monkeypatch.setattr(LOCK.workers, "entries", 2)
    alone, done, call = rebuilt(), [], parallel.Worker.call
    monkeypatch.setattr(LOCK.workers, "least_bytes", 0)
    monkeypatch.setattr(workers, "usable_cpus", lambda: 2)
    monkeypatch.setattr(parallel.Worker, "call", lambda *given: done.append(found := call(*given)) or found)
    if workers_die:
        monkeypatch.setattr(parallel, "_PROGRAM", "")
    assert rebuilt() == alone and on_corpus(library, chronicle.is_sound)
    assert bool(done) != workers_die


def test_sizes_are_kept_up_through_additions_and_retirements(library, essay, on_corpus):
    for change in (
        lambda: library.add(essay("music", 8)),
        lambda: library.retire(essay("garden")),
        lambda: library.add(essay("garden")),
    ):
        change()
        chart = on_corpus(library, stored)
        codes, counts = np.unique(chart.areas[chart.live], return_counts=True)
        assert chart.sizes == sizes_of(chart) == dict(zip(codes.tolist(), counts.tolist(), strict=True))


@pytest.mark.skipif(sys.platform == "win32", reason="it keeps no time of change that a program cannot set")
def test_a_large_file_is_read_again_only_if_something_else_wrote_it(library, on_corpus, monkeypatch):
    monkeypatch.setattr(LOCK.large, "checked_bytes", 0)
    library.remember("The first note has every file checked.")
    read, crc32_of = [], checksums.crc32_of
    monkeypatch.setattr(checksums, "crc32_of", lambda *given: read.append(given) or crc32_of(*given))
    library.remember("The ferry leaves at noon.")
    assert library.consolidate().passages == 92
    assert all(file.name == "gists.json" for file, length in read if length)  # they are new each time

    file = library.folder / "index" / "map" / "vectors"
    facts = file.stat()
    with file.open("r+b") as stream:
        stream.write(b"\x80")
    os.utime(file, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert on_corpus(library, lambda corpus: (stored(corpus), corpus.unseen()[0].source)) == (None, "the map")

    # A failing disk changes no stamp, and only a full check finds what it did.
    state = json.loads(file.with_name("chart.json").read_bytes())
    checksums.note_sound(file, checksums.stamp_of(file), [checksums.Prefix(facts.st_size, state["sums"]["vectors"])])
    assert on_corpus(library, stored)
    with monkeypatch.context() as tomorrow:  # unless the daily check comes first
        tomorrow.setattr(checksums, "date", SimpleNamespace(today=lambda: date.today() + timedelta(1)))
        assert not checksums.known_sound(file)
    assert not on_corpus(library, is_sound)
    assert library.consolidate().added == 92 and on_corpus(library, is_sound)

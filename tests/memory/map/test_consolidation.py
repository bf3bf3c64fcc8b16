import random
import subprocess
import sys

import pytest

from cortex import Memory
from cortex.errors import InputError
from cortex.memory import tape
from cortex.memory.lock import LOCK
from cortex.memory.map.store import consolidation


def addresses(memory):
    areas = [each for region in memory.map(depth=2).areas for each in region.areas or [region]]
    return {card.address: card.quote.text for area in areas for card in memory.map(area.address, limit=1000).cards}


def test_the_same_text_gets_the_same_addresses(library, tmp_path):
    with Memory(tmp_path / "twin") as twin:
        twin.add(tmp_path / "library")
        assert addresses(twin) == addresses(library)


def test_a_small_addition_joins_at_once_and_moves_nothing(library, on_corpus):
    before = addresses(library)
    library.remember("We dropped the anchor of the yacht and waited in the harbour for the tide.")
    assert on_corpus(library, lambda corpus: corpus.unseen()) == []
    done = library.consolidate()
    assert (done.added, done.version, done.passages) == (0, 1, 91)
    after = addresses(library)
    [new] = after.keys() - before.keys()
    assert before.items() < after.items()
    assert library.map(new).areas[0].sources[0].endswith("sailing.txt")


def test_a_new_subject_founds_its_own_community(library, essay):
    library.add(essay("music", passages=10))
    [area] = library.map("violin").areas
    assert area.address.startswith("@1.") and area.passages == 10


def test_an_old_address_outlives_a_new_partition_and_the_index(library, essay, lose_index):
    before = addresses(library)
    library.add(essay("music", passages=40))
    assert library.consolidate().version == 2
    now = addresses(library)
    lose_index(library)
    assert all(text in library.show(address).text for address, text in before.items())
    assert not library.consolidate().repartitioned
    assert addresses(library) == now
    old = library.map(next(iter(before)).rpartition(".")[0])
    assert old.cards and all(card.address in before for card in old.cards)


def test_an_edit_replaces_its_text_and_undoing_it_brings_that_back(library, write):
    file = write("note.txt", "The spare anchor is under the stairs.")
    library.add(file)
    [address] = [card.address for card in library.map("spare anchor stairs").cards if "spare" in card.quote.text]
    library.add(write("note.txt", "The spare anchor was sold."))
    assert library.map().passages == 91 and "stairs" not in "".join(addresses(library).values())
    with pytest.raises(InputError, match="retired or replaced"):
        library.show(address)
    library.add(write("note.txt", "The spare anchor is under the stairs."))
    assert library.map().passages == 91 and "stairs" in addresses(library)[address]


def test_a_memory_whose_text_is_all_retired(library, tmp_path):
    library.retire(tmp_path / "library")
    assert library.map().areas == [] and library.consolidate().passages == 0
    library.remember("A fresh start with a new boiler.")
    assert library.map().passages == 1


@pytest.mark.parametrize("stage", ["read", "weave", "divide", "raise_tower"])
def test_an_interrupted_run_is_finished_by_the_next(memory, essay, monkeypatch, stage):
    memory.add(*(essay(subject, 10) for subject in ("garden", "sailing", "banking")))
    monkeypatch.setattr(LOCK.sheet, "batch", 10)
    monkeypatch.setattr(LOCK.sheet, "checkpoint", 10)
    real, calls = getattr(consolidation, stage), []

    def interrupted(*arguments):
        calls.append(stage)
        if len(calls) == 1 + (stage == "read"):
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(consolidation, stage, interrupted)
    with pytest.raises(KeyboardInterrupt):
        memory.consolidate()
    assert memory.search("yacht")
    done = memory.consolidate()
    assert (done.added, done.version) == (20 if stage == "read" else 0, 1)
    assert len(addresses(memory)) == 30


@pytest.mark.parametrize("name", ["vectors", "neighbours", "gists.json", "chart.json"])
def test_a_file_of_the_map_that_was_cut_short_is_rebuilt(library, name):
    before = addresses(library)
    [file] = (library.folder / "index" / "map").rglob(name)
    content = file.read_bytes()
    file.unlink()
    file.write_bytes(content[:7])
    assert addresses(library) == before


def test_search_and_add_never_wait_for_a_consolidation(library, capsys):
    with tape.write_lock(library.folder / "tape", 0, "map"):
        library.remember("The ferry leaves at noon.")
        assert library.search("ferry")[0].text == "The ferry leaves at noon."
    assert "not on the map" in capsys.readouterr().err
    assert library.consolidate().added == 1


def test_adding_and_searching_by_words_load_no_arrays(tmp_path):
    code = f"""
import sys
from cortex import Memory
memory = Memory({str(tmp_path / "memory")!r})
memory.remember("The ferry leaves at noon.")
assert memory.search("ferry") and "numpy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_flipped_byte_in_any_file_is_noticed_and_mended(library, write):
    library.add(write("old.txt", "The spare anchor is under the stairs."))
    library.retire("old.txt")
    before, chance, folder = addresses(library), random.Random(0), library.folder / "index" / "map"
    for name in sorted({file.name for file in folder.rglob("*") if file.is_file()}):
        [file] = folder.rglob(name)
        if sound := file.read_bytes():
            content = bytearray(sound)
            content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
            file.write_bytes(content)
            assert library.search("boat ocean")[0].source.endswith("sailing.txt") and library.map().passages == 90
            library.consolidate()
            assert not file.exists() or file.read_bytes() != content, name
    assert addresses(library) == before

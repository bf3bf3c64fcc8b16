"""What earlier releases wrote. Never regenerate a folder here: it stands for what users have stored."""

import json
import shutil
from pathlib import Path

import pytest

from cortex import Memory, focus, verify
from cortex.memory.lock import LOCK
from cortex.memory.search.map_manifest import OUTDATED_MAP
from cortex.memory.tape import SideTape
from cortex.settings import load_settings

FIRST = Path(__file__).with_name("format-1")
ROOT = "cd0acd24d0b61841811ec5e14ce68930bf10c8b798b39f389ccc044570e90e3d"
KEY = "02302ecb46020249074d6066203f6056de860d5ad88ab57aeff081f1e52546a0"
DIARY, LETTER = 2 << 16, 4 << 16
THEN = 1772442009.0


@pytest.mark.parametrize("number", [1, 2])
def test_certificates_still_verify(number):
    file = FIRST / f"certificate-{number}.json"
    assert verify.load(file)["format"] == f"cortex-certificate-{number}"
    assert verify.verdict(file, ROOT, KEY)["valid"]


def test_a_memory_with_its_side_tape_and_indexes_opens_whole_and_goes_on(tmp_path):
    with Memory(shutil.copytree(FIRST / "memory", tmp_path / "memory")) as memory:
        assert (memory.status().root, memory.status().key) == (ROOT, KEY)
        line = memory.map("@1.1.1").areas[0].gist[0]
        assert (line.text, line.model) == ("liked its larch hull", "a-model")
        assert [delta.time for delta in memory.timeline("Ada Byron").arc][:1] == ["2023-05-07"]
        side = SideTape(memory._tape)
        for note in ("Before the side tape is written to.", "And after."):
            assert memory.search("pear trees")[0].source == "orchard.md"
            assert [memory.show(f"@1.1.1.{card}").source for card in (1, 2)] == ["letter.md", "diary.md"]
            assert side.ties([DIARY]) == [(DIARY, LETTER, 1)] and side.related() == [(0, LETTER)]
            assert side.gists()[0][2][0]["text"] == "liked its larch hull"
            memory.remember(note)
            assert memory.audit().ok
        certificate = verify.load(FIRST / "certificate-2.json")
        verify.verify(certificate, memory.status().root, KEY, memory.consistency_proof(certificate))


def test_a_map_of_other_word_vectors_is_reported_and_then_rebuilt_with_its_addresses(tmp_path, monkeypatch):
    monkeypatch.setattr(LOCK.meaning, "unmapped_bytes", 1)
    with Memory(shutil.copytree(FIRST / "memory", tmp_path / "memory")) as memory:
        assert OUTDATED_MAP in memory.ask("Who planted the pear trees?").report.unseen
        memory.consolidate()
        assert OUTDATED_MAP not in memory.ask("Who planted the pear trees?").report.unseen
        assert memory.show("@1.1.1.1").source == "letter.md" and memory.search("fruit")[0].source == "orchard.md"


def test_a_focus_profile_with_its_consent_and_journal_opens_whole(home):
    folder = shutil.copytree(FIRST / "focus", home / "data" / "focus")
    profile, records = focus.Profile(), focus.Records()
    assert profile.baseline().personal["heart_rate"].centre == 63
    assert profile.classifier().useful and profile.train().labels == 12
    levels = records.consent.levels(THEN)
    assert (str(levels["group_tabs"]), str(levels["close_tabs"])) == ("reversible", "suggest")  # earned, and set
    assert records.choices.goal(THEN) == "Ship the ferry" and records.choices.snoozed_until(THEN)
    [card] = records.journal.cards()
    assert (card["kinds"], card["outcome"], card["rating"]) == (["group_tabs"], "accepted", "helpful")
    assert [stretch["state"] for stretch in records.journal.day(THEN)] == ["FLOW"]
    assert records.undo.latest().changes[0].tabs[0].url == "https://example.org/"
    planner = focus.Planner(load_settings(), folder)
    planner._destination = json.loads((folder / "remote_agreement.json").read_bytes())["destination"]
    assert planner.offer().agreed

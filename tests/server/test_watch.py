import os
import shutil
import sys
import time

import pytest

from cortex import progress
from cortex.errors import InputError


def test_a_watched_folder_is_kept_current(serve, memory, write, eventually, tmp_path):
    def texts():
        return sorted(hit.text.strip() for hit in memory.search("buoy"))

    first = write("inbox/first.md", "The buoy is red.")
    serve(watch=[first.parent])
    eventually(lambda: texts() == ["The buoy is red."])
    write("inbox/first.md", "The buoy is green.")
    write("inbox/new/second.md", "A second buoy.")
    eventually(lambda: texts() == ["A second buoy.", "The buoy is green."])
    first.unlink()
    eventually(lambda: texts() == ["A second buoy."])

    shutil.rmtree(first.parent)
    write("inbox/third.md", "The buoy came back.")
    eventually(lambda: texts() == ["The buoy came back."])
    write("inbox/third.md", "The buoy sank.")
    eventually(lambda: texts() == ["The buoy sank."])


def test_a_watched_folder_inside_another_keeps_its_files_to_its_own_scope(serve, memory, write, eventually):
    inner = write("co/hr/0.md", "Pay 0.").parent
    serve(watch=[("public", inner.parent), ("hr", inner)])
    for number in range(1, 6):
        eventually(lambda number=number: memory.status().files == number)
        write(f"co/hr/{number}.md", f"Pay {number}.")
    assert memory.within(["public"]).status().entries == 0


def test_a_memory_inside_the_folder_does_not_set_the_watch_off(serve, memory, write, eventually, monkeypatch):
    runs, add = [], memory.add
    monkeypatch.setattr(memory, "add", lambda folder, scope: runs.append(folder) or add(folder))
    server = serve(watch=[write("note.md", "The buoy is red.").parent])
    eventually(lambda: memory.search("buoy"))
    server.client.post("/api/remember", json={"text": "This writes to the tape."}).raise_for_status()
    write(".swap", "An editor's own file.")
    time.sleep(0.5)
    assert len(runs) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_name_that_is_not_unicode_does_not_end_the_watch(serve, memory, write, eventually, monkeypatch):
    monkeypatch.setattr("cortex.server.watch._RETRY_SECONDS", 0.05)
    serve(watch=[write("inbox/first.md", "A buoy.").parent])
    eventually(lambda: memory.search("buoy"))
    write(os.fsdecode(b"inbox/caf\xe9.md"), "A jetty.")
    eventually(lambda: memory.search("jetty"))
    write("inbox/first.md", "A beacon.")
    eventually(lambda: memory.search("beacon"))


def test_the_servers_own_log_in_the_folder_is_not_added_for_ever(serve, write, eventually, monkeypatch):
    log, notes = write("inbox/serve.log", "Started."), []
    monkeypatch.setattr(progress, "note", lambda message: notes.append(message) or log.write_text("\n".join(notes)))
    serve(watch=[log.parent])
    eventually(lambda: len(notes) > 1)
    time.sleep(1)
    assert notes == ["inbox: 1 added.", "inbox: 1 changed."]


def test_only_a_folder_can_be_watched(serve, write):
    with pytest.raises(InputError, match="not a folder"):
        serve(watch=[write("note.md", "Text.")])

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.ingest.formats import read
from cortex.memory.lock import LOCK

ROWS = [{"id": f"m{n}", "text": f"Zoë's note {n},\nof two lines"} for n in range(40)]
DATA = {
    "a.jsonl": "\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    "long-first-line.json": "\n".join(map(json.dumps, [{"text": "long " * 100}, *ROWS])),
    "a.json": json.dumps(ROWS, indent=1),
    "fenced.jsonl": "```json\n" + "\n".join(map(json.dumps, ROWS)) + "\n```",
    "a.csv": "id,text\n" + "".join(f'{row["id"]},"{row["text"]}"\n' for row in ROWS),
}


def in_pieces(size, name, content):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LOCK.formats, "piece_bytes", size)
        return list(read(name, content))


@given(st.lists(st.sampled_from(["word", " a", "é", "😀", "x\n", "y\r\n", "z\n\n"]), min_size=1), st.integers(16, 40))
def test_pieces_of_a_long_text_spell_it_out_and_know_their_lines(parts, size):
    text, before = "".join(parts), ""
    for piece in in_pieces(size, "a.log", text.encode()):
        assert piece.line == before.count("\n") + 1
        before += piece.text
    assert before == text


def test_a_long_text_keeps_its_blank_stretches():
    text = "Start.\n" + "\n" * 200 + "End.\n" + " " * 200
    assert "".join(piece.text for piece in in_pieces(32, "a.log", text.encode())) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", DATA)
def test_rows_are_the_same_in_pieces(documents, name, encoding):
    assert in_pieces(200, name, DATA[name].encode(encoding)) == documents(name, DATA[name])

from operator import mul

import pytest

from cortex.memory.ingest.formats.isolation import close_idle, isolated
from cortex.memory.ingest.formats.source import UnreadableError
from cortex.memory.lock import LOCK


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (b"import os; os.abort()", "stopped its parser"),
        (b"while True: pass", "more than 1 seconds"),
        (b"import time; held = b'x' * 600_000_000; time.sleep(60)", "more than 400 MB"),
        (b"raise ValueError('no header')", r"damaged or is not a test \(no header\)"),
    ],
)
def test_a_parser_that_fails_costs_only_its_file(monkeypatch, code, cause):
    isolated("a test", mul, b"ab", 2)
    monkeypatch.setattr(LOCK.parsers, "seconds", 1 if b"while" in code else 60)
    monkeypatch.setattr(LOCK.parsers, "memory_bytes", 400_000_000)
    with pytest.raises(UnreadableError, match=cause):
        isolated("a test", exec, code)
    assert isolated("a test", mul, b"ab", 2) == b"abab"


def test_what_a_parser_prints_is_no_result():
    assert isolated("a test", eval, b"__import__('os').write(1, b'noise')") == 5


def test_a_parser_that_cannot_start_is_not_blamed_on_the_file(monkeypatch, tmp_path):
    close_idle()
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    with pytest.raises(UnreadableError, match=r"could not be started.*tries again"):
        isolated("a test", mul, b"ab", 2)

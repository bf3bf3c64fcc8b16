import os
import random
import subprocess
import sys

import pytest

from cortex.memory.tape import merkle
from cortex.memory.tape.entries import salted_hashes, serialise
from cortex.memory.tape.hashing import MALFORMED_ROOT, content_roots, hashes, plain_content_roots, plain_hashes


def test_compiled_roots_are_hashlibs():
    draw = random.Random(0)
    records = [[draw.randbytes(length)] for length in range(260)]  # every way in which padding can fall
    records += [[draw.randbytes(draw.randrange(1025)) for _ in range(count)] for count in [*range(2, 34), 255, 256]]
    salts = [draw.randbytes(16 * len(pieces)) for pieces in records]
    expected = [merkle.root_of(salted_hashes(*each)) for each in zip(salts, records, strict=True)]
    assert content_roots(list(map(serialise, records)), salts) == expected
    scopes = [draw.choice(["", "hr", "é" * 70]) for _ in records]
    assert hashes(stored := list(map(serialise, records)), salts, scopes) == plain_hashes(stored, salts, scopes)
    assert content_roots([], []) == []


@pytest.mark.parametrize("roots", [content_roots, plain_content_roots])
def test_damaged_lengths_are_never_followed(roots):
    whole, salts = serialise([b"label", b"text"]), bytes(32)
    broken = [b"", whole[:-1], whole + b"!", b"\xff" * 4 + whole[4:], whole[:4] + b"\xff" * 4 + whole[8:]]
    assert set(roots(broken, [salts] * len(broken))) == {MALFORMED_ROOT}
    assert set(roots([whole] * 3, [b"", salts[1:], salts * 2])) == {MALFORMED_ROOT}


def test_a_processor_with_narrow_vectors_gets_the_same_roots():
    script = (
        f"import runpy; runpy.run_path({__file__!r})['test_compiled_roots_are_hashlibs']();"
        "from cortex.memory.tape.sha256 import LANES; assert LANES == 4"
    )
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | plain, check=True)

import mmap
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from cortex.errors import ModelError
from cortex.inference.weights import Checkpoint, cached_pack


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("CORTEX_HOME", str(tmp_path))
    (tmp_path / "source").write_text("abc")
    return tmp_path / "source"


def load(source, builds):
    def build():
        builds.append(1)
        yield "text", np.frombuffer(source.read_bytes(), np.uint8)
        yield "square", np.eye(9, dtype=np.float32)

    arrays = cached_pack([source], build)
    assert (arrays["square"] == np.eye(9)).all() and arrays["square"].ctypes.data % 64 == 0
    return arrays["text"].tobytes()


def test_a_pack_is_built_once_and_replaced_when_its_source_changes(source):
    builds = []
    assert load(source, builds) == load(source, builds) == b"abc" and len(builds) == 1
    source.write_text("abcd")
    assert load(source, builds) == b"abcd"
    assert len(list(source.parent.rglob("*.pack"))) == 1


def test_a_pack_is_whole_where_mapping_a_file_rewinds_it(source, monkeypatch):
    class AsOnWindows(mmap.mmap):
        def __init__(self, descriptor, *arguments, **options):
            os.lseek(descriptor, 0, os.SEEK_SET)

    monkeypatch.setattr(mmap, "mmap", AsOnWindows)
    assert load(source, []) == b"abc"


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_a_truncated_pack_is_rebuilt(source, kept):
    builds = []
    load(source, builds)
    [pack] = source.parent.rglob("*.pack")
    pack.write_bytes(pack.read_bytes()[:kept])
    assert load(source, builds) == b"abc" and len(builds) == 2


def test_an_interrupted_build_leaves_nothing(source):
    def build():
        yield "first", np.zeros(4)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_pack([source], build)
    assert {file.suffix for file in (source.parent / "cache" / "packs").iterdir()} <= {".lock", ".place"}


def test_processes_share_one_build_unless_their_instruction_sets_differ(source, python):
    script = source.with_name("script.py")
    script.write_text(f"""
import pathlib, time, numpy
from cortex.inference.weights import TARGET, cached_pack
def build():
    print("built", TARGET.name)
    time.sleep(0.5)
    yield "ones", numpy.ones(1000)
assert cached_pack([pathlib.Path({str(source)!r})], build)["ones"].sum() == 1000
""")
    runs = [python(script, NUMBA_CPU_FEATURES=features) for features in ("", "", "+avx2")]
    assert sorted(run().strip() for run in runs) == ["", "built avx2", "built portable"]


def test_a_cache_that_cannot_be_written_names_the_way_out(source):
    source.with_name("cache").touch()
    with pytest.raises(ModelError, match="CORTEX_HOME"):
        load(source, [])


def test_unusable_tensors_are_named(tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"codes": np.zeros(4, np.int8), "broken": np.full(4, np.nan, np.float32)}, path)
    with pytest.raises(ModelError, match="codes as I8"):
        Checkpoint(path).read("codes", 4)
    with pytest.raises(ModelError, match="not finite"):
        Checkpoint(path).read("broken", 4)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ModelError, match="is damaged"):
        Checkpoint(path)


@pytest.mark.parametrize("place", [1, 100, -30, -15])
def test_a_pack_with_a_changed_byte_is_rebuilt(source, place, capsys):
    builds = []
    load(source, builds)
    [pack] = source.parent.rglob("*.pack")
    content = bytearray(pack.read_bytes())
    content[place] ^= 1
    pack.write_bytes(content)
    assert load(source, builds) == b"abc" and len(builds) == 2 and "damaged" in capsys.readouterr().err

import os

import pytest
from hypothesis import settings

# The suite runs on the CPU, with the GPU kernels in Triton's interpreter. TRITON_INTERPRET=0 runs those on a real GPU.
if os.environ.setdefault("TRITON_INTERPRET", "1") == "1":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """A home for fixtures that outlive a test. Its cache is shared, so each model is packed once a run."""
    home = tmp_path_factory.mktemp("home")
    (home / "cache").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CORTEX_")]:
            patch.delenv(name)
        patch.setenv("CORTEX_HOME", str(home))
        patch.setenv("CORTEX_MEMORY__MODEL", "none")  # the default is 5 GB, so tests name a small or scripted one
        yield home / "cache"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, shared_cache, monkeypatch):
    """Every test has its own CORTEX_HOME, and never sees the user's data or settings."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "cache").symlink_to(shared_cache)
    monkeypatch.setenv("CORTEX_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def coarseness():
    """How many times the error of a product exceeds that of full int8 codes. AVX2's weights have seven bits."""
    from cortex.inference.kernels.target import TARGET

    return 1.7 if TARGET.short_sums else 1.0


@pytest.fixture
def write(tmp_path):
    """Writes a file under the test's folder, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def memory(tmp_path):
    from cortex import Memory

    with Memory(tmp_path / "memory") as opened:
        yield opened

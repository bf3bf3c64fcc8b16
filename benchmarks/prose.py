"""Real prose: Debian's kernel, Python and Perl manuals and three dictionaries, fetched with apt and cached."""

import gzip
import subprocess
import tempfile
from pathlib import Path

from cortex.folders import make_private, user_folder

_PACKAGES = {
    "linux-doc-6.1": "**/Documentation/**/*.rst.gz",
    "python3.11-doc": "**/_sources/**/*.txt",
    "perl-doc": "**/*.pod",
    "dict-gcide": "**/*.dict.dz",
    "dict-wn": "**/*.dict.dz",
    "dict-foldoc": "**/*.dict.dz",
}


def debian_prose() -> Path:
    folder = make_private(user_folder("cache") / "benchmarks") / "prose"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            for package, pattern in _PACKAGES.items():
                _unpack(package, pattern, Path(scratch))
            (Path(scratch) / "text").rename(folder)
    return folder


def fetch(package: str, scratch: Path) -> Path:
    """Unpack a Debian package into a folder of its name."""
    subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch, check=True)
    subprocess.run(["dpkg-deb", "-x", next(scratch.glob(f"{package}_*.deb")), package], cwd=scratch, check=True)
    return scratch / package


def _unpack(package: str, pattern: str, scratch: Path) -> None:
    for file in fetch(package, scratch).glob(pattern):
        packed = file.suffix in (".gz", ".dz")
        target = scratch / "text" / file.relative_to(scratch).with_name(file.stem if packed else file.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        content = gzip.decompress(file.read_bytes()) if packed else file.read_bytes()
        target.write_text(content.decode(errors="replace"), encoding="utf-8")

"""Real text at scale: Debian's prose, then the sources of OpenJDK, Go, GCC and Linux, fetched with apt and cached."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from prose import debian_prose, fetch

_PACKAGES = {
    "openjdk-17-source": "usr/lib/jvm/openjdk-17/lib/src.zip",
    "golang-1.19-src": "usr/share/go-1.19",
    "gcc-12-source": "usr/src/gcc-12/gcc-*.tar.xz",
    "linux-source-6.1": "usr/src/linux-source-6.1.tar.xz",
}


def corpus_of(exponent: int) -> list[Path]:
    """The folders that hold about 10 to this power tokens, from 7 to 9. Each corpus contains the smaller ones."""
    prose = debian_prose()
    if exponent == 7:
        return [prose / "linux-doc-6.1", prose / "python3.11-doc"]
    packages = list(_PACKAGES)[: 1 if exponent == 8 else None]
    return [*sorted(prose.iterdir()), *(_sources(package, prose.with_name("sources")) for package in packages)]


def _sources(package: str, cache: Path) -> Path:
    folder = cache / package
    if not folder.exists():
        cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            [found] = fetch(package, Path(scratch)).glob(_PACKAGES[package])
            if found.is_file():
                archive, found = found, Path(scratch, "unpacked")
                found.mkdir()
                if archive.suffix == ".zip":
                    shutil.unpack_archive(archive, found)
                else:
                    subprocess.run(["tar", "-xf", archive, "-C", found], check=True)
            found.rename(folder)
    return folder

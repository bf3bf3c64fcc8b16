"""Pairs the extension with the daemon: the user loads a private copy, into which each session writes its token."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cortex.focus.files import write_whole
from cortex.folders import make_private

_SHIPPED = Path(__file__).parents[1] / "extension"


def install_extension(folder: Path) -> Path:
    """Make the user's copy, or bring it up to date, and return its folder."""
    copy = make_private(folder / "extension")
    for file in _SHIPPED.iterdir():
        shutil.copyfile(file, copy / file.name)
    return copy


@contextmanager
def announced(folder: Path, port: int, token: str) -> Iterator[None]:
    """Tell the extension and the hooks where the daemon is, for the length of the block."""
    pairing, endpoint = install_extension(folder) / "pairing.json", folder / "endpoint.json"
    write_whole(endpoint, json.dumps({"url": f"http://127.0.0.1:{port}", "token": token}))
    write_whole(pairing, json.dumps({"port": port, "token": token}))
    try:
        yield
    finally:
        endpoint.unlink(missing_ok=True)
        pairing.unlink(missing_ok=True)

"""Pairs the extension with the daemon: the user loads a private copy, into which each session writes its token."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cortex.focus.files import write_whole
from cortex.folders import make_private

_SHIPPED = Path(__file__).parents[1] / "extension"
_FOR_FIREFOX = "extension/firefox"


def install_extension(folder: Path, *, firefox: bool = False) -> Path:
    """Make the user's copy, or bring it up to date, and return its folder."""
    copy = make_private(folder / (_FOR_FIREFOX if firefox else "extension"))
    for file in _SHIPPED.iterdir():
        shutil.copyfile(file, copy / file.name)
    if firefox:
        write_whole(copy / "manifest.json", json.dumps(_firefox_manifest(), indent=2))
    return copy


def _firefox_manifest() -> dict[str, Any]:
    """Each browser warns of the other's keys, so they cannot share one."""
    manifest: dict[str, Any] = json.loads((_SHIPPED / "manifest.json").read_bytes())
    del manifest["minimum_chrome_version"], manifest["web_accessible_resources"]  # no card is framed in a page there
    gecko = {"id": "focus@cortex.localhost", "strict_min_version": "140.0"}
    background = {"scripts": [manifest["background"]["service_worker"]], "type": "module"}
    return manifest | {"background": background, "browser_specific_settings": {"gecko": gecko}}


@contextmanager
def announced(folder: Path, port: int, token: str) -> Iterator[None]:
    """Tell the extension and the hooks where the daemon is, for the length of the block."""
    copies = install_extension(folder), install_extension(folder, firefox=True)
    files = {copy / "pairing.json": {"port": port, "token": token} for copy in copies}
    files[folder / "endpoint.json"] = {"url": f"http://127.0.0.1:{port}", "token": token}
    try:
        for file, contents in files.items():
            write_whole(file, json.dumps(contents))
        yield
    finally:
        for file in files:
            file.unlink(missing_ok=True)

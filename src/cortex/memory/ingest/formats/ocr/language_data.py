"""Finds Tesseract's data for some languages (Apache-2.0), and downloads it from its makers if the machine has none.

liteparse would fetch what is missing by itself, and without a word, so it is only ever given a complete folder.
"""

import os
import sys
import threading
import time
from pathlib import Path

from cortex import progress
from cortex.folders import make_private, user_folder
from cortex.memory.ingest.formats.source import TRIED_AGAIN, UnreadableError
from cortex.settings import OcrSettings

RELEASE = "https://raw.githubusercontent.com/tesseract-ocr/tessdata_fast/4.1.0"

_INSTALLED = {
    "/usr": ["share/tesseract-ocr/*/tessdata", "share/tesseract/tessdata", "share/tessdata", "local/share/tessdata"],
    "/opt/homebrew": ["share/tessdata"],
    sys.base_prefix: ["share/tessdata"],
    os.environ.get("PROGRAMFILES", "/opt"): ["Tesseract-OCR/tessdata"],
}
_RETRY_SECONDS = 300  # so that a thousand scans do not each wait for a network that is down
_downloading = threading.Lock()
_failures: dict[str, tuple[float, str]] = {}


def data_folder(settings: OcrSettings) -> Path:
    names = [f"{language}.traineddata" for language in settings.languages.split("+")]
    if settings.data_folder:
        folder = settings.data_folder.expanduser()
        if missing := [name for name in names if not (folder / name).is_file()]:
            raise UnreadableError(f"needs OCR, and memory.ocr.data_folder lacks {missing[0]}; {TRIED_AGAIN}")
        return folder
    cache = user_folder("cache") / "ocr"
    named = [Path(folder) for folder in [os.environ.get("TESSDATA_PREFIX")] if folder]
    installed = (found for root, patterns in _INSTALLED.items() for each in patterns for found in Path(root).glob(each))
    for folder in (*named, cache, *installed):
        if all((folder / name).is_file() for name in names):
            return folder
    with _downloading:
        for name in (name for name in names if not (cache / name).is_file()):
            failed_at, cause = _failures.get(url := f"{RELEASE}/{name}", (0, ""))
            if not cause or time.monotonic() - failed_at > _RETRY_SECONDS:
                if not (cause := _download(url, cache / name)):
                    continue
                _failures[url] = time.monotonic(), cause
            raise UnreadableError(
                f"needs OCR, and {name} could not be downloaded ({cause}); install Tesseract, "
                f"or set memory.ocr.data_folder, and {TRIED_AGAIN}"
            )
    return cache


def _download(url: str, file: Path) -> str:
    """Returns the cause, if it fails."""
    import httpx2

    from cortex.network import http_client

    progress.note(f"Downloading Tesseract's {file.name} from GitHub to read scans, once: a few MB.")
    try:
        with http_client() as client:
            reply = client.get(url, follow_redirects=True, timeout=30)
        if not reply.is_success:
            return "there is no such language" if reply.status_code == 404 else f"HTTP {reply.status_code}"
        if reply.content.lstrip().startswith(b"<"):
            return "a web page came in its place"
        partial = make_private(file.parent) / f"{file.name}.{os.getpid()}"
        partial.write_bytes(reply.content)
        partial.replace(file)
    except httpx2.HTTPError:
        return "there is no connection"
    except OSError as error:
        return str(error.strerror)
    return ""

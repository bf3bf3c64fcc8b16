"""Where focus keeps its files, and how they are written."""

import os
import threading
from functools import partial
from pathlib import Path

from cortex.folders import make_private, user_folder


def focus_folder() -> Path:
    return make_private(user_folder("data") / "focus")


def write_whole(file: Path, text: str) -> None:
    """A reader sees the old text or the new, never a part."""
    draft = file.with_suffix(f".{os.getpid()}-{threading.get_ident()}.draft")  # two writers must not share one
    with open(draft, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as output:
        output.write(text)
    draft.replace(file)

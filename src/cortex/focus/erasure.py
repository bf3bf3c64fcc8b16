"""Deletes all that focus has stored about the user."""

import shutil

from cortex.focus.control import Control
from cortex.focus.files import focus_folder

_IMPERSONAL = ("extension", "session.lock")  # the browser has the one loaded, and the other is held just now


def erase() -> list[str]:
    """Stop the session first, or it would write again what it remembers. Returns the names of what was deleted."""
    control = Control()
    control.stop()
    with control.session():
        stored = sorted(path for path in focus_folder().iterdir() if path.name not in _IMPERSONAL)
        for path in stored:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    return [path.name for path in stored]

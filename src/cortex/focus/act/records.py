"""All that layer 5 keeps in a folder, for the daemon, the commands and the web page alike."""

from pathlib import Path

from cortex.focus.act.choices import Choices
from cortex.focus.act.consent import Consent
from cortex.focus.act.journal import Journal
from cortex.focus.act.store import Store
from cortex.focus.act.undo import UndoStack
from cortex.focus.files import focus_folder
from cortex.folders import make_private

WORK_LOG = "work-log"  # the folder of its memory
REPLAY = "replay"  # the folder of the last recording's decisions, cards and report


class Records:
    def __init__(self, folder: Path | None = None, replay: bool = False) -> None:
        """A replay is not the user's life, so its history is kept apart. Its changes to tabs are real ones to undo."""
        self.folder = folder or focus_folder()
        self.history = make_private(self.folder / REPLAY) if replay else self.folder
        store = Store(self.folder)
        self.revision = store.revision
        self.choices, self.consent = Choices(store), Consent(store, replay)
        self.journal, self.undo = Journal(Store(self.history)), UndoStack(store)

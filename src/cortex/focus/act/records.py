"""All that layer 5 keeps in a folder, for the daemon, the commands and the web page alike."""

from pathlib import Path

from cortex.focus.act.choices import Choices
from cortex.focus.act.consent import Consent
from cortex.focus.act.journal import Journal
from cortex.focus.act.store import Store
from cortex.focus.act.undo import UndoStack
from cortex.focus.files import focus_folder

WORK_LOG = "work-log"  # the folder of its memory


class Records:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or focus_folder()
        store = Store(self.folder)
        self.choices, self.consent = Choices(store), Consent(store)
        self.journal, self.undo = Journal(store), UndoStack(store)

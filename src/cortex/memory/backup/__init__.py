"""Moving a memory: an export in an open format, its import, a backup, and the original files as files."""

from cortex.memory.backup.copy import back_up
from cortex.memory.backup.exporting import Copied, check_plain_text_is_meant, export
from cortex.memory.backup.files import Restored, restore_files
from cortex.memory.backup.importing import import_memory

__all__ = ["Copied", "Restored", "back_up", "check_plain_text_is_meant", "export", "import_memory", "restore_files"]

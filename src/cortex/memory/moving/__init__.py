"""Moving a memory: an export in an open format, its import, a backup, and the original files as files."""

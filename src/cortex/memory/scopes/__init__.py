"""Scope walls: which scope text goes in, and the tape that a caller limited to some scopes reads instead."""

from cortex.memory.scopes.assignment import add_paths, count_by_scope, needs_upgrade, upgrade
from cortex.memory.scopes.names import OutOfScope, Scopes, scope_for_writing, scope_set
from cortex.memory.scopes.wall import Edition, Wall

__all__ = [
    "Edition",
    "OutOfScope",
    "Scopes",
    "Wall",
    "add_paths",
    "count_by_scope",
    "needs_upgrade",
    "scope_for_writing",
    "scope_set",
    "upgrade",
]

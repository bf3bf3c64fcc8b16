"""Keeps folders current: adds each at the start, and again whenever something in it changes."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import anyio
from watchfiles import Change, awatch

from cortex import progress
from cortex.errors import InputError
from cortex.memory import Added, Memory, scope_set
from cortex.server.operations import Operations

_LOOK_MS = 500  # how often to see whether the folder itself was replaced, which ends its notifications
_RETRY_SECONDS = 2

Watch = Sequence[str | Path | tuple[str, str | Path]]
"""Folders. One that is paired with a scope, as ("hr", folder), is added in that scope."""


def folders_to_watch(watch: Watch, memory: Memory) -> list[tuple[Path, str | None]]:
    folders = []
    for scope, path in (each if isinstance(each, tuple) else (None, each) for each in watch):
        if not (folder := Path(os.path.realpath(os.path.expanduser(path)))).is_dir():  # noqa: PTH111
            raise InputError(f"{path} cannot be watched: it is not a folder.")
        if scope is not None:
            scope_set([scope], memory.scopes)
        elif len(memory.scopes or ()) > 1:
            raise InputError(f"Say which scope the files of {path} go in, as --watch SCOPE={path}.")
        folders.append((folder, scope))
    return folders


@asynccontextmanager
async def watching(folders: Sequence[tuple[Path, str | None]], operations: Operations) -> AsyncIterator[None]:
    async with anyio.create_task_group() as watchers:
        for folder, scope in folders:
            # Those inside it are added first, or it could take their files before they have been given their scopes.
            inner = sorted(
                (each for each in folders if folder in each[0].parents), key=lambda each: -len(each[0].parts)
            )
            watchers.start_soon(_keep_current, folder, [*inner, (folder, scope)], operations)
        yield
        watchers.cancel_scope.cancel()


async def _keep_current(folder: Path, adds: Sequence[tuple[Path, str | None]], operations: Operations) -> None:
    said = ""

    def say(message: str) -> None:
        """Never twice running. The server's own log may lie in the folder, and each line there is another change."""
        nonlocal said
        if message != said:
            progress.note(said := message)

    while True:
        try:
            async with aclosing(_changes(folder, operations.memory.folder)) as changes:
                async for _ in changes:
                    for path, scope in (each for each in adds if each[0].is_dir()):
                        if summary := _summary(await operations.write(operations.memory.add, path, scope=scope)):
                            say(f"{path.name}: {summary}.")
        except* Exception as problems:  # watchfiles raises a group, as at a file whose name is not UTF-8
            say(f"The watch on {folder} was interrupted, and will start again. {problems.exceptions[0]}")
            await anyio.sleep(_RETRY_SECONDS)


async def _changes(folder: Path, memory: Path) -> AsyncGenerator[None, None]:
    """Yields once the watch is set, so that nothing is missed between that first reading and the next."""

    def matters(change: Change, name: str) -> bool:
        # Adding writes to the memory, which may lie in the folder.
        if (path := Path(name)).is_relative_to(memory / "tape") or path.is_relative_to(memory / "index"):
            return False
        return not any(part.startswith(".") and part != ".gitignore" for part in path.parts[len(folder.parts) :])

    identity, first = folder.stat().st_ino, True
    batches = awatch(
        folder, watch_filter=None, rust_timeout=_LOOK_MS, yield_on_timeout=True, ignore_permission_denied=True
    )
    async with aclosing(batches):
        async for batch in batches:
            if folder.stat().st_ino != identity or (Change.deleted, str(folder)) in batch:
                return
            if first or any(matters(*change) for change in batch):
                first = False
                yield


def _summary(added: Added) -> str:
    counts = {"added": added.added, "changed": added.changed, "renamed": len(added.renamed)}
    counts |= {"moved": len(added.moved), "retired": len(added.retired)}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)

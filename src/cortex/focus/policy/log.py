"""The write-ahead log: a file of JSON lines for each day, synced before the policy acts on what it says."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field, TypeAdapter, ValidationError

from cortex import progress
from cortex.errors import StorageError
from cortex.focus.policy.events import FORMAT, Decision, Event, Feedback, Reaction, Reward
from cortex.folders import make_private

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
_FORMAT = re.compile(rb'"format": ?(\d{1,9})[,}]')


@dataclass
class History:
    """What the log says, by decision id and oldest first."""

    decisions: dict[str, Decision] = field(default_factory=dict)
    rewards: dict[str, Reward] = field(default_factory=dict)
    reactions: dict[str, list[Reaction]] = field(default_factory=dict)

    def add(self, event: Event) -> bool:
        """Whether it counts. A repeat does not, nor does news of a decision whose file was deleted."""
        key = event.decision_id
        match event:
            case Decision() if key not in self.decisions:
                self.decisions[key], self.reactions[key] = event, []
            case Reward() if key in self.decisions and key not in self.rewards:
                self.rewards[key] = event
            case Feedback() if key in self.decisions and event.reaction not in self.reactions[key]:
                self.reactions[key].append(event.reaction)
            case _:
                return False
        return True


class Log:
    """It has one writer at a time, and any number of readers."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "policy_log"

    def files(self) -> list[Path]:
        return sorted(self._folder.glob("????-??-??.jsonl"))

    def read(self) -> list[Event]:
        return sorted((event for file in self.files() for event in _events(file)), key=lambda event: event.n)

    def append(self, event: Event) -> None:
        file = self._folder / f"{date.fromtimestamp(event.t)}.jsonl"
        try:
            make_private(self._folder)
            with file.open("a+b") as lines:
                if written := lines.seek(0, os.SEEK_END):
                    _mend(lines, file)
                lines.write(event.model_dump_json().encode() + b"\n")
                lines.flush()
                os.fsync(lines.fileno())
            if not written:
                _sync_names(self._folder, self._folder.parent)
        except OSError as error:
            raise StorageError(f"The policy log {file} cannot be written: {error.strerror}.") from error


def read_log(folder: Path) -> History:
    history = History()
    for event in Log(folder).read():
        history.add(event)
    return history


def _events(file: Path) -> Iterator[Event]:
    try:
        lines = file.read_bytes().split(b"\n")
    except OSError as error:
        raise StorageError(f"The policy log {file} cannot be read: {error.strerror}.") from error
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if event := _parse(line, file):
            yield event
        elif number < len(lines):  # a last line with no end was torn by a crash, and was never acted on
            progress.note(f"Line {number} of {file} is damaged, and was left out.")


def _parse(line: bytes, file: Path) -> Event | None:
    try:
        return _EVENT.validate_json(line.removeprefix(BOM_UTF8))
    except ValidationError:
        if (stated := _FORMAT.search(line)) and int(stated[1]) > FORMAT:
            raise StorageError(f"{file} was written by a newer release of Cortex. Upgrade to read it.") from None
        return None


def _mend(lines: BinaryIO, file: Path) -> None:
    """A crash can leave half a line, to which the next must not be glued."""
    lines.seek(-1, os.SEEK_END)
    if lines.read() == b"\n":
        return
    whole, newline, tail = file.read_bytes().rpartition(b"\n")
    if _parse(tail, file):
        lines.write(b"\n")
    else:
        lines.truncate(len(whole + newline))


def _sync_names(*folders: Path) -> None:
    """A new file outlives a power cut only once its folder is synced. Windows cannot open a folder to do so."""
    for folder in folders if os.name == "posix" else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

"""A witness: a folder of checkpoints, each with a timestamp beside it if the witness is an authority."""

import os
import re
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cortex.errors import StorageError
from cortex.memory.lock import LOCK
from cortex.memory.witness.checkpoints import Checkpoint
from cortex.verify import Invalid

# It also tells the folder from the empty one that an unmounted drive leaves in its place.
_SIGN = "cortex-witness.txt"
_ABOUT = b"Signed checkpoints of one Cortex memory. `cortex witness check THIS-FOLDER` compares it with them.\n"


class WitnessError(StorageError):
    """A witness is out of reach, or would not take a checkpoint."""


@dataclass(frozen=True)
class Witness:
    folder: str
    authority: str | None = None
    """The address of an RFC 3161 authority."""
    roots: str | None = None
    """The certificates, in PEM, that a timestamp must lead to."""

    @property
    def place(self) -> str:
        """Its name, without any password in the address."""
        if not self.authority:
            return self.folder
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", self.authority)

    def is_called(self, *names: str) -> bool:
        return not {self.place, self.authority, self.folder}.isdisjoint(names)

    def prepare(self) -> None:
        try:
            Path(self.folder).mkdir(parents=True, exist_ok=True)
            if not Path(self.folder, _SIGN).exists():
                write_whole(Path(self.folder, _SIGN), _ABOUT)
        except OSError as error:
            raise WitnessError(f"{self.folder} cannot be used as a folder of checkpoints: {error.strerror}.") from None

    def keep(self, checkpoint: Checkpoint) -> None:
        file, content = Path(self.folder, checkpoint.file_name), checkpoint.encode()
        try:
            if not Path(self.folder, _SIGN).exists():
                raise OSError(f"{Path(self.folder, _SIGN)} is missing, as when a drive is not mounted")
            if file.exists():
                return
            if self.authority and self.roots:
                from cortex.memory.witness import authority  # its libraries take 0.1 s to import

                write_whole(file.with_suffix(".tsr"), authority.stamp(self.authority, self.roots, content))
            write_whole(file, content)
        except (OSError, Invalid) as error:
            raise WitnessError(f"The witness {self.place} took no checkpoint: {error}.") from None

    def files(self) -> list[Path]:
        """Its checkpoints, from the shortest tape to the longest."""
        try:
            names = sorted(os.listdir(self.folder))  # noqa: PTH208
        except OSError as error:
            raise WitnessError(f"The checkpoints in {self.folder} cannot be listed: {error.strerror}.") from None
        return [Path(self.folder, name) for name in names if name.endswith(".json") and name[:1].isdigit()]

    def read(self, file: Path) -> tuple[Checkpoint, datetime]:
        """A checkpoint, and when the witness saw it. Raises Invalid if either cannot be believed."""
        try:
            content = _start_of(file)
            checkpoint = Checkpoint.decode(content)
            if not self.roots:
                return checkpoint, datetime.fromtimestamp(file.stat().st_mtime, UTC)
            from cortex.memory.witness import authority

            return checkpoint, authority.stamped_at(_start_of(file.with_suffix(".tsr")), self.roots, content)
        except OSError as error:
            raise Invalid(f"{Path(error.filename or file).name} cannot be read ({error.strerror})") from None


def write_whole(file: Path, content: bytes) -> None:
    """A kill or a power cut leaves the old file or the new one, and never a part that would look like tampering."""
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(LOCK.witness.max_file_bytes)

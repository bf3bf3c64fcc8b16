"""What goes on the tape: text, and the label that says where it came from."""

from dataclasses import dataclass
from typing import NamedTuple


class Label(NamedTuple):
    """What a source says about a text. It is hashed with the text, so it holds nothing about the file's location."""

    id: str | None = None
    title: str | None = None
    author: str | None = None
    time: str | None = None
    """When the content was written, in ISO 8601: as precise as the source, with an offset only if it gave a zone."""
    time_origin: str | None = None
    """Where that time was found, such as "time field" or "mail header". Never a file's modification time."""
    page: int | None = None
    """A page or a slide, from 1."""
    part: str | None = None
    """A place inside the file: a sheet, a chapter, an attachment."""
    thread: str | None = None
    """A conversation. Records are neighbours only within one."""
    model_written: bool = False
    extracted: bool = False
    """The text was drawn out of a format (a PDF, a JSON row), so its lines are not the file's lines."""
    ocr: bool = False
    """The text was recognised in a picture, so it may be misread."""

    def identity(self) -> bytes:
        """What notes and partly erased files are known by. A field that is added must not change it while unset."""
        return repr(self).replace(", ocr=False)", ")").encode()


@dataclass(frozen=True, slots=True)
class Document:
    """A text of any length: a whole note, a page, a row, a mail, a turn of a chat."""

    text: str
    label: Label
    line: int | None = None
    """The line of the file on which it starts, where the file has lines."""


@dataclass(frozen=True, slots=True)
class Unread:
    """A file, or a part of one such as "page 3", that could not be read."""

    cause: str
    part: str | None = None

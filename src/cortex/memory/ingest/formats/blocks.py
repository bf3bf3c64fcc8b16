"""The one structure that documents are read into, whatever their format, and the text that the tape keeps of it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cortex.memory.ingest.formats import tables

_PAGE_NUMBER = re.compile(
    r"(?i)\b(?:page|pg?\.|seite|p[aá]gina|sid[ae]|strona|стр\.|страница):? *\d+\b(?: *(?:/|[^\W\d]{1,3}) *\d+\b)?"
)

TICKED, UNTICKED = "☒", "☐"


class Heading(NamedTuple):
    text: str
    level: int = 1


class Paragraph(NamedTuple):
    text: str


class Item(NamedTuple):
    """An entry of a list."""

    text: str
    marker: str = "-"
    depth: int = 0


class Field(NamedTuple):
    """A named value: a form's entry, a comment, a page's footer."""

    name: str
    text: str


class Table(NamedTuple):
    rows: list[list[str]]
    header_rows: int | None = None
    """None leaves it to the cells to show."""
    caption: str = ""


Block = Heading | Paragraph | Item | Field | Table


def text_of(blocks: Iterable[Block]) -> str:
    """Paragraphs apart, headings and lists as in Markdown, and each row of a table with its columns' names."""
    return "\n\n".join(paragraph for block in blocks for paragraph in paragraphs_of(block))


def paragraphs_of(block: Block) -> Iterator[str]:
    if isinstance(block, Table):
        yield from paragraphs_of(Heading(block.caption, 6))  # so that a row far below is still shown with it
        yield from tables.paragraphs(block.rows, block.header_rows)
    elif block.text.strip():
        match block:
            case Heading(text, level):
                yield f"{'#' * min(level, 6)} {flat(text)}"
            case Item(text, marker, depth):
                yield f"{'  ' * depth}{marker} {text.strip()}"
            case Field(name, text):
                yield f"{name.removesuffix(':')}: {flat(text)}"
            case Paragraph(text):
                yield text.strip("\n").rstrip()


def comment(text: str, author: str | None = None, subject: str = "") -> Field:
    subject = flat(subject)
    on = f" on “{subject if len(subject) <= 80 else subject[:80].rpartition(' ')[0] + '…'}”" * bool(subject)
    return Field(f"Comment{f' by {author}' if author else ''}{on}", text)


def without_page_number(text: str) -> str:
    """Only the word for a page tells its number from an invoice's or a flat's."""
    return _PAGE_NUMBER.sub("", text).strip(" -–—|·,") if _PAGE_NUMBER.search(text) else text


def struck(text: str) -> str:
    """In Markdown's marks, by which the answering path leaves it out."""
    return "\n".join(
        line.replace(words, f"~~{words}~~") if (words := line.strip()) else line for line in text.split("\n")
    )


def flat(text: str) -> str:
    return " ".join(text.split())

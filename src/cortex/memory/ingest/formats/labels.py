"""Finds the title, author and date of a whole document, in its opening lines, its name and its metadata."""

import re
from typing import NamedTuple

from cortex.memory.ingest.formats.dates import Dates, certain, date_in_name
from cortex.memory.tape import Label

OPENING = 2000
"""How many characters count as the top of a document."""

_BYLINE_LINES = 12
_BYLINE = re.compile(r"(?:#\+|[*_:> -]*)(date|author)[*_]*:[*_ \t]*(\S.{0,120})", re.IGNORECASE)
_ROW = re.compile(r"; [^;:]{1,200}: ")  # of a table, which dates only itself
_HEADING = re.compile(r"^(?:(```|~~~)[\s\S]*?(?:^\1|\Z)|#{1,6}[ \t]+(\S[^\r\n]*))", re.MULTILINE)
# What programs write when the author has not filled the field in.
_PLACEHOLDER = re.compile(
    r"\(?(untitled|unknown|anonymous|unspecified|none|title|author|user|admin(istrator)?|owner|python-\w+|openpyxl"
    r"|(word |new )?document|(powerpoint )?presentation|slide|microsoft office user)( document)?[ -]?\d*\)?"
    r"|microsoft \w+ - .*|.*\.(docx?|pdf|dvi|tex|indd|pptx?|xlsx?|rtf|odt|html?|qxd)",
    re.IGNORECASE,
)


class Metadata(NamedTuple):
    """What a file says about itself, outside its text."""

    title: str | None = None
    author: str | None = None
    time: object = None


def label_for(name: str, text: str, metadata: Metadata) -> Label:
    """The label of an extracted document.

    Metadata dates it only as a last resort, since a file made from a template inherits the template's.
    """
    opening = text[:OPENING]
    label = with_byline(Label(title=_sensible(metadata.title) or first_heading(opening), extracted=True), name, opening)
    if label.time is None and (time := certain(metadata.time)):
        label = label._replace(time=time, time_origin="document metadata")
    return label._replace(author=label.author or _sensible(metadata.author))


def with_byline(label: Label, name: str, opening: str) -> Label:
    """Fill in what a label lacks from "Author:" and "Date:" lines at the top, and then from the file's name."""
    for number, line in enumerate(opening.split("\n", _BYLINE_LINES)[:_BYLINE_LINES], 1):
        if ":" not in line or not (byline := _BYLINE.match(line)) or _ROW.search(line):
            continue
        value = byline[2].strip("*_ \t\r")
        if byline[1].lower() == "author":
            label = label._replace(author=label.author or value or None)
        elif label.time is None and (time := Dates(name).read(value, None if label.extracted else number)):
            label = label._replace(time=time, time_origin="date line")
    return dated_by_name(label, name)


def dated_by_name(label: Label, name: str) -> Label:
    if label.time is None and re.search(r"\d{4}", name) and (time := date_in_name(name)):
        return label._replace(time=time, time_origin="file name")
    return label


def first_heading(markdown: str) -> str | None:
    headings = (match[2] for match in _HEADING.finditer(markdown) if match[2])
    return one_line(re.sub(r" #+\s*$", "", next(headings, "")))


def one_line(text: str | None) -> str | None:
    """Fit for a label, which is repeated on every passage of its document."""
    return " ".join(text[:300].split()) or None if text else None


def _sensible(value: str | None) -> str | None:
    value = one_line(value)
    return None if value is None or _PLACEHOLDER.fullmatch(value) else value

"""JSON that is one piece of writing: a Jupyter notebook with its outputs, or a note of Google Keep."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cortex.memory.ingest.formats.blocks import Block, Field, Item, Paragraph, text_of
from cortex.memory.ingest.formats.dates import certain
from cortex.memory.ingest.formats.fields import spell
from cortex.memory.ingest.formats.labels import Metadata, label_for, one_line
from cortex.memory.tape import Document, Label

Json = Mapping[str, Any]

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_REDRAWN = re.compile(r"(?m)^.*\r(?=.)")  # a progress bar's earlier states
_PLACEHOLDER = re.compile(r"\[?<[^<>]*>]?")  # such as <Figure size 640x480 with 1 Axes>


def document(name: str, record: Json) -> Document | None:
    if "nbformat" in record and "cells" in record:
        text = text_of(Paragraph(part) for cell in record["cells"] for part in _cell(cell))
        return Document(text, label_for(name, text, Metadata()))
    if "userEditedTimestampUsec" in record:
        time = certain(str(record["userEditedTimestampUsec"])[:-6])
        label = Label(title=one_line(record.get("title")), time=time, time_origin=time and "time field", extracted=True)
        return Document(text_of(_kept(record)), label)
    return None


def _cell(cell: Json) -> Iterator[str]:
    source = "".join(cell.get("source", "")).strip()
    yield f"```\n{source}\n```" if source and cell.get("cell_type") == "code" else source
    for output in (each for each in cell.get("outputs") or () if isinstance(each, dict)):
        shown = output.get("data") or {}
        if "<table" in (markup := "".join(shown.get("text/html", ""))):
            from cortex.memory.ingest.formats import html

            yield html.text_of(html.parse(markup))
        elif "ename" in output:
            yield f"Error: {output['ename']}: {output.get('evalue', '')}"
        elif text := "".join(shown.get("text/markdown") or shown.get("text/plain") or output.get("text") or "").strip():
            yield "" if _PLACEHOLDER.fullmatch(text) else "Output:\n" + _REDRAWN.sub("", _COLOUR.sub("", text))


def _kept(note: Json) -> Iterator[Block]:
    yield Paragraph(f"# {title}" if (title := one_line(note.get("title"))) else "")
    yield Paragraph(note.get("textContent") or "")
    for entry in note.get("listContent") or ():
        yield Item(entry.get("text") or "", "- [x]" if entry.get("isChecked") else "- [ ]")
    yield Field("Labels", spell([label.get("name") for label in note.get("labels") or ()]))
    yield Field("Links", spell([[link.get("title"), link.get("url")] for link in note.get("annotations") or ()]))
    yield Field("Shared with", spell([person.get("email") for person in note.get("sharees") or ()]))

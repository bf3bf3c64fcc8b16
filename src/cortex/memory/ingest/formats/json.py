"""JSON and JSONL: one document a record. Chat exports and notebooks are told by their shape."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from cortex.memory.ingest.formats import chats, notes, plain, slack
from cortex.memory.ingest.formats.fields import Fields, columns_of, flatten, sentence, spell
from cortex.memory.ingest.formats.rows import Rows
from cortex.memory.ingest.formats.source import TOO_DEEP, TRASHED, Found, Source, guarded, unwrapped
from cortex.memory.lock import LOCK
from cortex.memory.tape import Unread

Values = Iterator[tuple[int, Any]]
"""Each value with its line. Where the JSON is broken, the value is an Unread."""

# Numbers stay as they are spelt: 1.10 is not 1.1 in a quote.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda name: None, strict=False)
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_COMMENTS_ON_TOP = re.compile(r"(?:\s*(?://|#)[^\n]*\n)+")
_ONE_A_LINE = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_SPREAD = re.compile(r"\s*(?:\[\s*\{|\{[ \t]*[\r\n]\s*\")")


def read(source: Source) -> Found:
    text = _without_preamble(source.opening())
    by_line = _ONE_A_LINE.match(text) or (source.suffix in ("jsonl", "ndjson") and not _SPREAD.match(text))
    if not by_line and _is_commented(text):
        yield from plain.read(source)
        return
    if not by_line and len(source.data) > LOCK.formats.piece_bytes:
        text = _without_preamble(unwrapped(source.text))
        if by_line := bool(_ONE_A_LINE.match(text)):  # Its first line filled the opening.
            text = _without_preamble(source.opening())

    def values() -> Values:
        return _by_line(source.lines_after(text)) if by_line else _in_sequence(text)

    if source.suffix == "json" and '"ts"' in text and all(slack.is_message(value) for _, value in values()):
        yield from slack.messages(source, values())
        return
    rows = Rows(source.name, lambda: _all_fields(values()))
    is_row = bool(by_line or re.match(r"\s*\[", text))
    for line, value in values():
        if isinstance(value, Unread):
            yield value
        elif is_row and isinstance(value, dict) and (fields := _plain_fields(value)):
            yield rows.document(fields, line)
        else:
            yield from guarded(_documents(source, rows, value, line, is_row), "a record", f"line {line}")


def _without_preamble(text: str) -> str:
    comments = _COMMENTS_ON_TOP.match(text)
    return "\n" * comments[0].count("\n") + text[comments.end() :] if comments else text


def _plain_fields(record: dict[str, Any]) -> Fields | None:
    """A short cut for the commonest record, which has only strings and numbers, none empty, and is no chat message."""
    try:
        fields = dict(zip(map(str.strip, record), map(str.strip, record.values()), strict=True))
    except TypeError:
        return None
    return fields if all(fields.values()) and "content" not in fields and "nbformat" not in fields else None


def _by_line(lines: Iterable[str]) -> Values:
    for number, line in enumerate(lines, 1):
        if line := line.strip(" \t\r\n\ufeff\x1a\x1e").removesuffix(","):
            try:
                yield number, _DECODER.decode(line)
            except (json.JSONDecodeError, RecursionError) as error:
                yield number, Unread(_cause(error), f"line {number}")


def _in_sequence(text: str) -> Values:
    """The members of a top-level array, or else the top-level values, one at a time: exports run to gigabytes."""
    at, counted, line, in_array = 0, 0, 1, False
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        if text[at] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (json.JSONDecodeError, RecursionError) as error:
            yield line, Unread(_cause(error), f"from line {line} on")
            return
        yield line, value
    if in_array:
        yield line, Unread("is cut short: its list is never closed", f"after line {line}")


def _cause(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return TOO_DEEP
    place = f"line {error.lineno}, column {error.colno}" if error.lineno > 1 else f"column {error.colno}"
    return f"is not valid JSON ({error.msg.removesuffix(' at')} at {place})"


def _is_commented(text: str) -> bool:
    """Whether this is a configuration file with comments, which is source code."""
    return re.search(r'^[ \t]*(?://|/\*)|[",\]}\w][ \t]+// [^"\n]*$', text[:4000], re.MULTILINE) is not None


def _documents(source: Source, rows: Rows, value: Any, line: int | None, is_row: bool) -> Found:
    if not isinstance(value, dict):
        if _is_table(value):
            for member in value:
                yield from _documents(source, rows, member, line, is_row=True)
        else:
            yield rows.document({}, line, whole=spell(value))
    elif value.get("isTrashed") is True:  # a note of Google Keep
        yield Unread(TRASHED)
    elif (turns := chats.turns(value, line)) is not None:
        yield from turns
    elif note := notes.document(source.name, value):
        yield note
    elif is_row or columns_of(tuple(value)).has("text"):
        yield rows.document(_fields(value), line)
    else:
        # A whole file in one object, such as {"exported": ..., "notes": [...]}: its lists are the records.
        rest = {key: member for key, member in value.items() if not _is_table(member)}
        paragraphs = (sentence(flatten({key: member}).items()) for key, member in rest.items())
        yield rows.document(flatten(rest), line, whole="\n\n".join(filter(None, paragraphs)))
        for table in filter(_is_table, value.values()):
            yield from _documents(source, rows, table, None, is_row=True)


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(member, dict) for member in value)


def _fields(record: dict[str, Any]) -> Fields:
    """A record's fields. A chat message keeps its text under "content", at times inside "message"."""
    message = record["message"] if isinstance(record.get("message"), dict) else record
    if "role" in message and "content" in message and "text" not in record:
        rest = {key: member for key, member in message.items() if key != "content"}
        return flatten(rest if message is record else record | {"message": rest}) | {
            "text": chats.said(message["content"])
        }
    return flatten(record) | {key: "" for key in ("text", "Text") if key in record and not spell(record[key])}


def _all_fields(values: Values) -> Iterator[Fields]:
    """The plain fields of every record, for settling the order of day and month."""
    for _, value in values:
        lists = filter(_is_table, value.values()) if isinstance(value, dict) else [value] * _is_table(value)
        for record in chain([value] * isinstance(value, dict), *lists):
            yield {key.strip(): member for key, member in record.items() if isinstance(member, str)}

"""Finds the structure of a record's text: its sentences, rows and lines, and the headings that each stands under.

Markdown, reStructuredText, manual pages, code and settings files are read alike, by their headings and indentation.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cortex.memory.lock import LOCK
from cortex.memory.text.dates import is_only_a_day
from cortex.memory.text.sentences import sentence_spans

_TUNED = LOCK.excerpts
_LINE = re.compile(r"^([ \t]*)(\S(?:.*\S)?)", re.MULTILINE)
_HEADING = re.compile(r"(#{1,6}) ")
_RULE = re.compile(r"([-=~^*+#])\1{2,}$|\|?(?: *:?-+:? *\|)+[-: ]*$")
_SECTION = re.compile(r"\[{1,2}[\w.\"' -]+]{1,2}$")  # of a TOML or INI file
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s")
_FIELD = re.compile(r"[^\W\d][^:.]{0,40}::?\**(?:\s|$)|\*\*[^:]{1,40}:")
_PIECE = re.compile(rf"\S.{{0,{2 * _TUNED.characters}}}(?<=\S)(?!\S)|\S{{1,{_TUNED.characters}}}", re.DOTALL)
_UNDERLINES = "=-~^*+#"  # in the order that their levels usually have
_LOWEST_LEVEL = len(_UNDERLINES)
_PARAGRAPH, _BLOCK, _SENTENCE = 100, 1000, 10_000


class Kind(Enum):
    HEADING = "a heading"
    SENTENCE = "a sentence of prose"
    ITEM = "a sentence of a list's item"
    ROW = "a row of a Markdown table"
    LINE = "a line of code, or a field"
    MARKUP = "a rule, a fence or a table's header"


class Unit(NamedTuple):
    """The least text that is quoted."""

    start: int
    end: int
    kind: Kind
    indent: int
    boundary: int
    """The kind of break before it: a heading's level, or more for a paragraph, a line and a sentence."""

    @property
    def opens_line(self) -> bool:
        return self.boundary < _SENTENCE


class _Line(NamedTuple):
    start: int
    end: int
    text: str
    indent: int
    opens_paragraph: bool


@lru_cache(maxsize=256)
def units_of(text: str, is_code: bool) -> tuple[Unit, ...]:
    lines, units = list(_lines(text)), list[Unit]()
    kinds = list(_kinds(lines, is_code))
    opening = [number for number in range(len(lines)) if not _continues(lines, kinds, number)]
    for first, after in pairwise([*opening, len(lines)]):
        line, (kind, level), end = lines[first], kinds[first], lines[after - 1].end
        boundary = level or (_PARAGRAPH if line.opens_paragraph else _BLOCK) + min(line.indent, _PARAGRAPH)
        spans = [(0, end - line.start)]
        if kind in (Kind.SENTENCE, Kind.ITEM) or end - line.start > _TUNED.characters:
            spans = _sentences(text[line.start : end])
        for number, (start, stop) in enumerate(spans):
            units.append(
                Unit(line.start + start, line.start + stop, kind, line.indent, _SENTENCE if number else boundary)
            )
    return tuple(units)


def _sentences(block: str) -> list[tuple[int, int]]:
    """The number of a clause or an item is no sentence of its own. One with no end is cut between words."""
    spans = sentence_spans(re.sub(r"[\r\n]", " ", block))
    if len(spans) > 1 and not any(map(str.isalpha, block[slice(*spans[0])])):
        spans[:2] = [(spans[0][0], spans[1][1])]
    cut = (piece.span() for start, end in spans for piece in _PIECE.finditer(block, start, end))
    return list(cut) if any(end - start > 2 * _TUNED.characters for start, end in spans) else spans


def _lines(text: str) -> Iterator[_Line]:
    previous = None
    for line in _LINE.finditer(text):
        opens = previous is None or text.count("\n", previous, line.start()) > 1
        yield _Line(*line.span(2), line[2], len(line[1].expandtabs(4)), opens)
        previous = line.end()


def _kinds(lines: Sequence[_Line], is_code: bool) -> Iterator[tuple[Kind, int]]:
    """Each line's kind, with its level if it is a heading."""
    is_fenced = False
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        below = following.text if following and not following.opens_paragraph else ""
        if is_code:
            yield (Kind.HEADING, 2) if not line.indent and _SECTION.match(line.text) else (Kind.LINE, 0)
        elif line.text.startswith("```"):
            is_fenced ^= line.text.count("```") % 2 == 1
            yield Kind.MARKUP if line.text.count("```") == 1 else Kind.LINE, 0
        elif is_fenced:
            yield Kind.LINE, 0
        elif hashes := _HEADING.match(line.text):
            yield (Kind.HEADING, len(hashes[1])) if line.indent < 4 else (Kind.LINE, 0)
        elif _RULE.match(line.text):
            yield Kind.MARKUP, 0
        elif line.opens_paragraph and not _RULE.match(below) and is_only_a_day(line.text):
            yield Kind.HEADING, _LOWEST_LEVEL
        elif line.text.startswith("|"):
            yield Kind.MARKUP if _RULE.match(below) else Kind.ROW, 0
        elif (
            _RULE.match(below) and below[0] in _UNDERLINES and 2 * len(below) > len(line.text) and ":" not in line.text
        ):
            yield Kind.HEADING, _UNDERLINES.index(below[0]) + 1
        else:
            yield Kind.ITEM if _ITEM.match(line.text) else Kind.SENTENCE, 0


def _continues(lines: Sequence[_Line], kinds: Sequence[tuple[Kind, int]], number: int) -> bool:
    """Is this line only the wrapped rest of the one above it?"""
    line, above = lines[number], lines[number - 1]
    if line.opens_paragraph or kinds[number][0] is not Kind.SENTENCE:
        return False
    if kinds[number - 1][0] not in (Kind.SENTENCE, Kind.ITEM) or (_FIELD.match(line.text) and _FIELD.match(above.text)):
        return False
    if line.text[0].isdigit() and above.text[0].isdigit():  # a log or a chat, with a time on each line
        return False
    if above.indent + len(above.text) >= _TUNED.wrapped_line:
        return line.indent >= above.indent or not line.indent
    return line.text[0].islower() and (line.indent == above.indent or kinds[number - 1][0] is Kind.ITEM)


def split(units: Sequence[Unit], sizes: Sequence[int], first: int = 0, after: int | None = None) -> list[range]:
    """Runs of units that each fit in an excerpt. What is too long is cut at its strongest breaks first."""
    after = len(units) if after is None else after
    if after - first < 2 or sum(sizes[first:after]) <= _TUNED.characters:
        return [range(first, after)]
    strongest = min(unit.boundary for unit in units[first + 1 : after])
    cuts = [number for number in range(first + 1, after) if units[number].boundary == strongest]
    runs: list[range] = []
    held = None  # the size of the last run, if more may join it
    for start, stop in pairwise([first, *cuts, after]):
        size, room = sum(sizes[start:stop]), _TUNED.fragment_characters if strongest < _PARAGRAPH else _TUNED.characters
        if held is not None and held < room and held + size <= _TUNED.characters:
            runs[-1], held = range(runs[-1].start, stop), held + size
        else:
            runs += split(units, sizes, start, stop)
            held = size if size <= _TUNED.characters else None
    return runs


def ancestors(unit: Unit, earlier: Iterable[tuple[Unit, str]]) -> Iterator[int]:
    """Which of the units before one, given nearest first with their texts, it stands under.

    Those are its table's header, the line that leads into its list, lines that are indented less, and headings.
    """
    level = unit.boundary if unit.kind is Kind.HEADING else _PARAGRAPH
    indent, run = unit.indent * (unit.kind is not Kind.HEADING), unit.kind
    for number, (above, text) in enumerate(earlier):
        if above.kind is Kind.HEADING:
            if above.boundary < level:
                yield number
                if (level := above.boundary) == 1:
                    return
            indent, run = 0, above.kind
        elif run is Kind.ROW and above.kind is Kind.MARKUP and not _RULE.match(text):
            yield number
            run = above.kind
        elif run is Kind.ITEM and above.kind is not Kind.ITEM and above.indent <= indent:
            if text.rstrip("*_").endswith(":"):
                yield number
            run = above.kind
        elif above.opens_line and above.indent < indent and above.kind is not Kind.MARKUP and text[0] not in ")]}":
            yield number
            indent = above.indent

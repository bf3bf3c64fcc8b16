"""Cuts passages into excerpts: short stretches that a model can read alone, each under its file's name and headings."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from cortex.memory.ingest import Passage, Span
from cortex.memory.ingest.structure import Kind, Unit, ancestors, split, units_of
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus, same_document
from cortex.memory.text.analyzer import phrase, terms
from cortex.memory.text.markup import STRUCK_OUT, as_fields, plain_text
from cortex.memory.text.whitespace import collapse_whitespace

_TUNED = LOCK.excerpts
_CODE = re.compile(r"\.(?!(?:md|mdx|markdown|mdown|qmd|rmd|txt|text|rst|rest|org|adoc|\d+)$)[a-z\d]{1,6}$", re.I)
_DECLARING = "async|class|const|def|enum|export|fn|func|function|interface|let|pub|public|static|struct|type|var"
_FORWARDED = re.compile(r"(?i)fwd?:")
_QUOTED_MAIL = re.compile(
    r"^(?:On .{5,200}\s+wrote:\s*\n)?(?:>.*\n?)+|^(?:-+ ?Original [Mm]essage|From: .*\nSent: )[\s\S]*", re.M
)


class Line(NamedTuple):
    """A sentence, a row or a line of an excerpt."""

    span: Span
    unit: Unit
    text: str
    """As a model is shown it: without markup, and with its columns' names if it is a row."""

    @property
    def is_row(self) -> bool:
        fields = self.text.split("; ")
        return self.unit.kind is Kind.ROW or (len(fields) > 1 and all(": " in field for field in fields))


@dataclass(frozen=True, eq=False)
class Excerpt:
    passage: Passage
    """The one in which it begins."""
    lines: tuple[Line, ...]
    headings: tuple[Line, ...]
    """What it stands under, from the outermost in."""
    about: tuple[str, ...] = ()
    """Names from the question that its document has elsewhere."""
    mentions: tuple[Span, ...] = ()
    """The sentences that have those names."""

    @cached_property
    def text(self) -> str:
        """Code and lists keep their indentation, which says whose setting or step a line is."""
        margin = min((line.unit.indent for line in self.lines), default=0)

        def lead(unit: Unit) -> str:
            return "\n" + " " * (unit.indent - margin) * (unit.kind is not Kind.SENTENCE) if unit.opens_line else " "

        return "".join(lead(line.unit) + line.text for line in self.lines).strip()

    @cached_property
    def document(self) -> str:
        """Its file, and the title where that says more."""
        label, source = self.passage.label, self.passage.source
        shown = " ".join([source, *(line.text for line in (*self.headings[:1], *self.lines[:3]))]).casefold()
        titles = [plain_text(name) for name in (label.title, label.part) if name]
        # A row or a mail with a title of its own is the document, and the file only holds it.
        names = (
            titles if label.title and label.id else [source, *(name for name in titles if name.casefold() not in shown)]
        )
        names += [f"about {' and '.join(self.about)}"] * bool(self.about)
        return collapse_whitespace(" › ".join(names))

    @cached_property
    def section(self) -> str:
        return " › ".join(
            line.text[: _TUNED.heading_characters].rstrip(":")
            for line in self.headings
            if line.unit.kind is not Kind.MARKUP
        )

    @cached_property
    def in_context(self) -> str:
        author = self.passage.label.author
        byline = f"{author}: " if author and author not in self.text else ""
        return f"{' › '.join(filter(None, (self.document, self.section)))}\n{byline}{self.text}"

    @cached_property
    def own_terms(self) -> list[str]:
        """A name in camelCase is also found by its parts."""
        text = replace(self, about=()).in_context if self.about else self.in_context
        parts = re.findall(r"[A-Z][a-z]+", " ".join(re.findall(r"\b\w+[a-z][A-Z]\w+", text)))
        return terms(" ".join([text, self.passage.source, *parts]))

    @cached_property
    def terms(self) -> list[str]:
        return [*self.own_terms, *terms(" ".join(self.about))]

    def names(self, other: "Excerpt") -> bool:
        """Does it have the name of the other's file, or in its title the other's? One word would be found by chance."""
        name, title = terms(PurePosixPath(other.passage.source).stem), terms(other.passage.label.title or "")
        if len(title) > 1 and phrase(title) in phrase(terms(self.passage.label.title or "")):
            return True
        return len(name) > 1 and phrase(name) in self._record_terms

    @cached_property
    def _record_terms(self) -> str:
        return phrase(terms(f"{PurePosixPath(self.passage.source).stem} {self.passage.record.text}"))

    def defines(self, identifier: str) -> bool:
        """Does a line open with it, after any keywords, as a definition or a manual's entry does?"""
        opening = re.compile(rf"(?:(?:{_DECLARING}|-\w,) )*{re.escape(identifier)}(?: ?[:=(\[{{,]|$| struct| extends)")
        return any(line.unit.opens_line and opening.match(line.text) for line in self.lines)

    def heading_of(self, line: Line) -> Line | None:
        """The last heading before a line, among the excerpt's own lines."""
        earlier = takewhile(lambda other: other is not line, self.lines)
        return [None, *(other for other in earlier if other.unit.kind is Kind.HEADING)][-1]

    def parent_of(self, line: Line) -> Line | None:
        """The header, key or heading without which a row, an item or a line of code means little."""
        if line.unit.kind is Kind.SENTENCE and not line.unit.indent:
            return None
        earlier = [*self.headings, *takewhile(lambda other: other is not line, self.lines)][::-1]
        found = next(ancestors(line.unit, ((other.unit, other.span.text) for other in earlier)), None)
        return None if found is None else earlier[found]


class Excerpts:
    """The excerpts of one question's passages. Each is made once, so identity is equality."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._cut: dict[tuple[int, int], tuple[list[Line], list[range]]] = {}
        self._made: dict[tuple[int, int, int], Excerpt] = {}

    def of(self, passage: Passage) -> list[Excerpt]:
        """Those that have any part of a passage. The history that a mail quotes is in none."""
        lines, runs = self._runs(passage)
        inside = [
            run for run in runs if lines[run[0]].span.start < passage.end and lines[run[-1]].span.end > passage.start
        ]
        return [excerpt for run in inside if (excerpt := self._excerpt(passage, lines, run)).lines]

    def _excerpt(self, passage: Passage, lines: list[Line], run: range) -> Excerpt:
        key = passage.record.entry, passage.placement.version, run.start
        if key not in self._made:
            own = [line for line in lines[run.start : run.stop] if line.text]
            says_something = any(line.unit.kind is not Kind.HEADING for line in own) or len(lines) == len(run)
            headings = self._headings(passage, lines, run.start) if says_something else ()
            header = [
                line for line in lines[run.start : run.stop] if line.unit.kind is Kind.MARKUP and "|" in line.span.text
            ]
            self._made[key] = Excerpt(
                lines[run.start].span.passage, tuple(own) * says_something, (*headings, *header[:1])
            )
        return self._made[key]

    def _headings(self, passage: Passage, lines: list[Line], number: int) -> list[Line]:
        met: list[Line] = []

        def earlier() -> Iterator[tuple[Unit, str]]:
            for part in self._back_from(passage, lines[:number]):
                for line in reversed(part):
                    met.append(line)
                    yield line.unit, line.span.text

        return [met[place] for place in ancestors(lines[number].unit, earlier())][::-1]

    def _back_from(self, passage: Passage, lines: list[Line]) -> Iterator[list[Line]]:
        """These lines, and then those of each earlier record of the same text."""
        yield lines
        if passage.placement.position:
            before = takewhile(lambda other: same_document(other, passage), self._corpus.beside(passage, -1))
            firsts = (other for other in before if not other.ordinal and other.record is not passage.record)
            yield from (self._runs(first)[0] for first in islice(firsts, _TUNED.records_back))

    def _runs(self, passage: Passage) -> tuple[list[Line], list[range]]:
        key = passage.record.entry, passage.placement.version
        if key not in self._cut:
            lines = list(self._lines(passage))
            units, sizes = [line.unit for line in lines], [len(line.text) + 1 for line in lines]
            self._cut[key] = lines, split(units, sizes) if lines else []
        return self._cut[key]

    def _lines(self, passage: Passage) -> Iterator[Line]:
        label, text = passage.label, passage.record.text
        siblings = [
            replace(other, placement=passage.placement, version=passage.version)
            if other.placement != passage.placement
            else other
            for other in self._corpus.passages(passage.record.entry)
        ]
        starts, header = [other.start for other in siblings], ""
        is_code = not label.extracted and bool(_CODE.search(passage.source)) and passage.source != label.title
        if not is_code:
            text = STRUCK_OUT.sub(lambda struck: " " * len(struck[0]), text)
        if label.thread and not _FORWARDED.match(label.title or ""):  # what is forwarded is nowhere else
            text = _QUOTED_MAIL.sub(lambda quoted: "\n" * len(quoted[0]), text)
        for unit in units_of(text, is_code):
            words = text[unit.start : unit.end]
            if unit.kind is Kind.MARKUP:
                header, shown = words if any(map(str.isalnum, words)) else header, ""
            elif unit.kind is Kind.ROW:
                shown = as_fields(header, words)
            else:
                shown = collapse_whitespace(words) if unit.kind is Kind.LINE else plain_text(words)
            yield Line(Span(siblings[bisect_right(starts, unit.start) - 1], unit.start, unit.end), unit, shown)

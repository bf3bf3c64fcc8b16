"""Finds one party's part of a document that repeats itself: its invoice in a batch, or its heading.

The words around the name, such as `Bill to: Acme`, make a frame. Wherever the frame recurs, another part begins.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice, takewhile

from cortex.memory.answer.evidence.names import Name
from cortex.memory.answer.evidence.sources import look_alike
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, same_document

_TUNED = LOCK.parties
# Up to three words on each side, within the name's own sentence, field or cell.
_BEFORE = re.compile(r"(?:^|(?<=[.;] )|(?=\|[^|]*$))(?:\S+ +){0,3}\S*$|(?<= )(?:\S+ +){3}\S*$")
_AFTER = re.compile(r"[^\s:|.]*(?: +[^\s:|.]*){0,3}[:|.]?")
_ANY_NAME = r"(?P<name>(?:[^\W_a-z])[^\n;|()]{0,60}?)"


def sections(corpus: Corpus, name: Name, mention: Passage, matches: Sequence[Passage]) -> list[Passage] | None:
    """The document's passages, clipped to the parts that are about a name. None if all of it is."""
    nearby = document_around(corpus, mention, _TUNED.nearby_passages)
    sample = "\n".join(each.text for each in (*nearby, *matches) if same_document(each, mention))
    for frame in _frames(name, mention):
        if not all(name.is_whole_in(match["name"]) for match in frame.finditer(sample)):
            return _clipped(document_around(corpus, mention, _TUNED.document_passages), name, frame)
    return None


def document_around(corpus: Corpus, passage: Passage, reach: int) -> list[Passage]:
    """A passage, with up to `reach` more of its document on each side."""
    before, after = (
        list(takewhile(lambda each: same_document(each, passage), islice(corpus.beside(passage, step), reach)))
        for step in (-1, 1)
    )
    return [*reversed(before), passage, *after]


def _frames(name: Name, mention: Passage) -> Iterator[re.Pattern[str]]:
    text = mention.text
    for place in islice(re.finditer(name.pattern, text), 3):
        line_before = text[: place.start()].rpartition("\n")[2]
        line_after = text[place.end() :].partition("\n")[0].rstrip()
        found_before, found_after = _BEFORE.search(line_before[-200:]), _AFTER.match(line_after)
        before, after = found_before[0] if found_before else "", found_after[0] if found_after else ""
        opens, closes = before == line_before, after == line_after
        is_field = bool(re.search("[#|:]", before + after)) or (opens and closes and bool(before))
        is_title = before.strip() == "#" and not after and name.is_in(mention.label.title or "")
        if line_before.startswith("|"):  # a table is narrowed by its rows, and many may have the name
            continue
        if (is_field or len((before + " " + after).split()) >= 4) and not is_title:
            ending = _loosely(after) + r"[ \t\r]*$" * closes
            yield re.compile(f"{'^' * opens}{_loosely(before)}{_ANY_NAME}(?={ending})", re.MULTILINE)


def _loosely(words: str) -> str:
    """A pattern for these words in which the numbers, and the names of others, may differ."""
    parts = re.split(r"(\d[\d.,]*\d|\d|(?<= )[A-Z]\w*+(?!:)| +)", words)
    return "".join(
        re.escape(part) if n % 2 == 0 else r"\s+" if part[0] == " " else r"\S+" for n, part in enumerate(parts)
    )


def _clipped(document: list[Passage], name: Name, frame: re.Pattern[str]) -> list[Passage] | None:
    # A page need not end its last line, so each record's last passage is given a line end that is later clipped off.
    texts = [each.text + "\n" * (each.end == len(each.record.text)) for each in document]
    text, starts = "".join(texts), list(accumulate(map(len, texts), initial=0))
    fillers: dict[int, list[str]] = {}  # by the start of the line that holds them
    for match in frame.finditer(text):
        fillers.setdefault(text.rfind("\n", 0, match.start("name")) + 1, []).append(match["name"])
    own = [line for line, names in fillers.items() if any(map(name.is_whole_in, names))]
    own = own or [line for line, names in fillers.items() if any(map(name.is_in, names))]
    if len(own) in (0, len(fillers)):
        return None

    pages = [start for each, start in zip(document, starts, strict=False) if each.label.page and not each.ordinal]
    bounds = [*_openings(text, list(fillers), pages), len(text)]
    parts = [(bounds[n], bounds[n + 1]) for n, line in enumerate(fillers) if line in own]
    for line in re.finditer(rf"^.*{name.pattern}.*(?:\n.*\S.*)*+", text, re.MULTILINE):  # and wherever else it comes up
        apart = not any(line.start() <= start < line.end() for start in fillers)
        if apart and name.is_whole_in(line[0]) and not any(start <= line.start() < end for start, end in parts):
            parts.append(line.span())
    clipped = (
        replace(each, start=each.start + max(low - start, 0), end=min(each.end, each.start + high - start))
        for low, high in parts
        for each, start, end in zip(document, starts, starts[1:], strict=False)
        if start < high and low < end
    )
    return [each for each in clipped if each.text.strip()]


def _openings(text: str, lines: list[int], pages: list[int]) -> list[int]:
    """Where each part begins: at the top of its page, or as many lines above its name as the first two parts share."""
    tops = [pages[bisect_right(pages, line) - 1] for line in lines] if pages else []
    if len(set(tops)) == len(lines):
        return tops
    filled = list(re.finditer(r"^.*\S.*", text, re.MULTILINE))
    places = [bisect_right(filled, line, key=re.Match.start) - 1 for line in lines]
    shapes = [re.sub(r"\d+", "0", each[0]) for each in filled[: places[1]]]
    above = reversed(shapes[: places[0]]), reversed(shapes[places[0] + 1 :])
    lead = len(list(takewhile(bool, map(look_alike, *above))))
    return [filled[max(place - lead, before + 1)].start() for before, place in zip([-1, *places], places, strict=False)]

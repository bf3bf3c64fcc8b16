"""Printed lines: which of them only wrap, and which hyphens belong to their words.

liteparse's own text joins every line of a block, as on a receipt, and drops every hyphen that ends one.
"""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from liteparse.types import TextItem

from cortex.memory.ingest.formats.pdf.page import Box

SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]]?$")
_FIELD = re.compile(r"[A-Z][\w ]{1,20}: ")
_FORMULA = re.compile(r"\$([^$\t]{1,300})\$")
_LEADER = re.compile(r"(?: ?\.){6,}")
_UNSPACED = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")  # Chinese and Japanese break lines anywhere.
_NOT_LETTERS = re.compile(r"[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_WORD_GAP, _CELL_GAP = 0.12, 1.5  # in lines' heights


class Line(NamedTuple):
    cells: list[str]
    """Its words, cut at wide gaps."""
    box: Box
    size: float

    @property
    def text(self) -> str:
        return " ".join(self.cells)

    @property
    def width(self) -> float:
        return self.box.right - self.box.left


def lines_of(items: Iterable[TextItem]) -> list[Line]:
    rows: list[list[TextItem]] = []
    for item in items:
        if rows and any(is_beside(item, other) for other in rows[-1][-3:]):
            rows[-1].append(item)
        else:
            rows.append([item])
    return [line for row in rows if (line := _line(row)).cells]


def wraps(above: Line, below: Line, column: float, is_prose: bool) -> bool:
    """Whether a line ended only for want of room. Outside prose, as on a receipt, a few words never did."""
    text, next_text = above.text, below.text
    if text[-1] in "-\xad" and text[-2:-1].isalpha() and len(above.cells) == 1:
        return True
    ends_sentence = bool(SENTENCE_END.search(text[-2:]))
    if next_text[0].islower() and not ends_sentence and above.width > 0.7 * column and len(above.cells) == 1:
        return True
    if (above.cells[1:] and any(map(str.isalpha, above.cells[0][3:]))) or below.cells[1:] or "..." in text:
        return False
    next_word = below.width * (len(next_text.partition(" ")[0][:20]) + 1) / len(next_text)
    is_full = above.width + next_word >= (0.92 if ends_sentence else 0.75) * column
    return is_full and (is_prose or text.count(" ") > 6) and not (_FIELD.match(text) and _FIELD.match(next_text))


def joined(texts: Sequence[str], words: Container[str] = ()) -> str:
    """Wrapped lines as one. `words` are those that the document has whole, in lower case."""
    return "".join([*(_ending(above, below, words) for above, below in pairwise(texts)), *texts[-1:]]).replace(
        "\xad", ""
    )


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+(?:-\w+)*", text.lower()))


def _ending(above: str, below: str, words: Container[str]) -> str:
    if not (broken := re.search(r"(\w+)[-\xad]$", above[-40:])):
        return above if _UNSPACED.match(above[-1] + below[0]) else above + " "
    before, after = broken[1], re.split(r"\W", below, maxsplit=1)[0]
    if not (before[-1].isalpha() and (after[:1].islower() or (before.isupper() and after.isupper()))):
        return above  # "non-European", "10-year"
    before, after = before.lower(), after.lower()
    if before + after in words or f"{before}-{after}" in words:
        return above[:-1] if before + after in words else above
    is_compound = before + after not in english() and all(
        len(half) > 2 and half in english() for half in (before, after)
    )
    return above if is_compound else above[:-1]


@cache
def english() -> Container[str]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


def is_beside(one: TextItem, other: TextItem) -> bool:
    shared = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    return shared > 0.45 * min(one.height, other.height)


def _line(items: list[TextItem]) -> Line:
    size = max(items, key=lambda item: len(item.text)).height
    items = sorted(items, key=lambda item: item.x, reverse=_is_right_to_left(items))
    left, right = min(item.x for item in items), max(item.x + item.width for item in items)
    box = Box(left, min(item.y for item in items), right, max(item.y + item.height for item in items))
    text = _LEADER.sub(" ...", _NOT_LETTERS.sub("", "".join(_pieces(items, size)).replace("\uf0b7", "•")))
    text = _FORMULA.sub(_without_tex, text) if "$" in text else text
    return Line([cell for piece in text.split("\t") if (cell := " ".join(piece.split()))], box, size)


def _without_tex(formula: re.Match[str]) -> str:
    """liteparse writes a formula in TeX, between dollar signs that would read as money."""
    if not re.search(r"\\[a-z]|[_^]\{", formula[1]):
        return formula[0]
    return re.sub(r"([_^])\{([-\w.]+)}", r"\1\2", formula[1].replace("\\times", " ×"))


def _pieces(items: list[TextItem], size: float) -> Iterator[str]:
    yield items[0].text
    for before, item in pairwise(items):
        gap = max(item.x - before.x - before.width, before.x - item.x - item.width)
        is_raised = item.height < 0.85 * before.height and item.y + item.height < before.y + 0.8 * before.height
        if gap > _CELL_GAP * size:
            yield "\t"
        elif gap > _WORD_GAP * size:
            yield " "
        elif is_raised and item.text[:1].isdigit():  # or 10⁶ would read as 106
            yield "^"
        yield item.text


def _is_right_to_left(items: list[TextItem]) -> bool:
    if all(item.text.isascii() for item in items):
        return False
    classes = [unicodedata.bidirectional(character) for item in items for character in item.text]
    return classes.count("R") + classes.count("AL") > classes.count("L")

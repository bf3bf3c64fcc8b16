"""Sets recognised words as a PDF of whole lines, which is then laid out like any other.

Given the words one by one, each only as tall as its ink, liteparse takes the spaces between them for columns.
"""

from collections.abc import Sequence
from statistics import median

from liteparse.types import ParsedPage, TextItem

_WORD_GAP = 1.6  # in words' heights. A wider one is between columns
_SAME_SIZE = 0.6, 1.55  # a line without capitals or descenders looks smaller, and one with both larger
_INK = 0.75  # of the type size, in a usual word
# The font has no glyphs, and each code is its character.
_FONT = (
    b"<</Type/Font/Subtype/Type0/BaseFont/Recognised/Encoding/Identity-H/ToUnicode 5 0 R/DescendantFonts[<</Type/Font"
    b"/Subtype/CIDFontType2/BaseFont/Recognised/DW 500"
    b"/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
    b"/FontDescriptor<</Type/FontDescriptor/FontName/Recognised/Flags 4/Ascent 800/Descent -200>>>>]>>"
)


def typeset(page: ParsedPage) -> bytes:
    usual = median(word.height for word in page.text_items)
    for word in page.text_items:  # a table's rules are read as bars
        word.text = word.text.strip("| ")
    lines = _lines([word for word in page.text_items if word.text], usual)
    pages = {ord(character) >> 8 for line in lines for word in line for character in word.text} | {0}
    ranges = b"".join(b"<%02X00><%02XFF><%02X00>" % (high, high, high) for high in pages if high < 256)
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %f %f]/Contents 4 0 R/Resources<</Font<</F %s>>>>>>"
        % (page.width, page.height, _FONT),
        _stream(b"".join(_drawn(line, usual, page.height) for line in lines)),
        _stream(
            b"1 begincodespacerange<0000><FFFF>endcodespacerange %d beginbfrange%sendbfrange"
            % (ranges.count(b"FF><"), ranges)
        ),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n"


def _lines(words: Sequence[TextItem], usual: float) -> list[list[TextItem]]:
    """Each word follows the nearest on its left, so a line may curve as it does in a photograph."""
    lines: list[list[TextItem]] = []
    for word in sorted(words, key=lambda word: word.x):
        near = (line for line in lines if word.x - line[-1].x - line[-1].width < _WORD_GAP * max(usual, word.height))
        best = max(near, key=lambda line: _overlap(line[-1], word), default=None)
        if best and _overlap(best[-1], word) > 0.5:
            best.append(word)
        else:
            lines.append([word])
    return sorted(lines, key=lambda line: line[0].y)


def _overlap(one: TextItem, other: TextItem) -> float:
    return (min(one.y + one.height, other.y + other.height) - max(one.y, other.y)) / max(
        min(one.height, other.height), 1
    )


def _drawn(line: list[TextItem], usual: float, page_height: float) -> bytes:
    text = " ".join(word.text for word in line).encode("utf-16-be")
    height = median(word.height for word in line)
    size = (usual if _SAME_SIZE[0] < height / usual < _SAME_SIZE[1] else height) / _INK
    baseline = median(word.y + word.height / 2 for word in line) + size * _INK / 2
    stretch = 100 * (line[-1].x + line[-1].width - line[0].x) / (size * len(text) / 4)
    return b"BT/F %f Tf %f Tz %f %f Td<%s>Tj ET\n" % (
        size,
        stretch,
        line[0].x,
        page_height - baseline,
        text.hex().encode(),
    )


def _stream(content: bytes) -> bytes:
    return b"<</Length %d>>\nstream\n%s\nendstream" % (len(content), content)

"""Cuts text into paragraphs, the units that are salted and disclosed, and groups them into records.

The cuts are stored with each record, so these rules can change without touching an existing tape.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

PARAGRAPH_BYTES = 1024  # a certificate discloses whole paragraphs
RECORD_BYTES = 16_384  # reading any of a record decompresses all of it
RECORD_PARAGRAPHS = 255  # with the label, at most 8 hashes from a piece to its record's root

_PARAGRAPH = re.compile(
    rb"""(?!\Z) .*+
         (?: \n (?![ \t]*+(?:[-*+]\ |\d++[.)]\ |\#++\ |\||\xe2\x80\xa2  # it ends before an item, a heading or a row,
                            |[ \t\r]*+\n))                            # at a blank line,
                (?<![.!?]\n) (?<![.!?]\r\n)                           # after a line that ends a sentence,
                (?![A-Z][\w ]{0,30}+:\ )                              # and before "Code: 4711"
                .*+ )*+
         (?: \n (?:[ \t\r]*+\n)*+ )?
    """,
    re.VERBOSE,
)
# Where to cut a long paragraph, best first. A pattern that opens with a literal is searched for many times faster.
_FALLBACKS = [
    re.compile(b"(?s).{256,}" + ending + b"(?=.)")
    for ending in (
        rb"\.(?<=[^\sA-Z]{2}\.)[\"')]?\s(?![a-z])",  # a full stop that ends no initial or title
        "。".encode(),
        rb"\n",
        rb" (?!\d)",
        rb"(?![\w.,\x80-\xbf])",  # outside any word
        rb"(?![\x80-\xbf])",  # between two characters
    )
]


def cut(text: bytes) -> list[list[bytes]]:
    """Each record's paragraphs. Joined, they are the UTF-8 text exactly."""
    found = _PARAGRAPH.findall(text)
    if len(text) <= PARAGRAPH_BYTES and len(found) <= RECORD_PARAGRAPHS:
        return [found] if found else []
    if max(lengths := list(map(len, found))) > PARAGRAPH_BYTES:
        whole, found, done = found, [], 0
        for place in [place for place, length in enumerate(lengths) if length > PARAGRAPH_BYTES]:
            found += whole[done:place]
            found += _parts(whole[place])
            done = place + 1
        found += whole[done:]
        lengths = list(map(len, found))
    if len(text) <= RECORD_BYTES and len(found) <= RECORD_PARAGRAPHS:
        return [found]
    records, first, starts = [], 0, list(accumulate(lengths, initial=0))
    while first < len(found):
        last = min(bisect_right(starts, starts[first] + RECORD_BYTES) - 1, first + RECORD_PARAGRAPHS)
        records.append(found[first:last])
        first = last
    return records


def _parts(paragraph: bytes) -> Iterator[bytes]:
    start = 0
    while len(paragraph) - start > PARAGRAPH_BYTES:
        # The patterns look one byte ahead, so they must be shown one more than they may take.
        window = paragraph[start : start + PARAGRAPH_BYTES + 1]
        matches = (pattern.match(window) for pattern in _FALLBACKS)
        yield (part := next(match[0] for match in matches if match))
        start += len(part)
    yield paragraph[start:]

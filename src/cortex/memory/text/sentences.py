"""Finds the sentences of a text, with exact offsets."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sentencex import get_sentence_boundaries

# Ends that sentencex does not see in its English mode: CJK stops, headings, rules and table rows.
_CERTAIN_END = re.compile(
    r"[。！？]+[」』”）]?|\n[ \t\r]*\n"
    r"|^#{1,6} .*\n|^[-=~^*]{3,}[ \t\r]*\n|^\|.*\|[ \t\r]*\n"
    r"|\n(?=#{1,6} |\|.*\|[ \t\r]*$)|[a-z]{3}\.\r?\n(?=[A-Z][\w ]{0,30}: )",
    re.MULTILINE,
)
# "Rent: 900" above "Deposit: 1,800" are two statements, though no full stop parts them.
_FIELD_LINES = re.compile(r"^[A-Z*][^\n:.]{0,40}:\** [^\n]*\n(?=[A-Z*][^\n:.]{0,40}:\** )", re.MULTILINE)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Each sentence's start and end, without the white space around it."""
    ends = {match.end() for pattern in (_CERTAIN_END, _FIELD_LINES) for match in pattern.finditer(text)}
    blocks = pairwise(sorted({0, len(text), *ends}))
    return [span for start, end in blocks for span in _sentences_of(text[start:end], start)]


def _sentences_of(block: str, offset: int) -> Iterator[tuple[int, int]]:
    for boundary in get_sentence_boundaries("en", block):
        start, end = boundary["start_index"], boundary["end_index"]
        sentence = block[start:end]
        if sentence.strip():
            yield offset + end - len(sentence.lstrip()), offset + start + len(sentence.rstrip())

"""Finds a writer's own sentences: no heading, code or signature, and no mail that is only passed on.

Every dated character goes through here, so it is one pattern, several times quicker than the reader's splitter.
"""

import re
from collections.abc import Iterator

from cortex.memory.tape import Record
from cortex.memory.text import names

_ABBREVIATIONS = r"""(?<![ .][A-Za-z]\.) (?<!\b(?:Dr|Mr|Ms|St|No|Jr|Co|vs)\.)
    (?<!\b(?:Mrs|Inc|Ltd|Jan|Feb|Aug|Sep|Oct|Nov|Dec)\.)"""
_END = re.compile(
    rf"""[.!?。！？\n](?:
        (?<=[.!?]){_ABBREVIATIONS}["'”’)]*(?=\s+[^\sa-z])
      | (?<=[。！？])[」』”）]?
      | (?<=\n)(?=[ \t\r]*\n|\||[A-Z*][^\n:.]{{0,40}}:\**[ ])  # a blank line, a table's row, or "Rent: 900"
    )""",
    re.VERBOSE,
)
_RELAYED = re.compile(
    r"^(?:-+ ?(?:Original|Forwarded) [Mm]essage|Begin forwarded message|From: .*\n(?:Sent|Date): |-- \r?$)", re.M
)
_NOT_OWN = re.compile(
    r"""^(?: (?:>|\#{1,6}[ ]|From:[ ]).* | On[ ].{5,200}wrote:\r?$ | (?:Hi|Hello|Hey|Dear)[ ][\w ]{1,30},\r?$
           | [-=~]{3,}\r?$ | ```[\s\S]*?(?:^```|\Z)
           | [ \t]*(?:[-*+•]|\d\d?[.)])[ ]+(?:\[[ x]\][ ])?  # a list item's mark
    )""",
    re.MULTILINE | re.VERBOSE,
)
_CAPTION = re.compile(r"\[image: [^]\n]{0,400}\]")


def voice_of(record: Record) -> str:
    """Who "I" is."""
    if record.label.author:
        return record.label.author.partition(" <")[0].strip('"')
    return names.find_speaker(record.text) if record.label.extracted else ""


def own_sentences(record: Record, start: int, end: int, voice: str | None = None) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. A list item is one too."""
    speaker = f"{voice_of(record) if voice is None else voice}: "
    start += len(speaker) * (not start and record.text.startswith(speaker))
    text = record.text[start:end]
    if "\n" in text and (relayed := _RELAYED.search(text)):
        text = text[: relayed.start()]
    if "\n" in text or not text[:1].isalpha():
        text = _NOT_OWN.sub(_blank, text)
    text = _CAPTION.sub(_blank, text)
    first = 0
    for last in (*(match.end() for match in _END.finditer(text)), len(text)):
        if sentence := text[first:last].strip():
            at = start + text.index(sentence, first)
            yield at, at + len(sentence)
        first = last


def _blank(match: re.Match[str]) -> str:
    """Blank lines of the same length keep the offsets, and end a sentence."""
    return "\n" * len(match[0])

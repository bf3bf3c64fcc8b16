"""Rewrites marked-up text as the plain words that a reader of the rendered page would see."""

import re

from cortex.memory.text.whitespace import collapse_whitespace

_REWRITES = [
    (re.compile(r"~~[^~\n]+~~|\*\*|`+|\A#{1,6} |</?(?:details|summary|br|a)\b[^<>]{0,200}>"), ""),
    (re.compile(r"[‐\u00ad]\s*\n\s*"), ""),  # a word that a typesetter broke
    (re.compile(r"\[\[(?:[^][|]{1,200}\|)?([^][]{1,200})]]"), r"\1"),
    (re.compile(r"!\[([^][]{0,300})]\([^()\s]{1,1000}\)"), r"\1"),
    (re.compile(r"\[([^][]{1,300})]\([^()\s]{1,1000}\)"), r"\1"),
    (re.compile(r"\A[-*+] \[ ] "), "- Not done yet: "),
    (re.compile(r"\A[-*+] \[[xX]] "), "- Done: "),
    (re.compile(r"(?<=\w):: "), ": "),
]


def plain_text(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return collapse_whitespace(text)


def as_fields(header: str, row: str) -> str:
    """A row of a Markdown table as "City: Oslo; Cap: $260"."""
    names, cells = ([plain_text(cell) for cell in line.strip("|").split("|")] for line in (header, row))
    names += [""] * len(cells)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell)

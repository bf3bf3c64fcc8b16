"""Rewrites marked-up text as the plain words that a reader of the rendered page would see."""

import re
from collections.abc import Callable
from itertools import pairwise

from cortex.memory.text.whitespace import collapse_whitespace

STRUCK_OUT = re.compile(r"~~[^~\n]+~~")
_BOX = re.compile(r"([☐☒☑]) *([^☐☒☑;]*[^☐☒☑;\s])?")
_CODE = re.compile(r"(`+)([^`]{1,1000})\1")
# While the rewrites run, the marks in code are held as noncharacters, which no text has.
_MASKS = str.maketrans("*[]<~:", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5")
_UNMASKS = {mask: mark for mark, mask in _MASKS.items()}
_REWRITES: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(STRUCK_OUT.pattern + r"|\A#{1,6} |</?(?:details|summary|br|a)\b[^<>]{0,200}>"), ""),
    (re.compile(r"(?<![\w/])\*\*(?=[^\s/])|(?<=[^\s/])\*\*(?![\w/])"), ""),  # not a power, or a pattern of paths
    (re.compile(r"[‐\u00ad]\s*\n\s*"), ""),  # a word that a typesetter broke
    # Obsidian's links, highlights, callouts, anchors and inline properties
    (
        re.compile(r"!?\[\[(?:[^][|]{1,200}\||[^][|#]{1,200}/)?([^][]{1,200})]]"),
        lambda link: link[1].replace("#", " › "),
    ),
    (re.compile(r"(?<![\w=])==(?=[^\s=])([^=\n]{1,300})(?<=\S)==(?![\w=])"), r"\1"),
    (re.compile(r"\A(?:> *)+\[!(\w+)][-+]? *"), r"\1: "),
    (re.compile(r" \^[a-z\d]{6}$"), ""),
    (re.compile(r"\[([\w -]{1,40}):: ([^][]{1,200})]"), r"(\1: \2)"),
    (re.compile(r"!?\[([^][]{0,300})]\([^()\s]{1,1000}\)"), r"\1"),
    (re.compile(r"\A[-*+] \[ ] "), "- Not done yet: "),
    (re.compile(r"\A[-*+] \[[xX]] "), "- Done: "),
    (re.compile(r"(?<=\w):: "), ": "),
]


def plain_text(text: str) -> str:
    """Code between backticks is kept as it is."""
    text = _CODE.sub(lambda code: code[2].translate(_MASKS), text).replace("`", "")
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return collapse_whitespace(_with_boxes_spelt(text).translate(_UNMASKS))


def _with_boxes_spelt(text: str) -> str:
    """A question with its options reads as those that are ticked. Any other box says whether it is."""
    boxes = list(_BOX.finditer(text))
    asked = text[: boxes[0].start()].rstrip(":; ") if boxes else ""
    if asked and boxes[1:] and _are_options(boxes) and (ticked := [box[2] for box in boxes if box[1] != "☐"]):
        return f"{asked}: {', '.join(ticked)}{text[boxes[-1].end() :]}"

    def spelt(box: re.Match[str]) -> str:
        state = "not ticked" if box[1] == "☐" else "ticked"
        return f"{box[2]} ({state})" if box[2] else state

    return _BOX.sub(spelt, text)


def _are_options(boxes: list[re.Match[str]]) -> bool:
    """Each has words, and nothing else stands between them."""
    between = (one.string[one.end() : other.start()] for one, other in pairwise(boxes))
    return all(box[2] and ":" not in box[2] for box in boxes) and not any(text.strip("; ") for text in between)


def as_fields(header: str, row: str) -> str:
    """A row of a Markdown table as "City: Oslo; Cap: $260"."""
    lines = (re.split(r"(?<!\\)\|", line.strip("|")) for line in (header, row))
    names, cells = ([plain_text(cell.replace("\\|", "|")) for cell in line] for line in lines)
    names += [""] * len(cells)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell)


def row_name(fields: str) -> str:
    """The value of a row's first field, which says whose row it is."""
    return fields.partition("; ")[0].partition(": ")[2]

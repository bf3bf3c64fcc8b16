"""Finds what a text points to: the names in it, what it is about, and the files it links to. No model takes part."""

import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from cortex.memory.text import analyzer

_CAPITALS = "".join(filter(str.isupper, map(chr, [*range(0x530), *range(0x1E00, 0x1F00)])))  # Latin, Greek, Cyrillic
_CAPITALISED = rf"[{_CAPITALS}](?:\.(?= ?[{_CAPITALS}])|\w*+(?:[-'’](?!s\b)\w++)*+)"
_PARTICLES = "of|the|de|del|della|der|di|da|du|la|le|van|von|al|bin|&"
# A name may be wrapped over a line's end, but not over a blank line.
_NAME = re.compile(
    rf"(?<!\w){_CAPITALISED}(?:(?:(?<=\.)|(?: |\r?\n)(?:(?:{_PARTICLES}) ){{0,2}}){_CAPITALISED}){{0,7}}"
)
_COMPOUND = re.compile(rf"[{_CAPITALS}](?<!\w.)\w++(?:\s[{_CAPITALS}]\w++){{1,3}}+")
# "Night and Day (1946) ..." or "Night and Day is a ...".
_DEFINED = re.compile(rf"""["“]? ?([{_CAPITALS}\d][^\s(]*+(?: [^\s(]++){{0,9}}?)(?: ?\(| (?:is|was) (?:an?|the) )""")
# "Ada: hello", but not the row "Name: Ada; Role: engineer".
_SPEAKER = re.compile(rf"({_NAME.pattern}): (?![^;\n]*; [\w .]+: )")
_IDENTIFIER = re.compile(r"(?<![^\W_])[^\W_]++(?:(?:[_./]|::|-(?=\d))[^\W_]++)+")
_LINK = re.compile(
    r"""\]\(<?([^()\s<>:#]{1,200})[#)\s>]            # [text](file.md), but no URL
      | \[\[([^][|#\n]{1,200})[]|#]                  # [[Page]]
      | :doc:`(?:[^`<]{0,200}<)?([^`<>]{1,200})>?`   # :doc:`text <file>`
      | <([^`<>\s:#]{1,200})>`_                      # `text <file.rst>`_
    """,
    re.VERBOSE,
)
_CLAUSE_END = re.compile(r"[;()\"“”]|(?<=[a-z]{3})\.\s")


def find_names(text: str) -> list[str]:
    """Runs of capitalised words, except lone words that only open a sentence."""
    return [name[0] for name in _NAME.finditer(text) if not _only_opens_sentence(name)]


def compound_names(text: str) -> list[str]:
    """Two to four capitalised words in a row, less an opening "The". Several times quicker than `find_names`."""
    return [name for each in _COMPOUND.findall(text) if " " in (name := " ".join(each.split()).removeprefix("The "))]


def find_identifiers(text: str) -> list[str]:
    """Names from code and numbered things, which the index holds as separate words: max_size, os.path, INV-2041."""
    return _IDENTIFIER.findall(text)


def opening_name(text: str) -> str:
    """The name that a text begins with, which is what it is about if it has no title."""
    if defined := _DEFINED.match(text):
        return defined[1]
    name = _NAME.search(text, 0, 120)
    return name[0] if name and name.start() < 5 else ""


def find_speaker(text: str) -> str:
    """Who speaks in a line of a transcript."""
    return turn[1] if (turn := _SPEAKER.match(text)) else ""


def links(text: str) -> set[str]:
    """The title keys of the files that Markdown, wiki and reST links point to."""
    return {file_key(unquote("".join(groups))) for groups in _LINK.findall(text)} - {""}


def file_key(path: str) -> str:
    return analyzer.title_key(PurePosixPath(path).stem)


def titles(text: str) -> set[str]:
    """The key of every stretch that could be a title: a few words that begin and end with a capital or a digit."""
    keys: set[str] = set()
    for clause in _CLAUSE_END.split(text):
        tokens = re.findall(r"[^\W_]+", clause)
        stems = analyzer.terms(" ".join(tokens))
        if len(stems) == len(tokens):  # not so in scripts without spaces, which have no capitals either
            keys.update(analyzer.runs(stems, [n for n, token in enumerate(tokens) if not token[0].islower()]))
    return keys


def _only_opens_sentence(name: re.Match[str]) -> bool:
    before = name.string[max(name.start() - 6, 0) : name.start()].rstrip(" \"'“(*#-")
    return name[0].isalpha() and name[0].istitle() and (not before or before[-1] in ".!?\n")

"""The text that `--containing` looks for: as it was typed, or as its words with other punctuation between them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from cortex.verify import UNSPACED

_TO_ASCII = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).build()
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LETTER = rf"[^\W_{UNSPACED}]"
_WORD = re.compile(f"{_LETTER}+|[{UNSPACED}]")  # in a script without spaces, each character


def folded(text: str) -> str:
    """The same whatever its case, its spacing and the way its accents are encoded. Stored fingerprints depend on it."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold().split())


def simplified(text: str) -> str:
    """Folded, and without accents, typographic punctuation and invisible characters."""
    return folded(text) if text.isascii() else _NOT_ASCII.sub(lambda each: _in_ascii(each[0]), folded(text))


def words_of(text: str) -> str:
    return " ".join(_WORD.findall(simplified(text)))


class Needle:
    """Search also finds other endings of a word. This does not, or erasing Harris would erase Harry."""

    def __init__(self, text: str) -> None:
        self.text = simplified(text)
        words, pattern = list(_WORD.finditer(self.text)), re.escape(self.text)
        self._longest = max((word[0] for word in words), key=len, default="")
        if words[1:]:
            # What stands before the first word or after the last must be there, or "C++ 20" would be any "c" and "20".
            loose = f"(?<!{_LETTER})" * _is_spaced(self.text[0]) + re.escape(self.text[: words[0].end()])
            for before, word in pairwise(words):
                loose += rf"(?:[^\w\0]|_){'+' if _is_spaced(before[0]) and _is_spaced(word[0]) else '*'}{word[0]}"
            pattern += f"|{loose}{re.escape(self.text[words[-1].end() :])}" + f"(?!{_LETTER})" * _is_spaced(
                self.text[-1]
            )
        self._pattern = re.compile(pattern)

    def is_in(self, text: str) -> bool:
        if text.isascii() and self._longest not in text.lower():  # ten times quicker than folding
            return False
        return self._longest in (text := simplified(text)) and self._pattern.search(text) is not None

    def spans(self, simplified_text: str) -> Iterator[tuple[int, int]]:
        return (found.span() for found in self._pattern.finditer(simplified_text))


def _is_spaced(word: str) -> bool:
    return re.match(_LETTER, word) is not None


@cache
def _in_ascii(character: str) -> str:
    """By search's own table."""
    if unicodedata.category(character) in ("Cf", "Cs") or "\u0300" <= character <= "\u036f":
        return ""
    return "".join(_TO_ASCII.analyze(character))

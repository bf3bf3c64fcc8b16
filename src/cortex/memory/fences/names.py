"""The names in a claim, which its evidence must have too. A model lets one name pass for another."""

import re
import unicodedata
from collections.abc import Callable

from cortex.memory.text.words import GRAMMAR, WORD, stem

_MONTHS = "January February March April May June July August September October November December".split()
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_ISO_MONTH = re.compile(r"\b\d{4}-(0[1-9]|1[0-2])\b")
_TITLES = frozenset("mr mrs ms dr prof sir inc ltd llc".split())
_NAME = re.compile(r"(?<![^\W_])[^\W\d_a-z][^\W\d_]*(?:[-.'’]?[ ]?(?<![a-z]{3}\. )[^\W\d_a-z][^\W\d_]*)*")
_NICKNAME = re.compile(r"""(?<=[a-z]) ["“`]{1,2} ?([A-Z]\w+) ?["”`']{1,2} (?=[A-Z])""")  # Kenneth "Babyface" Edmonds
_DOTTED = re.compile(r"\b[A-Z](?:\.[A-Z])+\b\.?")  # U.S.
# A nationality follows from a place by general knowledge, so it is left to the oracle. Adrian and Susan are names.
_PEOPLE = re.compile(r"(?:ican|pean|ssian|alian|adian|erman|[^an]ish|anish|ese|rench|utch)s?$")
_COUNTRIES = [{"us", "usa", "america", "american"}, {"uk", "britain", "british"}]


def name_runs(text: str) -> list[list[str]]:
    """The words of each run of capitalised words."""
    text = _NICKNAME.sub(r" \1 ", text)
    undotted = _DOTTED.sub(lambda letters: letters[0].replace(".", ""), unicodedata.normalize("NFC", text))
    runs = (WORD.findall(run[0]) for run in _NAME.finditer(undotted))
    kept = ([word for word in run if _is_name(word)] for run in runs)
    return [run for run in kept if run]


def _initials(name: list[str]) -> list[str]:
    """Those of its first words or of its last, as in "United States Navy" and "the Dutch East India Company"."""
    letters = "".join(word[0] for word in name[:8]).lower()
    return [
        part
        for cut in range(2, len(letters) + 1)
        for part in (letters[:cut], letters[-cut:])
        if part not in GRAMMAR - {"us"}
    ]


def _is_name(word: str) -> bool:
    grammar = word.lower() in GRAMMAR and word not in ("US", "May")
    return word[0].isupper() and len(word) > 1 and not grammar and word.lower() not in _TITLES


class Spellings:
    """All the ways in which a text can be said to have a name's word."""

    def __init__(self, text: str) -> None:
        self.names = runs = name_runs(text)
        words = WORD.findall(unicodedata.normalize("NFC", text))
        words += [_MONTHS[int(month) - 1] for month in _ISO_MONTH.findall(text)]
        words += [full for full in _MONTHS + _WEEKDAYS if {full[:3], full[:4]}.intersection(words)]
        words += [word for run in runs for word in run]
        self._capitalised = {word.lower() for word in words if word[0].isupper()}
        self._acronyms = {word.lower() for word in words if word.isupper()}
        initials = {each for run in runs for each in _initials(run)}
        same = (country for country in _COUNTRIES if country & (self._capitalised | initials))
        self._stems = set(map(stem, words))
        self._short = initials.union(*same)

    def has(self, name: list[str]) -> bool:
        """Some part is enough, as people are called by one of their names."""
        return any(map(self.has_word, name)) or not self._acronyms.isdisjoint(_initials(name))

    def has_namesake(self, name: list[str]) -> bool:
        """Ann Lee is not Tom Lee, though she may be plain Lee or Anna Lee."""
        sharing = [run for run in self.names if set(map(stem, run)) & set(map(stem, name))]
        lacking = [word for word in name if not self.has_word(word)]
        ours = {*map(stem, name), *_initials(name)}
        others = ([word for word in run if stem(word) not in ours] for run in sharing)
        rivals = (
            rest and not any(a.startswith(b) or b.startswith(a) for a in rest for b in lacking) for rest in others
        )
        return bool(lacking and sharing) and all(rivals)

    def has_word(self, word: str) -> bool:
        return (
            stem(word) in self._stems
            or ((word.isupper() or len(word) > 4) and word.lower() in self._short)
            or self._has_kin(word.lower())
        )

    def _has_kin(self, word: str) -> bool:
        """As Mexican is to Mexico."""
        pairs = ((word, other) for other in self._capitalised if other[:4] == word[:4] and len(word) > 4)
        return any(_PEOPLE.search(each) for pair in pairs for each in pair)


def missing_name(claim: str, evidence: str, is_common: Callable[[str], bool]) -> str | None:
    """The first of a claim's names that the evidence lacks, or has only as part of somebody else's.

    `is_common` tells a word that has a capital only because it opens the claim.
    """
    spellings = Spellings(evidence)
    for name in name_runs(claim):
        if claim.lstrip('"“ ').startswith(name[0]) and is_common(name[0]):
            name = name[1:]
        if name and not _PEOPLE.search(name[-1]) and (not spellings.has(name) or spellings.has_namesake(name)):
            return " ".join(name)
    return None


def as_named_in(evidence: str, claim: str) -> str:
    """The claim with "Ada Lovelace" cut to "Lovelace" if that is all that the evidence calls her."""
    spellings = Spellings(evidence)
    for name in name_runs(claim):
        if len(name) == 2 and [name[1]] in spellings.names and not spellings.has_word(name[0]):
            claim = claim.replace(" ".join(name), name[1])
    return claim

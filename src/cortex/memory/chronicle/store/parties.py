"""Tells whose paper a statement stands in, so that two tenants' rents are not taken for one rent that changed.

A party is some terms. Where a text names none, as meeting notes do not, its statements may be about anybody's.
"""

import calendar
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from pathlib import PurePosixPath
from typing import NamedTuple

from cortex.memory.tape import Record
from cortex.memory.text import analyzer, names

_PAPERS = frozenset(
    analyzer.terms(
        """lease tenancy tenant rental agreement contract amendment addendum renewal invoice quote order policy account
        client customer supplier vendor employee patient project property profile"""
    )
)
# A heading with one of these says when or why something was written, and not whom it is about.
_OCCASIONS = frozenset(
    analyzer.terms(
        """meeting call note minutes review update sync standup kickoff retro plan planning status report summary log
        journal diary memo agenda decision action discussion news change daily weekly monthly week day draft overview"""
    )
)
_NOBODY = _PAPERS.union(
    analyzer.terms("new old final signed revised residential commercial ltd inc llc plc gmbh co mr mrs ms dr re fwd"),
    analyzer.terms(" ".join([*calendar.month_name, *calendar.month_abbr, *calendar.day_name])),
)
_ROLES = "tenant|lessee|client|customer|supplier|vendor|employee|patient|borrower|buyer|property"
_CUES = f"{_ROLES}|lease|tenancy|agreement|contract".split("|")
_NAME = r"[A-Z][\w&'’-]*+(?:[ ][A-Z][\w&'’-]*+){0,4}+"
_INTRODUCED = re.compile(
    rf"""\b(?i:{_ROLES})(?:\**:\**|[ ]is|,)?[ ]+({_NAME})
      | \b({_NAME})\.?,?[ ]\((?:the[ ])?["“]?(?i:{_ROLES})\b
      | (?:^|\b[Tt]his[ ]|\n)[#* ]*+(?:\w+[ ])?(?i:lease|tenancy|agreement|contract)\b[^.\n]{{0,60}}?
        [ ](?:of|for|with|between[ ][^\n]{{1,80}}?[ ]and)[ ]({_NAME})""",
    re.VERBOSE,
)
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]++(?!\d)")
_OPENING = 600  # characters in which a paper introduces its parties
_SHORT = 2  # words in a heading that may be only a name


class Party(NamedTuple):
    terms: str = ""
    is_guess: bool = False
    """It is only a short heading, which may be a name ("Alder") or a topic ("Hiring")."""

    def may_be(self, other: "Party") -> bool:
        """ "Alder" may be "Alder Bakery", and nobody in particular may be either."""
        return self.is_within(other) or other.is_within(self)

    def is_within(self, other: "Party") -> bool:
        return set(self.terms.split()) <= set(other.terms.split())


def party_at(record: Record, source: str, position: int, subject: str) -> Party:
    """Whose `subject` it is at this position: by the text's title and opening, or else by its heading or its file."""
    label, text, own = record.label, record.text, subject.split()
    title, is_row = label.title or "", label.extracted and not label.page
    is_message = bool(label.thread or (is_row and label.author))
    line = text.rfind("\n#", 0, position) + 1
    headings = [title, text[line : text.find("\n", line)] if line else ""]
    if not (title or is_row):
        headings.append(PurePosixPath(source).stem.title())
    # Notes and messages may well open with somebody's contract, and go on to other things.
    is_paper = not is_message and _OCCASIONS.isdisjoint(analyzer.terms(title))
    opening = _introduced(text[:_OPENING]) if is_paper else frozenset()
    for named in (opening | _named_by(title), _named_by(headings[1]), *map(_named_by_paper, headings[2:])):
        if terms := named.difference(own):
            return Party(" ".join(sorted(terms)))
    for heading in headings:
        # A message's subject is a topic, unless it is such as "Alder rent".
        if (bare := _bare(heading)) - set(own) and not (is_message and bare.isdisjoint(own)):
            return Party(" ".join(sorted(bare.difference(own))), is_guess=True)
    return Party()


def are_one(parties: Iterable[Party]) -> bool:
    return all(one.may_be(other) for one, other in combinations(set(parties), 2))


@lru_cache(maxsize=256)
def _named_by(heading: str) -> frozenset[str]:
    """ "Rent at Alder" names Alder. "Call with Dana" and "Parts Are Late" name nobody."""
    if (named := _named_by_paper(heading)) or not _OCCASIONS.isdisjoint(analyzer.terms(heading)):
        return named
    return _somebody(" ".join(name for name in names.find_names(heading) if not heading.lstrip("# ").startswith(name)))


def _named_by_paper(heading: str) -> frozenset[str]:
    """ "Alder Lease" and "Lease of Alder" name Alder."""
    if _PAPERS.isdisjoint(analyzer.terms(heading)):
        return frozenset()
    return _somebody(" ".join(word for word in _WORD.findall(heading) if word[0].isupper()))


@lru_cache(maxsize=256)
def _bare(heading: str) -> frozenset[str]:
    spelt = _WORD.findall(heading)
    is_bare = len(spelt) <= _SHORT and _OCCASIONS.isdisjoint(analyzer.terms(heading))
    return _somebody(" ".join(word for word in spelt if len(word) > 2) if is_bare else "")


@lru_cache(maxsize=16)
def _introduced(opening: str) -> frozenset[str]:
    if not any(map(opening.lower().__contains__, _CUES)):  # far quicker than the pattern
        return frozenset()
    return _somebody(" ".join("".join(found) for found in _INTRODUCED.findall(opening)))


def _somebody(spelt: str) -> frozenset[str]:
    terms = set(analyzer.terms(spelt)) - _NOBODY - _OCCASIONS
    return frozenset(term for term in terms if not analyzer.are_function_words([term]))

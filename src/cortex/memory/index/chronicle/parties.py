"""Tells whose paper a statement stands in, so that two tenants' rents are not taken for one rent that changed.

A party is some terms. Where a text names none, as meeting notes do not, its statements may be about anybody's.
"""

import calendar
import re
from functools import lru_cache
from pathlib import PurePosixPath

from cortex.memory.index import names, words
from cortex.memory.tape import Record

_PAPERS = frozenset(
    words.terms(
        """lease tenancy tenant rental agreement contract amendment addendum renewal invoice quote order policy account
        client customer supplier vendor employee patient project property profile"""
    )
)
# A heading with one of these says when or why something was written, and not whom it is about.
_OCCASIONS = frozenset(
    words.terms(
        """meeting call note minutes review update sync standup kickoff retro plan planning status report summary log
        journal diary memo agenda decision action discussion news change daily weekly monthly week day draft overview"""
    )
)
_NOBODY = _PAPERS.union(
    words.terms("new old final signed revised residential commercial ltd inc llc plc gmbh co mr mrs ms dr re fwd"),
    words.terms(" ".join([*calendar.month_name, *calendar.month_abbr, *calendar.day_name])),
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
_OPENING = 600  # characters in which a paper introduces its parties
_SHORT = 2  # words in a heading that may be only a name


def party_at(record: Record, source: str, position: int) -> frozenset[str]:
    """Who the text is about at this position: by its opening and its title, or else by its heading or its file."""
    label, text = record.label, record.text
    is_message = bool(label.thread or (label.extracted and label.author and not label.page))
    is_row = label.extracted and not label.page
    heading = text.rfind("\n#", 0, position) + 1
    above = text[heading : text.find("\n", heading)] if heading else ""
    titled = _named_by(label.title or "", not is_message)
    # Notes and messages may well open with somebody's contract, and go on to other things.
    is_paper = not is_message and _OCCASIONS.isdisjoint(words.terms(label.title or ""))
    return (
        (titled | _introduced(text[:_OPENING]) if is_paper else titled)
        or _named_by(above, True)
        or _named_by("" if is_row else PurePosixPath(source).stem.title(), not label.title)
    )


def may_be_one(one: str, other: str) -> bool:
    """ "Alder" and "Alder Bakery" may, and so may nobody in particular and either."""
    ours, theirs = set(one.split()), set(other.split())
    return ours <= theirs or theirs <= ours


@lru_cache(maxsize=256)
def _named_by(heading: str, may_be_bare: bool) -> frozenset[str]:
    """ "Lease of Alder" and "Rent at Alder" name Alder. So does a bare "Alder", and "Weekly review" names nobody."""
    spelt = [word for word in re.findall(r"[^\W_]+", heading) if word.isalpha()]
    terms = set(words.terms(" ".join(spelt)))
    if terms.isdisjoint(_PAPERS) and not terms.isdisjoint(_OCCASIONS):
        return frozenset()
    if not terms.isdisjoint(_PAPERS) or (may_be_bare and len(spelt) <= _SHORT):
        return _somebody(" ".join(word for word in spelt if word[0].isupper()))
    return _somebody(" ".join(name for name in names.names(heading) if not heading.lstrip("# ").startswith(name)))


@lru_cache(maxsize=16)
def _introduced(opening: str) -> frozenset[str]:
    if not any(map(opening.lower().__contains__, _CUES)):  # far quicker than the pattern
        return frozenset()
    return _somebody(" ".join("".join(found) for found in _INTRODUCED.findall(opening)))


def _somebody(spelt: str) -> frozenset[str]:
    terms = set(words.terms(spelt)) - _NOBODY - _OCCASIONS
    return frozenset(term for term in terms if not words.are_function_words([term]))

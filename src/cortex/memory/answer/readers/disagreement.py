"""Weighs findings against each other: which agree, which disagree, and whether their dates settle it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cortex.memory.answer.readers.findings import Finding, written_at
from cortex.memory.answer.readers.sources import agree, look_alike, one_voice
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import with_context
from cortex.memory.text.analyzer import content_terms, terms

Side = list[Finding]
"""Findings that say the same thing, newest first."""


def sides(question: str, findings: Sequence[Finding]) -> list[Side]:
    """The best answer and any that dispute it, newest first. There are none if no finding is confident."""
    confident = [each for each in findings if each.confidence > 0]
    if not any(each.standing > 0 for each in confident):
        return []
    best = max(confident, key=lambda each: (not each.is_hearsay, each.standing))
    groups = [[best]]
    for finding in sorted(findings, key=lambda each: -each.standing):
        if finding is best:
            continue
        if group := next((each for each in groups if agree(each[0].text, finding.text)), None):
            group.append(finding)
        elif _disputes(question, finding, best):
            groups.append([finding])
    return sorted((sorted(group, key=_rank, reverse=True) for group in groups), key=lambda s: _rank(s[0]), reverse=True)


def settled(found: Sequence[Side]) -> bool:
    """Is there one answer, or one that was plainly written after all the others?"""
    newest, *others = (side[0].passage for side in found)
    is_misdated = written_at(newest) > datetime.now(UTC) + timedelta(days=1)
    return all(later(newest, other) and not is_misdated for other in others)


def _rank(finding: Finding) -> tuple[object, ...]:
    return not finding.is_hearsay, written_at(finding.passage), finding.standing


def later(one: Passage, other: Passage) -> bool:
    a, b = one.label.time, other.label.time
    if not a or not b or a.startswith(b):  # "2026-02" may be before or after "2026-02-11"
        return False
    # When only one time has a zone, the other could be in any.
    zoned = [len(time) > 10 and time[-6] in "+-" for time in (a, b)]
    unknown = timedelta(hours=14 * (zoned[0] != zoned[1] and min(len(a), len(b)) > 10))
    return written_at(one) - written_at(other) > unknown


def _disputes(question: str, rival: Finding, best: Finding) -> bool:
    """Does it give another answer to the same question, rather than an answer to another?"""
    if rival.is_hearsay > best.is_hearsay or _share_a_sentence(rival, best):
        return False
    if not _addressed(question, best) <= _addressed(question, rival):
        return False
    alike = look_alike(rival.quote.text, best.quote.text)
    if rival.claim == rival.quote or best.claim == best.quote:  # whole sentences differ without disagreeing
        return alike and not one_voice(rival.passage, best.passage)
    if alike or later(rival.passage, best.passage) or later(best.passage, rival.passage):
        return True
    close = rival.confidence > 0 and best.standing - rival.standing < LOCK.answers.rival_within
    return close and not one_voice(rival.passage, best.passage)


def _share_a_sentence(one: Finding, other: Finding) -> bool:
    """Two readings of the same words, such as a sum and one of its terms, are no disagreement between texts."""
    return any(
        a.passage.record.entry == b.passage.record.entry and a.start < b.end and b.start < a.end
        for a in one.quotes
        for b in other.quotes
    )


def _addressed(question: str, finding: Finding) -> set[str]:
    """The question's terms that a finding's sentence has, or that its title and heading supply."""
    about = with_context(finding.passage, finding.quote.text)
    return set(content_terms(question)).intersection(terms(about))

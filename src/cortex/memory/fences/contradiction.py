"""Does a text contradict a statement? The oracle alone takes any change of subject for a contradiction."""

from itertools import groupby

from cortex.memory.fences import Stance, content_words, frames, stems, subject_of
from cortex.memory.fences.oracle import Oracle
from cortex.memory.lock import LOCK

_TUNED = LOCK.opposition


def opposes(statement: str, text: str, oracle: Oracle, closely: bool = False) -> Stance | None:
    """The oracle's stance, if the text is about the same thing, is sure of itself, and says otherwise.

    `closely` is for a statement that other text bears out. Then only a rival for one of its details counts:
    "Ada went to the park" does not dispute that she went to the beach.
    """
    words, theirs = content_words(statement), stems(text)
    opening = subject_of(statement)
    subject = stems(opening) if opening else {word.stem for word in words[:1]}  # "it" could be anything
    lacking = [list(run) for found, run in groupby(words, lambda word: word.stem in theirs) if not found]
    plain = [word for run in lacking for word in run if statement[word.start].islower()]
    if not subject or not subject <= theirs or len(plain) > _TUNED.lacking * len(words) or _is_guarded(statement, text):
        return None
    is_state = statement[len(opening or "") :].startswith(("is ", "are ", "will "))
    if closely and (len(lacking) > 1 + is_state or len(plain) > is_state):
        return None
    [stance] = oracle.stances([(text, statement)])
    return stance if stance.contradiction >= _TUNED.contradiction else None


def _is_guarded(statement: str, text: str) -> bool:
    """Is most of what the text says differently a guess, a question or somebody's view?"""
    ours, scopes = stems(statement), [frame.scope for frame in frames(text) if frame.kind != "denial"]
    guarded = [any(word.start in scope for scope in scopes) for word in content_words(text) if word.stem not in ours]
    return 2 * sum(guarded) >= len(guarded) > 0

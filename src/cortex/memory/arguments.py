"""Checks what callers pass to a Memory, and says what is wrong in their terms."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from numbers import Integral
from pathlib import Path

from cortex.errors import InputError
from cortex.folders import user_folder
from cortex.memory.ingest import resolved
from cortex.memory.lock import LOCK
from cortex.settings import Settings

Pathish = str | os.PathLike[str]
Moment = str | date | datetime


def folder(path: Pathish | None, settings: Settings) -> Path:
    """The memory that was named, or else the default one."""
    return resolved(path or settings.memory.path or user_folder("data") / "memory")


def text(value: str, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"The {what} is empty." if isinstance(value, str) else f"The {what} must be a string.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The {what} is not valid Unicode at character {error.start + 1}.") from None
    return value


def question(value: str, what: str = "question") -> str:
    if len(text(value, what)) > (limit := LOCK.answers.max_question_characters):
        raise InputError(f"The {what} has {len(value):,} characters, and the limit is {limit:,}.")
    return value


def history(turns: object) -> list[tuple[str, str]]:
    """What the user and the assistant said. Other roles, such as a system prompt, are passed over."""
    if not isinstance(turns, Sequence | None) or isinstance(turns, str) or not all(map(_is_turn, turns or ())):
        raise InputError('history is a list of turns such as {"role": "user", "content": "Who owns the boat?"}.')
    said = [turn for turn in turns or () if turn["role"] in ("user", "assistant") and turn["content"].strip()]
    return [(turn["role"], text(turn["content"], "history")) for turn in said]


def _is_turn(turn: object) -> bool:
    return isinstance(turn, Mapping) and all(isinstance(turn.get(key), str) for key in ("role", "content"))


def hit_count(k: int, name: str = "k") -> int:
    if not isinstance(k, Integral) or not 1 <= k <= LOCK.answers.max_hits:
        raise InputError(f"{name} must be a whole number between 1 and {LOCK.answers.max_hits:,}.")
    return int(k)


def iso_time(value: Moment) -> str:
    return _parse(value).isoformat()


def moment(value: Moment) -> datetime:
    """A date means the end of that day, and a time without a zone is local."""
    parsed = _parse(value)
    try:
        return (parsed if isinstance(parsed, datetime) else datetime.combine(parsed, time.max)).astimezone()
    except (ValueError, OverflowError, OSError):
        raise InputError(f"The date {value} is out of range.") from None


def _parse(value: Moment) -> date:
    if isinstance(value, date):
        return value
    try:
        return (date if len(value) <= len("2026-02-11") else datetime).fromisoformat(value)
    except (ValueError, TypeError):
        raise InputError(f"Cannot read the date {value!r}. Write it as 2026-02-11 or 2026-02-11T09:30+01:00.") from None

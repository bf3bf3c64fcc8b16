"""The [DELEGATE:kind] syntax: finding blocks in a reply as it is written, and telling them from quoted ones."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from cortex.engine.workers import Task, WorkerResult
from cortex.inference import Message

OPEN, CLOSE = "[DELEGATE", "[/DELEGATE]"
LONGEST = 4000  # characters in a block

_HEAD = re.compile(r"\[DELEGATE\s*+:\s*+([\w:. -]{1,80}?)\s*+\]")
# A model that forgets to close a block goes straight on to the next one, or to a result of its own making.
_END = re.compile(r"(?P<closed>\[/DELEGATE[\w: ]{0,40}\])|(?=\[DELEGATE|\[RESULT\])")
_RESULT = re.compile(r"\[(RESULT|ERROR)\](.*?)(?:\[/\1\]|\Z)", re.DOTALL)
_ANSWERED = re.compile(r"(?<=\[/DELEGATE\])((?: \[(?:RESULT|ERROR)\] .*? \[/(?:RESULT|ERROR)\])+)", re.DOTALL)
_RESULT_END = re.compile(r" \[/(?:RESULT|ERROR)\]")
_ALIKE = 0.8


class Block(NamedTuple):
    text: str  # as it was written
    task: Task
    fault: str | None = None  # what is wrong with its form


def written(task: Task) -> str:
    return f"{OPEN}:{task.kind}] {task.payload} {CLOSE}"


def reported(result: WorkerResult) -> str:
    """A result as the model reads it. Nothing in it can end the marks around it."""
    mark, text = ("ERROR", result.error) if result.error else ("RESULT", result.output)
    return f" [{mark}] {text.strip().replace(f'[/{mark}]', f'[ /{mark}]')} [/{mark}]"


def as_turns(transcript: str) -> list[Message]:
    """A reply with its results inline, as a model behind an API must get it: the results are the user's turns."""
    # No result ends after this. Looking for an end from each opening there would take quadratic time.
    end = max((found.end() for found in _RESULT_END.finditer(transcript)), default=0)
    *earlier, last = _ANSWERED.split(transcript[:end])
    parts = enumerate([*earlier, last + transcript[end:]])
    return [{"role": ("assistant", "user")[n % 2], "content": part.strip()} for n, part in parts if part.strip()]


def has_recalled(messages: Iterable[Message]) -> bool:
    """Whether an earlier reply asked the memory, so that the conversation may hold its quotes."""
    replies = (message["content"] for message in messages if message["role"] == "assistant")
    return any(head[1].lower() == "recall" for reply in replies for head in _HEAD.finditer(reply))


def split(text: str, ended: bool) -> tuple[str, Block | None]:
    """The start of `text` that is surely plain, and the block after it once that is whole."""
    start = text.find(OPEN)
    if start < 0:
        last = text.rfind("[")
        return (text[:last] if last >= 0 and not ended and OPEN.startswith(text[last:]) else text), None
    plain, rest = text[:start], text[start : start + LONGEST]
    end = _END.search(rest, len(OPEN))
    if not (end or ended or len(rest) == LONGEST):
        return plain, None
    whole, inside = (rest[: end.end()], rest[: end.start()]) if end else (rest, rest)
    head = _HEAD.match(inside)
    task = Task(head[1].lower() if head else "", inside[head.end() if head else len(OPEN) :].strip())
    if head and task.payload and end and end["closed"]:
        return plain, Block(whole, task)
    return plain, Block(whole, task, f"Write a block as {written(Task(task.kind or 'kind', 'the work'))}.")


class Quotations:
    """The blocks in text that the model did not write. One that it copies out is text, and is never run."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._tasks: set[Task] = set()
        for message in messages:
            own = message["role"] == "assistant"
            for text in [found[2] for found in _RESULT.finditer(message["content"])] if own else [message["content"]]:
                self.add(text)

    def add(self, text: str) -> None:
        for found in re.finditer(re.escape(OPEN), text, re.IGNORECASE):
            if block := split(OPEN + text[found.end() : found.end() + LONGEST], ended=True)[1]:
                self._tasks.add(Task(block.task.kind, _letters(block.task.payload)))

    def __contains__(self, task: Task) -> bool:
        payload = _letters(task.payload)
        for quoted in self._tasks:
            # A copy need not be exact. Only a sum is harmless enough to run beside a quoted block of its own kind.
            if (
                quoted.kind == task.kind != "math"
                or quoted.payload == payload
                or (payload and payload in quoted.payload)
            ):
                return True
            match = SequenceMatcher(None, quoted.payload, payload)
            if match.quick_ratio() >= _ALIKE and match.ratio() >= _ALIKE:
                return True
        return False


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()

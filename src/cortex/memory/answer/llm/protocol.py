"""What the Stem may ask of a model, and the cache that keeps it from asking twice."""

import copy
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple, Self

from cortex.memory.answer.budget import tokens_in
from cortex.memory.answer.llm.calls import Calls


class Prompt(NamedTuple):
    """Its parts run from the most stable to the least, so that a cache of prefixes can serve the most."""

    instructions: str
    examples: tuple[tuple[str, str], ...]
    shown: str
    ask: str
    max_tokens: int
    lead: str = ""
    """How a local model's reply begins."""
    grammar: str | None = None
    """What a local model may write, in Lark."""
    recurs: bool = False
    """Other questions may be asked of the same `shown`."""
    escape: str = ""
    """The word with which a model declines. One whose odds can be read is made to answer, unless it is sure of that."""
    turns: tuple[tuple[str, str], ...] = ()
    """The model's reply to `ask` and what it is asked next, if this goes on from an earlier prompt."""

    def messages(self, last: str | None = None) -> list[dict[str, str]]:
        turns = [("system", self.instructions)]
        for asked, answered in self.examples:
            turns += [("user", asked), ("assistant", answered)]
        turns.append(("user", self.shown + self.ask if last is None else last))
        for answered, asked in self.turns if last is None else ():
            turns += [("assistant", answered), ("user", asked)]
        return [{"role": role, "content": content} for role, content in turns]


class Reply(NamedTuple):
    text: str
    probabilities: Sequence[float] = ()
    """That of each of its tokens, given that the model does not decline. A server gives none."""
    declining: float | None = None
    """The probability that it would have begun with the prompt's `escape`."""


class Reasoner(ABC):
    name: str
    is_local: bool
    identity: str | None
    """The same only for the same model. Without one, nothing about it is saved."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self.tally = Counter[str]()
        """Calls and tokens so far, and how many of each a cache served."""

    @property
    @abstractmethod
    def context(self) -> int | None:
        """The most tokens that it accepts, if that is known."""

    @abstractmethod
    def write(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply]]:
        """Answer all at once, and yield each reply with its prompt's number as it is finished."""

    def counting_afresh(self) -> Self:
        """The same model with a tally of its own, for one question."""
        twin = copy.copy(self)
        twin.tally = Counter()
        return twin

    def reply(self, prompts: Sequence[Prompt]) -> list[Reply]:
        keys = [sha256(json.dumps([self.identity, *prompt]).encode()).digest() for prompt in prompts]
        replies = {}
        for key, kept in (self._calls.recall(keys) if self.identity else {}).items():
            with suppress(ValueError, TypeError):  # a damaged one is asked for again
                replies[key] = Reply(*json.loads(kept))
        missing = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in replies}
        shown = sum(tokens_in(len(prompt.shown)) for prompt in prompts)
        self.tally.update(calls=len(prompts), cached_calls=len(prompts) - len(missing), shown_tokens=shown)
        order = list(missing)
        for number, reply in self.write(list(missing.values())) if missing else ():
            text = reply.text.rpartition("</think>")[2].strip()
            text = text.encode(errors="replace").decode()  # half a surrogate pair is no text
            replies[order[number]] = reply._replace(text=text)
            if self.identity and text:
                self._calls.keep(order[number], json.dumps(replies[order[number]]))
        return [replies[key] for key in keys]

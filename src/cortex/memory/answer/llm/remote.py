"""A reasoner behind any backend: a server's model, or the caller's own function."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from cortex import backends
from cortex.backends import Backend
from cortex.errors import ModelError
from cortex.memory.answer.budget import tokens_in
from cortex.memory.answer.llm.calls import Calls
from cortex.memory.answer.llm.protocol import Prompt, Reasoner, Reply
from cortex.memory.lock import LOCK

_DENSER = 1.5  # numbers, code and a chat's markup take more tokens than prose of their length


class RemoteReasoner(Reasoner):
    is_local = False

    def __init__(self, backend: Backend, identity: str | None, calls: Calls) -> None:
        super().__init__(calls)
        self._backend, self.name, self.identity = backend, backend.name, identity

    @property
    def context(self) -> int | None:
        return self._backend.context

    def write(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply]]:
        rooms, failures = list(map(self._room, prompts)), list[ModelError]()
        with ThreadPoolExecutor(LOCK.choir.at_once) as threads:
            calls = [threads.submit(self._generate, *each) for each in zip(prompts, rooms, strict=True)]
            for call in as_completed(calls):
                try:
                    reply = call.result()
                except ModelError as failure:  # the others are paid for, so they are kept first
                    failures.append(failure)
                    continue
                self.tally.update(prompt_tokens=reply.usage.prompt_tokens if reply.usage else 0)
                yield calls.index(call), Reply("" if reply.finish_reason == "refusal" else reply.text)
        if failures:
            raise failures[0]

    def _room(self, prompt: Prompt) -> int:
        """A reasoning model spends tokens before its first word, so even a one-word reply is given all that fits."""
        most: int = LOCK.choir.reply_tokens
        taken = int(_DENSER * tokens_in(sum(len(turn["content"]) for turn in prompt.messages())))
        return min(most, max(self.context - taken, prompt.max_tokens)) if self.context else most

    def _generate(self, prompt: Prompt, room: int) -> backends.Reply:
        reply = self._backend.generate(prompt.messages(), max_tokens=room)
        if reply.finish_reason in ("length", "context") and not _says_enough(reply.text, prompt):
            limit = f"at {room:,} tokens" if reply.finish_reason == "length" else "by its context window"
            raise ModelError(
                f"The reply of {self.name} was cut off {limit}, so it gave no complete answer. "
                "Give the model a larger context window, or use one that thinks less before it answers."
            )
        return reply


def _says_enough(text: str, prompt: Prompt) -> bool:
    """Of a reply that should be a word or two, only the opening counts."""
    said = text.rpartition("</think>")[2].strip()
    return prompt.max_tokens < LOCK.choir.answer_tokens and bool(said) and not said.startswith("<think>")

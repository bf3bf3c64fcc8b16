"""A reasoner behind any backend: a server's model, or the caller's own function."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from cortex.backends import Backend
from cortex.errors import ModelError
from cortex.memory.answer.llm.calls import Calls
from cortex.memory.answer.llm.protocol import Prompt, Reasoner, Reply
from cortex.memory.lock import LOCK


class RemoteReasoner(Reasoner):
    is_local = False
    context = None

    def __init__(self, backend: Backend, identity: str | None, calls: Calls) -> None:
        super().__init__(calls)
        self._backend, self.name, self.identity = backend, backend.name, identity

    def write(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply]]:
        # A reasoning model spends tokens before its first word, so even a one-word reply is given the full room.
        room, failures = LOCK.choir.reply_tokens, list[ModelError]()
        with ThreadPoolExecutor(LOCK.choir.at_once) as threads:
            calls = [threads.submit(self._backend.generate, each.messages(), max_tokens=room) for each in prompts]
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

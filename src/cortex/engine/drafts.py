"""A reply in the making, on a local model or behind an API. It can be cut back, added to and carried on."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Literal

from cortex import inference
from cortex.backends import Backend, Stream
from cortex.engine.blocks import as_turns
from cortex.engine.results import EntropySignal
from cortex.inference import Completion, Constraint, Decoder, Message, Sequence, Token
from cortex.settings import SamplingSettings

_CHECKPOINT = 32  # tokens between the forks from which a deep cut is rebuilt


@dataclass(frozen=True)
class Rules:
    """How a draft is written."""

    max_tokens: int
    sampling: SamplingSettings
    stop: tuple[str, ...] = ()
    constraint: Constraint | None = None
    speculate: bool = True
    json_schema: Mapping[str, Any] | None = None  # for a server to enforce; a local model has it as its constraint

    @property
    def formed(self) -> bool:
        return self.constraint is not None or self.json_schema is not None

    def seeded(self, offset: int) -> "Rules":
        """The same rules with another seed, if they have one."""
        seed = self.sampling.seed
        return (
            self if seed is None else replace(self, sampling=self.sampling.model_copy(update={"seed": seed + offset}))
        )


class Draft(ABC):
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.text = ""  # what the model wrote, and what was added
        self.finish_reason: Literal["stop", "length", "context", "refusal"] | None = None
        self.signals: list[EntropySignal] = []
        self.starts: list[int] = []  # where in `text` each signal's token begins
        self.written = 0  # tokens, with those that were cut
        self.prompt_tokens = self.reused_tokens = 0

    @abstractmethod
    def cut(self, length: int) -> None:
        """Keep this many characters, and go on from there."""

    @abstractmethod
    def add(self, text: str) -> range:
        """After a cut, put text before the model. Gives its positions in the cache."""

    def signals_before(self, length: int) -> int:
        return bisect_left(self.starts, length)

    def close(self) -> None:
        self.finish_reason = self.finish_reason or "stop"


class LocalDraft(Draft):
    def __init__(
        self, sequence: Sequence, pending: list[int], rules: Rules, reused: int = 0, draft_model: Decoder | None = None
    ) -> None:
        super().__init__(rules)
        self.sequence, self.fresh = sequence, list[Token]()  # `fresh` is the tokens of the last step
        self._tokenizer, self._draft_model = sequence.decoder.tokenizer, draft_model
        self._tokens = sequence.tokens + pending
        self.prompt_tokens, self.reused_tokens = len(self._tokens), reused
        self._checkpoints = deque[Sequence](maxlen=3)
        self._completion: Completion | None = None
        self._under_way = False
        self.completion()  # so that a bad request is refused now

    def completion(self) -> Completion:
        if self._completion is None:
            rules = self.rules.seeded(self.written)
            self._completion = Completion(
                self.sequence,
                self._tokens[len(self.sequence) :],
                max_tokens=rules.max_tokens - self.written,
                sampling=rules.sampling,
                stop=rules.stop,
                constraint=rules.constraint,
                speculate=rules.speculate,
                draft_model=self._draft_model,
            )
        return self._completion

    def take(self, tokens: list[Token]) -> None:
        for token in tokens:
            text = token.text
            if len(self._tokens) > self.prompt_tokens and not self._under_way:
                # Some tokenizers drop the space from the first token that they decode.
                text = " " + text if self._tokenizer.decode([self._tokens[-1], token.id]).endswith(" " + text) else text
            self._under_way = True
            self.starts.append(len(self.text))
            self.signals.append(EntropySignal(token.id, text, token.logit_entropy, token.attention_entropy.tolist()))
            self._tokens.append(token.id)
            self.text += text
        self.fresh, self.finish_reason = tokens, self.completion().finish_reason
        self.written += len(tokens)
        if not self._checkpoints or len(self.sequence) >= len(self._checkpoints[-1]) + _CHECKPOINT:
            self._checkpoints.append(self.sequence.fork())

    def cut(self, length: int) -> None:
        kept, reply = self.text[:length], self._tokens[self.prompt_tokens :]
        decode, stops = self._tokenizer.decode, self._tokenizer.stop_tokens
        while reply and (reply[-1] in stops or not kept.startswith(decode(reply))):
            reply.pop()
        count = self.signals_before(length)
        del self.starts[count:], self.signals[count:]
        if self.signals:
            self.signals[-1].text = self.signals[-1].text[: length - self.starts[-1]]
        del self._tokens[self.prompt_tokens + len(reply) :]
        self._go_back(min(len(self._tokens) - 1, len(self.sequence)))
        self.text, self._completion, self._under_way, self.fresh = decode(reply), None, False, []
        self.add(kept[len(self.text) :])  # the cut fell inside a token

    def add(self, text: str) -> range:
        start = len(self._tokens)
        self._tokens += self._tokenizer.encode(text)
        self.text += text
        full = len(self._tokens) > self.sequence.decoder.context
        self.finish_reason = "length" if self.written >= self.rules.max_tokens else "context" if full else None
        return range(start, len(self._tokens))

    def _go_back(self, length: int) -> None:
        while self._checkpoints and len(self._checkpoints[-1]) > length:
            self._checkpoints.pop()
        if self._checkpoints and not self.sequence.cache.can_cut(length):
            self.sequence = self._checkpoints[-1].fork()
        else:
            self.sequence.roll_back(length)


class RemoteDraft(Draft):
    """Each cut ends a request. The next one carries the reply so far, and what was added, as further turns."""

    def __init__(self, backend: Backend, messages: Iterable[Message], rules: Rules) -> None:
        super().__init__(rules)
        self._backend, self._turn_start, self._counted = backend, 0, 0
        self._messages = [
            turn for each in messages for turn in (as_turns(each["content"]) if each["role"] == "assistant" else [each])
        ]
        self._added = ""
        self._stream: Stream | None = self._request()

    def _request(self) -> Stream:
        rules = self.rules
        return self._backend.stream(
            self._messages,
            max_tokens=rules.max_tokens - self.written,
            temperature=rules.sampling.temperature,
            seed=rules.sampling.seed,
            stop=rules.stop,
            json_schema=rules.json_schema,
        )

    def pull(self) -> None:
        if self._stream is None:
            own = self.text[self._turn_start : len(self.text) - len(self._added)]
            self._messages += [{"role": "assistant", "content": own.strip()}, {"role": "user", "content": self._added}]
            self._turn_start, self._added, self._counted = len(self.text), "", self.written
            self._stream = self._request()
        if (piece := next(self._stream, None)) is not None:
            self.text += piece
            self.written += 1  # a server says how many tokens it sent only at the end
            return
        reply = self._stream.reply
        self.finish_reason = reply.finish_reason
        if reply.usage:
            self.written = self._counted + reply.usage.completion_tokens
            self.prompt_tokens = reply.usage.prompt_tokens

    def cut(self, length: int) -> None:
        self.close()
        self.text, self._stream = self.text[:length], None
        self.finish_reason = "length" if self.written >= self.rules.max_tokens else None

    def add(self, text: str) -> range:
        self.text, self._added = self.text + text, self._added + text
        return range(0)

    def close(self) -> None:
        super().close()
        if self._stream:
            self._stream.close()


def advance(drafts: Iterable[Draft]) -> None:
    """Write a little more of each draft that is unfinished: the local ones as one batch, the others all at once."""
    live = [draft for draft in drafts if not draft.finish_reason]
    local = [draft for draft in live if isinstance(draft, LocalDraft)]
    for draft, tokens in zip(local, inference.advance([draft.completion() for draft in local]), strict=True):
        draft.take(tokens)
    remote = [draft for draft in live if isinstance(draft, RemoteDraft)]
    if len(remote) == 1:
        remote[0].pull()
    elif remote:
        with ThreadPoolExecutor(len(remote)) as threads:
            list(threads.map(RemoteDraft.pull, remote))

"""A reasoner on this machine. Its prompts run as one batch, from cartridges, and its replies are held to a grammar."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cortex.folders import user_folder
from cortex.inference import Completion, Constraint, Decoder, PrefixCache, Token, advance
from cortex.inference import Sequence as TokenSequence
from cortex.memory.answer.llm.calls import Calls
from cortex.memory.answer.llm.cartridges import Cartridges
from cortex.memory.answer.llm.protocol import Prompt, Reasoner, Reply
from cortex.memory.lock import LOCK
from cortex.settings import SamplingSettings, Settings

_GREEDY = SamplingSettings(temperature=0)
_REWRITTEN = 16  # the last tokens of a prompt, which the chat template may spell otherwise once a reply follows


class LocalReasoner(Reasoner):
    is_local = True

    def __init__(self, decoder: Decoder, calls: Calls, cartridges: Path, settings: Settings) -> None:
        super().__init__(calls)
        compression = settings.adaptive_engine.turbo_quant
        self._decoder, self.name = decoder, decoder.name
        self.identity = f"{decoder.fingerprint} {compression.model_dump_json()}"
        self._cartridges = Cartridges(
            cartridges, user_folder("cache") / "openings", decoder, compression, settings.memory.cartridge_mb * 10**6
        )
        self._latest: list[TokenSequence] = []
        self._starting = threading.Lock()

    @property
    def context(self) -> int:
        return self._decoder.context

    def write(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply]]:
        for first in range(0, len(prompts), LOCK.choir.at_once):
            batch = prompts[first : first + LOCK.choir.at_once]
            with self._starting:
                writers = [_Writer(self._start(prompt), self._escapes(prompt), prompt.escape) for prompt in batch]
            _step(writers)
            if not batch[0].turns:
                self._latest[:] = [writer.completion.sequence.fork() for writer in writers]
            while _step(writers):
                pass
            yield from enumerate((writer.reply() for writer in writers), first)

    def _escapes(self, prompt: Prompt) -> list[int]:
        """The tokens that can begin its word for declining."""
        spellings = {
            space + word for space in ("", " ") for word in (prompt.escape, prompt.escape.lower()) if prompt.escape
        }
        return sorted({self._decoder.tokenizer.encode(spelling)[0] for spelling in spellings})

    def _start(self, prompt: Prompt) -> Completion:
        tokenizer = self._decoder.tokenizer
        tokens = tokenizer.encode_chat(prompt.messages(), self.context, enable_thinking=False)
        tokens += tokenizer.encode(prompt.lead)
        self._decoder.check_fits(len(tokens))

        def up_to(text: str) -> list[int]:
            other = tokenizer.encode_chat(prompt.messages(text + "\0"), enable_thinking=False)
            return tokens[: PrefixCache.common_length(tokens, other)]

        if sequence := self._continued(tokens):
            reused = len(sequence)
        else:
            sequence, reused = self._cartridges.resume(up_to(""), up_to(prompt.shown) if prompt.recurs else None)
        self.tally.update(prompt_tokens=len(tokens), cached_tokens=reused, prompts=1, cached_prompts=bool(reused))
        grammar = prompt.grammar
        if prompt.escape and not grammar and not self._decoder.can_draw:
            grammar = "start: ANSWER\n" + rf"ANSWER: /[^\n]+/ & ~/ ?(?i:{prompt.escape}).*/"
        return Completion(
            sequence,
            tokens[len(sequence) :],
            max_tokens=prompt.max_tokens,
            sampling=_GREEDY,
            constraint=Constraint(grammar) if grammar else None,
        )

    def _continued(self, tokens: list[int]) -> TokenSequence | None:
        """The latest prompt's sequence, if these tokens repeat that prompt or go on from it."""
        for earlier in self._latest.copy():
            shared = PrefixCache.common_length(earlier.tokens, tokens[:-1])
            if len(earlier) - shared < _REWRITTEN and earlier.cache.can_cut(shared):
                sequence = earlier.fork()
                sequence.roll_back(shared)
                return sequence
        return None


def _step(writers: Sequence["_Writer"]) -> bool:
    """False once all have finished."""
    steps = advance([writer.completion for writer in writers])
    for writer, tokens in zip(writers, steps, strict=True):
        writer.take(tokens)
    return any(steps)


class _Writer:
    """Collects a reply with its probabilities."""

    def __init__(self, completion: Completion, escapes: list[int], escape: str) -> None:
        self.completion, self._escapes, self._escape = completion, escapes, escape
        self._text, self._probabilities = "", list[float]()
        self._declining: float | None = None

    def take(self, tokens: list[Token]) -> None:
        for token in tokens:
            self._text += token.text
            if token.logits is None:
                continue
            odds = np.exp(token.logits - token.logits.max(), dtype=np.float64)
            if self._escapes and self._declining is None:
                self._declining = float(odds[self._escapes].sum() / odds.sum())
                odds[self._escapes] = 0
                if self._declining > LOCK.choir.sure_of_declining:
                    self._text, self.completion.finish_reason = self._escape, "stop"
                    return
            self._probabilities.append(round(float(odds[token.id] / odds.sum()), 4))

    def reply(self) -> Reply:
        return Reply(self._text, self._probabilities, self._declining)

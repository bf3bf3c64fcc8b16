"""A reasoner on this machine. Its prompts run as one batch, from cartridges, and its replies are held to a grammar."""

import threading
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from cortex.inference import Completion, Constraint, Decoder, advance
from cortex.memory.answer.llm.calls import Calls
from cortex.memory.answer.llm.cartridges import Cartridges
from cortex.memory.answer.llm.protocol import Prompt, Reasoner
from cortex.memory.lock import LOCK
from cortex.settings import SamplingSettings, Settings

_GREEDY = SamplingSettings(temperature=0)


class LocalReasoner(Reasoner):
    is_local = True

    def __init__(self, decoder: Decoder, calls: Calls, cartridges: Path, settings: Settings) -> None:
        super().__init__(calls)
        compression = settings.adaptive_engine.turbo_quant
        self._decoder, self.name = decoder, decoder.name
        self.identity = f"{decoder.fingerprint} {compression.model_dump_json()}"
        self._cartridges = Cartridges(cartridges, decoder, compression, settings.memory.cartridge_mb * 10**6)
        self._starting = threading.Lock()

    @property
    def context(self) -> int:
        return self._decoder.context

    def write(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, str]]:
        for first in range(0, len(prompts), LOCK.choir.at_once):
            with self._starting:
                completions = [self._start(prompt) for prompt in prompts[first : first + LOCK.choir.at_once]]
            texts = [""] * len(completions)
            while any(steps := advance(completions)):
                texts = [text + "".join(each.text for each in new) for text, new in zip(texts, steps, strict=True)]
            yield from enumerate((text.strip() for text in texts), first)

    def _start(self, prompt: Prompt) -> Completion:
        tokenizer = self._decoder.tokenizer
        tokens = tokenizer.encode_chat(prompt.messages(), self.context) + tokenizer.encode(prompt.lead)
        self._decoder.check_fits(len(tokens))

        def up_to(text: str) -> list[int]:
            other = tokenizer.encode_chat(prompt.messages(text + "\0"))
            return [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], zip(tokens, other, strict=False))]

        sequence, reused = self._cartridges.resume(up_to(""), up_to(prompt.shown) if prompt.recurs else None)
        self.tally.update(prompt_tokens=len(tokens), cached_tokens=reused, prompts=1, cached_prompts=bool(reused))
        return Completion(
            sequence,
            tokens[len(sequence) :],
            max_tokens=prompt.max_tokens,
            sampling=_GREEDY,
            constraint=Constraint(prompt.grammar) if prompt.grammar else None,
        )

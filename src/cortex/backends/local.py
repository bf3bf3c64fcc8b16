"""The backend for a model on this machine."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from cortex.backends.protocol import Backend, FinishReason, Pieces, Reply, Request, Usage
from cortex.settings import AdaptiveEngineSettings, CpuSettings, GpuSettings

if TYPE_CHECKING:
    from cortex.inference import Completion, Decoder, PrefixCache


class LocalBackend(Backend):
    def __init__(
        self,
        model: "str | Decoder",
        settings: AdaptiveEngineSettings | None = None,
        gpu: GpuSettings | None = None,
        cpu: CpuSettings | None = None,
    ) -> None:
        """A model given by name is loaded when it is first needed."""
        self.name = model if isinstance(model, str) else model.name
        self._model, self._settings, self._gpu, self._cpu = model, settings or AdaptiveEngineSettings(), gpu, cpu

    @cached_property
    def decoder(self) -> "Decoder":
        from cortex.inference import load_decoder

        return load_decoder(self._model, gpu=self._gpu, cpu=self._cpu) if isinstance(self._model, str) else self._model

    @cached_property
    def _prefixes(self) -> "PrefixCache":
        from cortex.inference import PrefixCache

        return PrefixCache(self.decoder, self._settings.turbo_quant)

    def write(self, request: Request) -> Pieces:
        prompt = self.decoder.tokenizer.encode_chat(request.briefed_messages, self.decoder.context)
        [completion], written = self._start(prompt, [request]), 0
        for token in completion:
            written += 1
            yield token.text
        self._prefixes.remember(completion.sequence)
        return _finish_reason(completion), Usage(len(prompt), written)

    def write_many(self, requests: list[Request]) -> list[Reply]:
        from cortex.inference import advance

        prompt = self.decoder.tokenizer.encode_chat(requests[0].briefed_messages, self.decoder.context)
        completions = list(self._start(prompt, requests))
        replies = [list[str]() for _ in completions]
        while any(steps := advance(completions)):
            for pieces, tokens in zip(replies, steps, strict=True):
                pieces += [token.text for token in tokens]
        return [
            Reply("".join(pieces), _finish_reason(completion), Usage(len(prompt), len(pieces)))
            for completion, pieces in zip(completions, replies, strict=True)
        ]

    def _start(self, prompt: list[int], requests: list[Request]) -> Iterator["Completion"]:
        """A completion for each request. They share one reading of the prompt, up to its last token."""
        from cortex.inference import Completion, Constraint

        self.decoder.check_fits(len(prompt))
        sequence = self._prefixes.resume(prompt)
        if ending := self._prefixes.read_ahead(sequence, prompt[len(sequence) : -1]):
            sequence.append(ending, outputs=0)
            self._prefixes.remember(sequence)
        for request in requests:
            yield Completion(
                sequence.fork(),
                prompt[-1:],
                max_tokens=request.max_tokens,
                sampling=self._settings.sampling.model_copy(update=request.model_dump(include={"temperature", "seed"})),
                stop=request.stop,
                constraint=None if (schema := request.plain_schema) is None else Constraint.json_schema(schema),
                speculate=self._settings.speculate,
            )


def _finish_reason(completion: "Completion") -> FinishReason:
    assert completion.finish_reason
    return completion.finish_reason

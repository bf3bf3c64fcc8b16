"""AdaptiveGenerator: from a prompt or a conversation to a reply."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from cortex import progress
from cortex.backends import Backend, LocalBackend, Request, backend_for
from cortex.engine import modes
from cortex.engine.authors import LocalAuthor, RemoteAuthor
from cortex.engine.blocks import has_recalled
from cortex.engine.drafts import Rules
from cortex.engine.job import Job
from cortex.engine.lesson import taught
from cortex.engine.modes.council import instructed
from cortex.engine.results import GenerationResult
from cortex.engine.streams import Replies, ReplyStream
from cortex.engine.workers import WorkerPool
from cortex.errors import InputError, ModelError
from cortex.inference import Constraint, Decoder, Message, decoder_for
from cortex.settings import AdaptiveEngineSettings, Settings, load_settings

if TYPE_CHECKING:
    from cortex.memory import Memory

Section = TypeVar("Section", bound=BaseModel)
Prompt = str | Iterable[Message]

MOST_SAMPLES = 128


class DelegationMode(StrEnum):
    AWARE = "aware"
    SILENT = "silent"
    COUNCIL = "council"
    DIRECT = "direct"


class AdaptiveGenerator:
    """Threads may share one, and their replies then share a batch. An argument left as None comes from the settings."""

    def __init__(
        self,
        model: Any = None,
        tokenizer: Any = None,
        mode: DelegationMode | str | None = None,
        *,
        turbo_quant_bits: int | None = None,
        turbo_quant_enabled: bool | None = None,
        council_size: int | None = None,
        spread_z_threshold: float | None = None,
        logit_z_threshold: float | None = None,
        llm_backend: Backend | str | None = None,
        expert_backends: Mapping[str, Backend | str] | None = None,
        memory: "Memory | None" = None,
        web: bool | None = None,
        confirm: Callable[[str], bool] | None = None,
        device: str | None = None,
        settings: Settings | None = None,
    ) -> None:
        """`model` is a transformers model with its `tokenizer`, a Decoder, a Backend, or a model's name.

        `memory` switches the recall worker on, and `web` search. Once the memory has been quoted, a query is sent
        only if `confirm(query)` is true. `device` is where models that are given by name run.
        """
        if isinstance(tokenizer, str):
            raise InputError('The second argument is a transformers tokenizer. Give a mode by name, as mode="council".')
        settings = settings or load_settings()
        settings = settings.model_copy(update={"gpu": _changed(settings.gpu, device=device)})
        engine = settings.adaptive_engine
        self.settings = _changed(
            engine,
            mode=mode,
            council_size=council_size,
            turbo_quant=_changed(engine.turbo_quant, bits=turbo_quant_bits, enabled=turbo_quant_enabled),
            router=_changed(engine.router, spread_z_threshold=spread_z_threshold, logit_z_threshold=logit_z_threshold),
        )
        self.mode = DelegationMode(self.settings.mode)
        self._author = _author(model, tokenizer, settings, self.settings)
        self.name = self._author.backend.name
        self._check_mode(self.mode)
        self.workers = WorkerPool(
            settings,
            main_backend=self._author.backend,
            llm_backend=llm_backend,
            expert_backends=expert_backends,
            memory=memory,
            web=web,
            confirm=confirm,
        )

    @classmethod
    def from_pretrained(cls, model: str | Path | None = None, **options: Any) -> Self:
        """Any name that `--model` takes, or the default. `options` are the constructor's."""
        return cls(model, **options)

    @property
    def decoder(self) -> Decoder:
        if isinstance(self._author, RemoteAuthor):
            raise ModelError(f"{self.name} is not a local model, so it has no decoder.")
        return self._author.decoder

    def generate(self, prompt: Prompt, max_tokens: int | None = None, **options: Any) -> GenerationResult:
        """The whole reply. The arguments are those of `stream`."""
        reply = self.stream(prompt, max_tokens, **options)
        for _ in reply:
            pass
        return reply.result

    def stream(self, prompt: Prompt, max_tokens: int | None = None, **options: Any) -> ReplyStream:
        """Reply to a question or to a conversation.

        `options` are any of mode, system, stop, constraint, json_schema, temperature, top_p, top_k, min_p and seed.
        """
        return ReplyStream(self.sample(prompt, 1, max_tokens, **options))

    def sample(self, prompt: Prompt, n: int, max_tokens: int | None = None, **options: Any) -> Replies:
        """Stream `n` replies to one prompt, which is read once. Each one's seed is one more than the last's."""
        if not isinstance(n, int) or not 1 <= n <= MOST_SAMPLES:
            raise InputError(f"Bad n: ask for between 1 and {MOST_SAMPLES} replies.")
        job = self._job(prompt, max_tokens, **options)
        twins = [
            replace(job, rules=job.rules.seeded(index), result=GenerationResult(mode=job.result.mode), has_twins=n > 1)
            for index in range(n)
        ]
        return Replies(twins, n)

    def generate_many(
        self, prompts: Iterable[Prompt], max_tokens: int | None = None, *, at_once: int = 12, **options: Any
    ) -> Iterator[tuple[int, GenerationResult]]:
        """Reply to many prompts, several in each batch. Gives each one's index and result as it is finished."""
        if isinstance(prompts, str) or at_once < 1:
            raise InputError("Give a list of prompts, and let at least one be answered at once.")
        replies = Replies([self._job(prompt, max_tokens, **options) for prompt in prompts], at_once)
        return ((index, replies.results[index]) for index, event in replies if event is None)

    def close(self) -> None:
        """Stop the workers."""
        self.workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _check_mode(self, mode: DelegationMode) -> None:
        if mode is DelegationMode.SILENT and isinstance(self._author, RemoteAuthor):
            raise ModelError(
                f"Silent mode watches a model's logits and hidden states, and {self.name} does not show them. "
                "Choose a local model, or another mode."
            )

    def _job(
        self,
        prompt: Prompt,
        max_tokens: int | None,
        *,
        mode: DelegationMode | str | None = None,
        system: str | None = None,
        stop: str | Iterable[str] | None = None,
        constraint: Constraint | None = None,
        json_schema: Mapping[str, Any] | type[BaseModel] | None = None,
        **sampling: float | None,
    ) -> Job:
        if self.workers.closed:
            raise InputError("This engine has been closed.")
        conversation, local = _conversation(prompt, system), isinstance(self._author, LocalAuthor)
        drawing = _changed(self.settings.sampling, **sampling)
        settings = _changed(self.settings, mode=mode, max_tokens=max_tokens, sampling=drawing)
        self._check_mode(mode := DelegationMode(settings.mode))
        rules = Rules(settings.max_tokens, drawing, _stops(stop), constraint, settings.speculate)
        if json_schema is not None:
            if constraint:
                raise InputError("Give a constraint or a json_schema, and not both.")
            request = Request.of(conversation, {"json_schema": json_schema})
            rules = replace(rules, json_schema=request.plain_schema)
            if local:
                conversation = list(request.briefed_messages)
                rules = replace(rules, constraint=Constraint.json_schema(request.plain_schema or {}))
        if rules.formed and mode is not DelegationMode.COUNCIL:
            mode = DelegationMode.DIRECT  # a reply that is held to a form has no room for a block or a correction
        self._author.check(conversation, rules)
        if has_recalled(conversation):  # through another engine, or before a restart
            self.workers.has_quoted_memory = True
        messages, lesson = conversation, None
        if mode is DelegationMode.AWARE:
            messages, lesson = taught(conversation, self.workers.kinds)
        elif mode is DelegationMode.COUNCIL and not local and not rules.formed:
            messages = instructed(conversation)
        if lesson and not self._author.takes(messages):
            mode, messages, lesson = DelegationMode.DIRECT, conversation, None
            progress.note(f"{self.name} cannot take the lesson on delegation with this prompt, so it answers alone.")
        result = GenerationResult(mode=mode.value)
        author, write = self._author, getattr(modes, mode)
        return Job(write, author, self.workers, settings, conversation, messages, rules, result, lesson)


def _stops(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    if stop is None:
        return ()
    return tuple(stop) if isinstance(stop, Iterable) and not isinstance(stop, str) else (stop,)


def _conversation(prompt: Prompt, system: str | None) -> list[Message]:
    if isinstance(prompt, str) and not prompt.strip():
        raise InputError("The prompt is empty.")
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": prompt}]
    messages = list(prompt) if isinstance(prompt, Iterable) else []
    if not messages or not all(
        isinstance(message, Mapping) and all(isinstance(message.get(key), str) for key in ("role", "content"))
        for message in messages
    ):
        raise InputError('A chat is one or more messages like {"role": "user", "content": "Hello"}.')
    return [{"role": "system", "content": system}, *messages] if system else messages


def _author(model: Any, tokenizer: Any, settings: Settings, own: AdaptiveEngineSettings) -> LocalAuthor | RemoteAuthor:
    if model is None or isinstance(model, str | Path):
        model = backend_for(None if model is None else str(model), settings)
    if isinstance(model, LocalBackend):
        model = model.decoder
    if isinstance(model, Backend):
        return RemoteAuthor(model)
    decoder = model if isinstance(model, Decoder) else decoder_for(model, tokenizer, settings.gpu, settings.cpu)
    return LocalAuthor(decoder, own)


def _changed(section: Section, **changes: Any) -> Section:
    """Settings with some values replaced, and checked as the originals were."""
    try:
        return section.model_validate(
            dict(section) | {key: value for key, value in changes.items() if value is not None}
        )
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        fault = "there is no such option" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise InputError(f"Bad {problem['loc'][0]}: {fault}.") from None

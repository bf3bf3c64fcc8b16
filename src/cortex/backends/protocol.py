"""The chat protocol. A backend writes one streamed reply; whole replies, samples and parsing are built on that."""

import json
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar, Unpack

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError, field_validator

from cortex.errors import InputError, ModelError

Message = Mapping[str, str]  # "role" and "content"
# "length": max_tokens was reached. "context": the window is full. "refusal": the model or its provider declined.
FinishReason = Literal["stop", "length", "context", "refusal"]
Form = TypeVar("Form", bound=BaseModel)

_PARALLEL_SAMPLES = 8


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: FinishReason
    usage: Usage | None  # None where the backend does not count


Pieces = Generator[str, None, tuple[FinishReason, Usage | None]]  # a reply's text, and then how it ended


class Options(TypedDict, total=False):
    max_tokens: int
    temperature: float
    stop: str | Sequence[str]
    seed: int | None
    json_schema: Mapping[str, Any] | type[BaseModel] | None


class Request(BaseModel):
    """A call, checked once for every backend."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    messages: list[dict[str, str]] = Field(min_length=1)
    max_tokens: PositiveInt = 1024
    temperature: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    stop: list[Annotated[str, Field(min_length=1)]] = []
    seed: NonNegativeInt | None = None
    json_schema: dict[str, Any] | type[BaseModel] | None = None

    @property
    def plain_schema(self) -> dict[str, Any] | None:
        return self.json_schema.model_json_schema() if isinstance(self.json_schema, type) else self.json_schema

    @property
    def briefed_messages(self) -> list[dict[str, str]]:
        """The messages, with the schema spelt out. A grammar alone does not tell a model what the fields are for."""
        if self.json_schema is None:
            return self.messages
        *earlier, last = self.messages
        brief = f"Reply with JSON alone, following this schema: {json.dumps(self.plain_schema, ensure_ascii=False)}"
        if self.json_schema in ({}, {"type": "object"}):  # a small model would only copy it out
            brief = "Reply with JSON alone."
        return [*earlier, last | {"content": f"{last['content']}\n\n{brief}"}]

    @classmethod
    def of(cls, messages: str | Iterable[Message], options: Mapping[str, Any]) -> Self:
        chat = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        try:
            return cls.model_validate({**options, "messages": chat})
        except ValidationError as invalid:
            raise InputError(f"Bad {_first_problem(invalid)}.") from None

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: object) -> object:
        return [stop] if isinstance(stop, str) else stop or []

    @field_validator("json_schema")
    @classmethod
    def _is_json(cls, schema: object) -> object:
        try:
            json.dumps(schema if isinstance(schema, dict) else None, allow_nan=False)
        except (TypeError, RecursionError):
            raise ValueError("it is nested too deeply, or holds a value that JSON has no form for") from None
        return schema

    @field_validator("messages")
    @classmethod
    def _are_turns(cls, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        if not all(turn.get("role") in ("system", "user", "assistant") and "content" in turn for turn in messages):
            raise ValueError("each needs a content, and a role that is system, user or assistant")
        return [{"role": turn["role"], "content": turn["content"]} for turn in messages]


class Stream:
    """The pieces of a reply's text, as they are written."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces, self._text = pieces, list[str]()
        self._ending: tuple[FinishReason, Usage | None] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        try:
            while not (piece := next(self._pieces)):
                pass
        except StopIteration as end:
            self._ending = self._ending or end.value
            raise
        self._text.append(piece)
        return piece

    @property
    def reply(self) -> Reply:
        """The whole reply. What has not been read yet is read now."""
        for _ in self:
            pass
        if self._ending is None:
            raise ModelError("The reply was closed, or failed, before its end.")
        return Reply("".join(self._text), *self._ending)

    def close(self) -> None:
        """Give up the rest of the reply, and its connection."""
        self._pieces.close()


class Backend(ABC):
    """A model to chat with. Threads may share one. Whatever goes wrong with it is a ModelError."""

    name: str

    @property
    def context(self) -> int | None:
        """The most tokens of a prompt and its reply together, if a server says."""
        return None

    @abstractmethod
    def write(self, request: Request) -> Pieces:
        """Yield a reply's text, without the stop string that ended it, and return how it ended."""

    def write_many(self, requests: list[Request]) -> list[Reply]:
        """Replies to requests that have the same messages."""
        with ThreadPoolExecutor(_PARALLEL_SAMPLES) as threads:
            return list(threads.map(lambda request: Stream(self.write(request)).reply, requests))

    def stream(self, messages: str | Iterable[Message], **options: Unpack[Options]) -> Stream:
        return Stream(self.write(Request.of(messages, options)))

    def generate(self, messages: str | Iterable[Message], **options: Unpack[Options]) -> Reply:
        with closing(self.stream(messages, **options)) as stream:
            return stream.reply

    def sample(
        self, messages: str | Iterable[Message], temperatures: Iterable[float], **options: Unpack[Options]
    ) -> list[Reply]:
        """An independent reply at each temperature, all written at once."""
        chat, seed = Request.of(messages, options).messages, options.get("seed")
        requests = [
            Request.of(chat, {**options, "temperature": temperature, "seed": None if seed is None else seed + number})
            for number, temperature in enumerate(temperatures)
        ]
        return self.write_many(requests) if requests else []

    def parse(self, messages: str | Iterable[Message], form: type[Form], **options: Unpack[Options]) -> Form:
        """A reply in the form of a pydantic model. It is checked here, as no server enforces all of a schema."""
        options["json_schema"] = form
        reply = self.generate(messages, **options)
        if reply.finish_reason == "refusal":
            raise ModelError(f"{self.name} refused to answer. {reply.text}".strip())
        if reply.finish_reason != "stop":
            raise ModelError(f"The reply of {self.name} was cut short. Raise max_tokens, or shorten the prompt.")
        try:
            return form.model_validate_json(reply.text)
        except ValidationError as invalid:
            raise ModelError(f"The reply of {self.name} is no {form.__name__} ({_first_problem(invalid)}).") from None


def _first_problem(invalid: ValidationError) -> str:
    problem = invalid.errors()[0]
    fault = "there is no such name" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"{'.'.join(map(str, problem['loc'])) or 'JSON'}: {fault.removeprefix('Value error, ')}"

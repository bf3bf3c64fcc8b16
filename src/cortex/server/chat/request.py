"""A request for a chat completion: what Cortex obeys, what it may ignore, and what it must refuse."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cortex.server.operations import Amount
from cortex.server.problems import Problem

# These never change a reply.
_HARMLESS = {"metadata", "parallel_tool_calls", "prediction", "safety_identifier", "service_tier", "store", "user"}
_HARMLESS |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
# Many clients send these whether or not the user chose them, with a value that asks for nothing.
_IDLE_VALUES: dict[str, list[object]] = {
    "frequency_penalty": [0],
    "presence_penalty": [0],
    "logit_bias": [{}],
    "logprobs": [False],
    "top_logprobs": [0],
    "modalities": [["text"]],
    "reasoning_effort": ["none"],
    "verbosity": ["medium"],
    "tools": [[]],
    "tool_choice": ["none", "auto"],
    "functions": [[]],
    "function_call": ["none", "auto"],
}

Tokens = Annotated[int | None, Field(ge=1, lt=2**31)]
Stop = Annotated[str, Field(min_length=1, max_length=1000)]


def unsupported(name: str, advice: str = "Leave it out.") -> Problem:
    return Problem(400, f"The parameter {name} is not supported. {advice}", param=name, code="unsupported_parameter")


class Part(BaseModel):
    type: Literal["text"]
    text: str

    @model_validator(mode="before")
    @classmethod
    def _only_text(cls, part: Any) -> Any:
        if isinstance(part, dict) and part.get("type", "text") != "text":
            raise ValueError(f"only text is supported, and this is {part['type']!a:.40}")
        return part


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | Annotated[list[Part], Field(fail_fast=True)]
    tool_calls: Annotated[list[Any] | None, Field(max_length=0)] = None
    function_call: None = None

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)


class NamedSchema(BaseModel):
    definition: dict[str, Any] = Field(alias="schema")


class ResponseFormat(BaseModel):
    model_config = ConfigDict(extra="forbid")  # other servers take a `schema` here

    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError('the type "json_schema" and the field json_schema go together')
        return self

    @property
    def required_schema(self) -> dict[str, Any] | None:
        if self.json_schema:
            return self.json_schema.definition
        return {"type": "object"} if self.type == "json_object" else None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: Annotated[str, Field(max_length=200, examples=["cortex-memory", "cortex-direct"])]
    messages: Annotated[list[Message], Field(min_length=1, max_length=10_000, fail_fast=True)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Annotated[int | None, Field(ge=1, le=16)] = None
    max_tokens: Tokens = None
    max_completion_tokens: Tokens = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    seed: Annotated[int | None, Field(ge=-(2**63), lt=2**64)] = None
    temperature: Annotated[float | None, Field(ge=0, le=2)] = None
    top_p: Annotated[float | None, Field(ge=0, le=1)] = None
    top_k: Annotated[int | None, Field(ge=0, lt=2**31)] = None
    min_p: Annotated[float | None, Field(ge=0, le=1)] = None
    response_format: ResponseFormat | None = None
    budget: Amount = None

    def refuse_unsupported(self) -> None:
        for name, value in (self.model_extra or {}).items():
            if not (value is None or name in _HARMLESS or value in _IDLE_VALUES.get(name, [])):
                raise unsupported(name)

    @property
    def choices(self) -> int:
        return self.n or 1

    @property
    def token_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []

    @property
    def required_schema(self) -> dict[str, Any] | None:
        return self.response_format.required_schema if self.response_format else None

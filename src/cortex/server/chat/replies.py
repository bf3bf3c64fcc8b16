"""What a model sends back, and its two forms on the wire: one completion, or a stream of chunks."""

import json
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from cortex.errors import CortexError
from cortex.server.problems import Problem

FinishReason = Literal["stop", "length", "content_filter"]
Json = dict[str, Any]


class Ending(NamedTuple):
    """A finished choice."""

    text: str
    finish_reason: FinishReason
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    record: Json


# For the choice with this index: more text, something that happened on the way, or its end.
Piece = tuple[int, str | Json | Ending]
# Pieces come in runs of all that are ready, so that a stream that falls behind catches up in one write.
Pieces = AsyncIterator[list[Piece]]


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]

    @staticmethod
    def of(endings: list[Ending]) -> "Usage":
        read, written = endings[0].prompt_tokens, sum(ending.completion_tokens for ending in endings)
        return Usage(read, written, read + written, {"cached_tokens": endings[0].cached_tokens})


@dataclass(frozen=True)
class Said:
    content: str
    role: Literal["assistant"] = "assistant"
    refusal: None = None


@dataclass(frozen=True)
class Choice:
    index: int
    message: Said
    finish_reason: FinishReason
    logprobs: None = None


@dataclass(frozen=True, kw_only=True)
class Completion:
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: Usage
    cortex: Json
    """The memory's full answer, or the engine's record of the first choice."""


async def completion(model: str, pieces: Pieces) -> Completion:
    ended = {index: piece async for run in pieces for index, piece in run if isinstance(piece, Ending)}
    endings = [ended[index] for index in range(len(ended))]
    choices = [Choice(index, Said(ending.text), ending.finish_reason) for index, ending in enumerate(endings)]
    return Completion(**_heading(model), choices=choices, usage=Usage.of(endings), cortex=endings[0].record)


async def chunks(model: str, choices: int, pieces: Pieces, include_usage: bool) -> AsyncIterator[str]:
    """Server-sent events."""
    heading = _heading(model) | {"object": "chat.completion.chunk"} | ({"usage": None} if include_usage else {})
    endings: list[Ending] = []

    def chunk(index: int, delta: Json, finish_reason: FinishReason | None = None, **more: Json) -> str:
        choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
        return _event(json.dumps({**heading, "choices": [choice], **more}))

    def chunk_of(index: int, piece: str | Json | Ending) -> str:
        if isinstance(piece, Ending):
            endings.append(piece)
            return chunk(index, {}, piece.finish_reason, cortex=piece.record)
        return chunk(index, {"content": piece}) if isinstance(piece, str) else chunk(index, {}, cortex_event=piece)

    yield "".join(chunk(index, {"role": "assistant", "content": ""}) for index in range(choices))
    try:
        async for run in pieces:
            yield "".join(chunk_of(*piece) for piece in run)
    except (CortexError, OSError) as error:
        yield Problem.of(error).event()
        return
    if include_usage:
        yield _event(json.dumps({**heading, "choices": [], "usage": vars(Usage.of(endings))}))
    yield _event("[DONE]")


def _heading(model: str) -> Json:
    return {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}


def _event(data: str) -> str:
    return f"data: {data}\n\n"

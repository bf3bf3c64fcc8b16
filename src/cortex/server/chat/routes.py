"""/v1/models and /v1/chat/completions."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from fastapi.responses import StreamingResponse

from cortex.server.chat import memory, replies
from cortex.server.chat.engine import Engine
from cortex.server.chat.request import ChatRequest
from cortex.server.operations import Operations
from cortex.server.problems import Problem

_EVENTS = "text/event-stream"


@dataclass(frozen=True)
class Model:
    id: str
    created: int
    object: Literal["model"] = "model"
    owned_by: str = "cortex"


@dataclass(frozen=True)
class Models:
    data: list[Model]
    object: Literal["list"] = "list"


async def _until_sent() -> AsyncIterator[AsyncExitStack]:
    """For what must be held until the response has been sent or cut off, which is after its endpoint returns."""
    async with AsyncExitStack() as held:
        yield held


def router(operations: Operations, engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])
    models = {f"cortex-{name}": Model(f"cortex-{name}", int(time.time())) for name in ("memory", *engine.modes)}

    @routes.get("/models")
    async def list_models() -> Models:
        """The memory, and each of the engine's modes."""
        return Models(list(models.values()))

    @routes.get("/models/{model}")
    async def get_model(model: str) -> Model:
        if model not in models:
            message = f"There is no model {model}. Choose one of {', '.join(models)}."
            raise Problem(404, message, param="model", code="model_not_found")
        return models[model]

    @routes.post("/chat/completions", response_model=replies.Completion, responses={200: {"content": {_EVENTS: {}}}})
    async def chat(
        request: ChatRequest, held: Annotated[AsyncExitStack, Depends(_until_sent)]
    ) -> replies.Completion | StreamingResponse:
        """Reply to a conversation. A parameter that is not listed here, and would change the reply, is refused."""
        mode = (await get_model(request.model)).id.removeprefix("cortex-")
        request.refuse_unsupported()
        if mode == "memory":
            pieces = await memory.answer(operations, request)
        else:
            pieces = await held.enter_async_context(engine.reply(mode, request))
        if not request.stream:
            return await replies.completion(request.model, pieces)
        include_usage = bool(request.stream_options and request.stream_options.include_usage)
        return StreamingResponse(
            replies.chunks(request.model, request.choices, pieces, include_usage), 200, {}, _EVENTS
        )

    return routes

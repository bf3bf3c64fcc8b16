"""cortex-direct, -aware, -silent and -council: one engine, whose concurrent replies share a batch."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from cortex import progress
from cortex.server.chat.replies import Ending, FinishReason, Json, Piece, Pieces
from cortex.server.chat.request import ChatRequest, unsupported
from cortex.server.operations import Operations
from cortex.settings import Settings

if TYPE_CHECKING:
    from cortex.engine import AdaptiveGenerator, Event, GenerationResult, Replies

MODES = ("direct", "aware", "silent", "council")
_FINISH_REASONS: dict[str, FinishReason] = {"stop": "stop", "refusal": "content_filter"}
_EVENT_NAMES = {"DelegationEvent": "delegation", "WorkerResult": "result", "Vote": "vote"}


class Engine:
    """The model is the one in the settings. It is loaded for the first chat."""

    def __init__(self, operations: Operations, settings: Settings) -> None:
        self._operations, self._settings = operations, settings
        self._lane = operations.lane("chats", settings.server.max_chats)
        self._generator: AdaptiveGenerator | None = None
        self._loading = threading.Lock()
        model = settings.adaptive_engine.model
        is_remote = settings.backends.default == "api" or model.startswith(("openai:", "anthropic:"))
        self.modes = [mode for mode in MODES if not (is_remote and mode == "silent")]  # which needs the logits

    @asynccontextmanager
    async def reply(self, mode: str, request: ChatRequest) -> AsyncIterator[Pieces]:
        """Holds a place in the batch. Leaving the block gives it up, whether or not the reply is finished."""
        if request.budget is not None:
            raise unsupported("budget", "Only cortex-memory takes it.")
        async with self._lane.turn():
            with await self._lane.call(self._start, mode, request) as replies:
                yield self._relayed(replies) if request.stream else self._endings(replies)

    def close(self) -> None:
        if self._generator:
            self._generator.close()

    def _start(self, mode: str, request: ChatRequest) -> "Replies":
        with self._loading:
            if not self._generator:
                from cortex.engine import AdaptiveGenerator

                memory = self._operations.memory if self._settings.server.recall else None
                self._generator = AdaptiveGenerator(memory=memory, settings=self._settings)
        messages = [
            {"role": each.role.replace("developer", "system"), "content": each.text} for each in request.messages
        ]
        return self._generator.sample(
            messages,
            request.choices,
            request.token_limit,
            mode=mode,
            stop=request.stops,
            json_schema=request.required_schema,
            **self._sampling(request),
        )

    def _sampling(self, request: ChatRequest) -> dict[str, Any]:
        sampling = request.model_dump(include={"temperature", "top_p", "top_k", "min_p"})
        if request.seed is not None:
            sampling["seed"] = request.seed % 2**63
        if request.top_p == 0:  # OpenAI's way of asking for the likeliest token
            sampling |= {"top_p": None, "temperature": 0}
        elif request.temperature is None and request.choices > 1:  # at 0, all the choices would be the same
            sampling["temperature"] = self._settings.adaptive_engine.sampling.temperature or 1
        return sampling

    async def _endings(self, replies: "Replies") -> Pieces:
        def write() -> list[Piece]:
            return [(index, _piece(None, replies.results[index])) for index, event in replies if event is None]

        yield await self._lane.call_or_leave(write)

    async def _relayed(self, replies: "Replies") -> Pieces:
        """A thread of its own steps the replies, so that the batch never waits for the event loop or the network."""
        loop, ready = asyncio.get_running_loop(), asyncio.Queue[Piece | Exception | None]()

        def step() -> None:
            last: Exception | None = None
            try:
                with progress.watched_by(self._operations.activity):
                    for index, event in replies:
                        loop.call_soon_threadsafe(ready.put_nowait, (index, _piece(event, replies.results[index])))
            except Exception as error:
                last = error
            if not loop.is_closed():
                loop.call_soon_threadsafe(ready.put_nowait, last)

        threading.Thread(target=step, name="cortex-chat", daemon=True).start()
        while True:
            run = [await ready.get(), *(ready.get_nowait() for _ in range(ready.qsize()))]
            if pieces := [piece for piece in run if isinstance(piece, tuple)]:
                yield pieces
            if isinstance(run[-1], Exception):
                raise run[-1]
            if run[-1] is None:
                return


def _piece(event: "Event | None", result: "GenerationResult") -> str | Json | Ending:
    if event is None:
        counts = result.prompt_tokens, result.reused_tokens, result.total_tokens
        return Ending(result.text, _FINISH_REASONS.get(result.finish_reason, "length"), *counts, _record(result))
    return event if isinstance(event, str) else {"type": _EVENT_NAMES[type(event).__name__], **asdict(event)}


def _record(result: "GenerationResult") -> Json:
    """The result, less each layer's attention entropy, which is a hundred times the size of the text."""
    record = replace(result, entropy_signals=[]).to_dict()
    record["entropy_signals"] = [
        {"text": each.text, "logit_entropy": round(each.logit_entropy, 3), "spike": each.spike and asdict(each.spike)}
        for each in result.entropy_signals
    ]
    return record

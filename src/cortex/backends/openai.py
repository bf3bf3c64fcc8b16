"""The backend for OpenAI, and for servers that speak its protocol: Ollama, vLLM, llama-server."""

import math
import os
from typing import Any
from urllib.parse import urlsplit

import openai
from openai.types.chat import ChatCompletionChunk

from cortex.backends.context_window import context_window
from cortex.backends.protocol import FinishReason, Pieces, Request, Usage
from cortex.backends.remote import RemoteBackend
from cortex.errors import ModelError, SettingsError
from cortex.settings import BackendSettings

_ENDINGS: dict[str, FinishReason] = {"length": "length", "content_filter": "refusal"}
_MOST_STOPS = 4
_OPENAI, _OLLAMA_FINGERPRINT = "api.openai.com", "fp_ollama"
# OpenAI's reasoning models reject these by name. Ollama knows only max_tokens, so that is tried first.
_OPTIONAL = ("max_tokens", "temperature", "stop", "seed")


class OpenAIBackend(RemoteBackend):
    _section = "backends.api"

    def __init__(self, model: str, settings: BackendSettings) -> None:
        address, key = _address_and_key(settings)
        super().__init__("openai", model, key, settings)
        # A server of one's own may need no key, but the SDK insists on one.
        self._client = openai.OpenAI(base_url=address, api_key=key or "none", **self._limits)
        self._rejected = set[str]()
        self._context: int | None = None
        self._tells_context = self._client.base_url.host != _OPENAI

    @property
    def context(self) -> int | None:
        if self._context is None and self._tells_context:
            self._context = context_window(self._client, self._model)
            self._tells_context = self._context is not None
        return self._context

    def _ask(self, request: Request) -> Pieces:
        reason: FinishReason | None = None
        usage, refused, is_ollama = None, False, False
        with self._open(request) as chunks:
            for chunk in chunks:
                is_ollama |= chunk.system_fingerprint == _OLLAMA_FINGERPRINT
                if chunk.usage:
                    usage = Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
                for choice in chunk.choices or ():
                    if delta := choice.delta:
                        refused |= bool(delta.refusal)
                        yield delta.content or delta.refusal or ""
                    if choice.finish_reason:
                        reason = "refusal" if refused else _ENDINGS.get(choice.finish_reason, "stop")
        reason = self._ended(reason)
        return "context" if is_ollama and usage and self._overflowed(request, usage) else reason, usage

    def _overflowed(self, request: Request, usage: Usage) -> bool:
        """Where other servers refuse or stop, Ollama silently drops text: of the prompt, or to go on writing."""
        self._tells_context = True  # it may have been down when it was asked
        window = self.context or math.inf
        # It leaves out a chat's oldest turns first, as a local model does. A word takes at least one token.
        needed = [turn for turn in request.messages[:-1] if turn["role"] == "system"] + request.messages[-1:]
        if not sum(len(turn["content"].split()) for turn in needed) <= usage.prompt_tokens < window:
            raise ModelError(
                f"The prompt is too long for the context window of {self.name}, which read only "
                f"{usage.prompt_tokens:,} tokens of it. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
            )
        return usage.prompt_tokens + usage.completion_tokens > window

    def _open(self, request: Request) -> openai.Stream[ChatCompletionChunk]:
        while True:
            body = self._body(request)
            try:
                chunks: openai.Stream[ChatCompletionChunk] = self._client.chat.completions.create(**body)
                return chunks
            except openai.BadRequestError as error:
                unsupported = error.code in ("unsupported_parameter", "unsupported_value")
                if not (unsupported and error.param in _OPTIONAL and error.param in body):
                    raise
                self._rejected.add(error.param)

    def _body(self, request: Request) -> dict[str, Any]:
        body = {
            "model": self._model,
            "messages": request.messages,
            "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "stop": request.stop[:_MOST_STOPS] or None,
            "seed": request.seed,
            "response_format": _response_format(request),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        return {name: value for name, value in body.items() if value is not None and name not in self._rejected}


def _response_format(request: Request) -> dict[str, Any] | None:
    if request.json_schema is None:
        return None
    schema, strict = request.json_schema, False
    if isinstance(schema, type):  # OpenAI enforces only a strict schema, which the SDK can make from a class
        schema, strict = openai.pydantic_function_tool(schema)["function"]["parameters"], True
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, "strict": strict}}


def _address_and_key(settings: BackendSettings) -> tuple[str, str | None]:
    api = settings.api
    address = api.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    official = urlsplit(address).hostname == _OPENAI
    key = api.key.get_secret_value().strip() if api.key else None
    # OPENAI_API_KEY is for OpenAI, or for OPENAI_BASE_URL. Another server does not get to see it.
    if not key and (official or not api.base_url):
        key = os.environ.get("OPENAI_API_KEY", "").strip()
    if official and not key:
        raise SettingsError(
            "OpenAI needs a key: set OPENAI_API_KEY or backends.api.key. For another server, set backends.api.base_url."
        )
    return address, key

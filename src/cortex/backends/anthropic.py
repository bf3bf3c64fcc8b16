"""The backend for Claude: direct, on Amazon Bedrock or on Google Vertex."""

from importlib import import_module
from typing import Any

import anthropic

from cortex.backends.protocol import FinishReason, Pieces, Request, Usage
from cortex.backends.remote import RemoteBackend
from cortex.errors import InputError, ModelError, SettingsError, how_to_install
from cortex.settings import BackendSettings, LlmSettings

_ENDINGS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "context",
    "refusal": "refusal",
}
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CLOUD_LIBRARIES = {"bedrock": "boto3", "vertex": "google.auth"}
_OR_DIRECT = "To go to Anthropic directly, set ANTHROPIC_API_KEY and leave llm.provider unset."


class AnthropicBackend(RemoteBackend):
    """The API takes no temperature and no seed, so those of a request are not sent."""

    _section = "llm"

    def __init__(self, model: str, llm: LlmSettings, settings: BackendSettings) -> None:
        key = (llm.key.get_secret_value().strip() if llm.key else "") or None
        super().__init__("anthropic", model, key, settings)
        options = self._limits | {"base_url": llm.base_url, "open_telemetry": False}
        self._client = _connect(llm.provider_for(model), llm, key, options)
        self._key = key or getattr(self._client, "api_key", None)

    def _ask(self, request: Request) -> Pieces:
        reason, counts = None, dict[str, int]()
        with self._client.messages.create(**self._body(request)) as events:
            for event in events:
                if event.type == "content_block_delta" and event.delta.type == "text_delta":
                    yield event.delta.text
                elif event.type == "message_start":
                    counts |= event.message.usage.model_dump(exclude_none=True)
                elif event.type == "message_delta":
                    counts |= event.usage.model_dump(exclude_none=True)  # running totals
                    reason = event.delta.stop_reason or reason
        if reason and reason not in _ENDINGS:
            raise ModelError(f"{self.name} did not finish its reply ({reason}).")
        usage = Usage(sum(counts.get(name, 0) for name in _PROMPT_COUNTS), counts.get("output_tokens", 0))
        return self._ended(_ENDINGS.get(reason or "")), usage

    def _body(self, request: Request) -> dict[str, Any]:
        body = {
            "model": self._model,
            "system": "\n\n".join(turn["content"] for turn in request.messages if turn["role"] == "system"),
            "messages": [turn for turn in request.messages if turn["role"] != "system"],
            "max_tokens": request.max_tokens,
            "stop_sequences": [stop for stop in request.stop if stop.strip()],  # the API rejects blank ones
            "stream": True,
        }
        if not body["messages"]:
            raise InputError("Claude needs a message from the user.")
        if request.json_schema is not None:
            schema = anthropic.transform_schema(request.json_schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return {name: value for name, value in body.items() if value}


def _connect(provider: str, llm: LlmSettings, key: str | None, options: dict[str, Any]) -> Any:
    if provider == "direct":
        client = anthropic.Anthropic(api_key=key, **options)
        if not (client.api_key or client.auth_token or client.credentials):
            raise SettingsError("Anthropic needs a key: set ANTHROPIC_API_KEY or llm.key.")
        return client
    cloud = provider.title()
    try:
        import_module(_CLOUD_LIBRARIES[provider])
        if provider == "bedrock":
            return anthropic.AnthropicBedrock(api_key=key, aws_region=llm.region, **options)
        region, project = llm.region or anthropic.not_given, llm.project or anthropic.not_given
        return anthropic.AnthropicVertex(access_token=key, region=region, project_id=project, **options)
    except ImportError:
        raise ModelError(f"{cloud} needs more packages. {how_to_install('cloud')} {_OR_DIRECT}") from None
    except ValueError:
        raise SettingsError(f"Claude on {cloud} needs a region: set llm.region. {_OR_DIRECT}") from None

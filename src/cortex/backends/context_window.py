"""Asks an OpenAI-compatible server for a model's context window, which the protocol has no field for."""

from contextlib import suppress
from typing import Any

import openai

# A server that does not tell may reply with anything, and one that is down fails at the first chat.
_UNTOLD = (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError)


def context_window(client: openai.OpenAI, model: str) -> int | None:
    client = client.with_options(max_retries=0)
    for ask in (_listed, _loaded_by_ollama):
        with suppress(*_UNTOLD):
            if (tokens := int(ask(client, model))) > 0:
                return tokens
    return None


def _listed(client: openai.OpenAI, model: str) -> Any:
    """vLLM's field, or llama-server's. A server of one model answers to any name."""
    models = _get(client, "models")["data"]
    [entry] = models if len(models) == 1 else [each for each in models if each["id"] == model]
    return entry.get("max_model_len") or entry["meta"]["n_ctx"]


def _loaded_by_ollama(client: openai.OpenAI, model: str) -> Any:
    """Ollama chooses the window as it loads a model, which a request with no prompt makes it do."""
    api = client.with_options(base_url=client.base_url.join("../api/"))
    names = {model.lower(), f"{model.lower()}:latest"}

    def loaded() -> list[Any]:
        return [each["context_length"] for each in _get(api, "ps")["models"] if each["name"].lower() in names]

    if not (windows := loaded()):
        api.post("generate", body={"model": model}, cast_to=object)
    return (windows or loaded())[0]


def _get(client: openai.OpenAI, path: str) -> Any:
    return client.get(path, cast_to=object)

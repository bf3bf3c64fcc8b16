"""From a model string to its backend. An SDK is imported only when its model is named."""

from cortex.backends.local import LocalBackend
from cortex.backends.protocol import Backend
from cortex.errors import InputError, SettingsError
from cortex.settings import Settings, load_settings


def backend_for(model: str | None = None, settings: Settings | None = None) -> Backend:
    """`openai:NAME`, `anthropic:NAME` or a local model's name. None is the default of the settings."""
    settings = settings or load_settings()
    model = _default(settings) if model is None else model
    service, colon, name = model.partition(":")
    remote = bool(colon) and service in ("openai", "anthropic")
    if not (name if remote else model).strip():
        raise InputError(
            "Name a model: a Hugging Face id, a folder, a GGUF file, ollama:NAME, openai:NAME or anthropic:NAME."
        )
    if not remote:
        return LocalBackend(model, settings.adaptive_engine, settings.gpu, settings.cpu)
    if service == "openai":
        from cortex.backends.openai import OpenAIBackend

        return OpenAIBackend(name, settings.backends)
    from cortex.backends.anthropic import AnthropicBackend

    return AnthropicBackend(name, settings.llm, settings.backends)


def _default(settings: Settings) -> str:
    if settings.backends.default == "local":
        return settings.adaptive_engine.model
    if not settings.backends.api.model:
        raise SettingsError("backends.default is api, so backends.api.model must name a model.")
    return f"openai:{settings.backends.api.model}"

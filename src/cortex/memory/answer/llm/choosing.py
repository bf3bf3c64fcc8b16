"""From a model's name, or a backend of the caller's own, to its reasoner."""

import os
from pathlib import Path

from cortex.backends import Backend, BitNetBackend, LocalBackend, backend_for
from cortex.errors import InputError
from cortex.memory.answer.llm.calls import Calls
from cortex.memory.answer.llm.protocol import Reasoner
from cortex.memory.answer.llm.remote import RemoteReasoner
from cortex.settings import Settings


def reasoner_for(model: object, folder: Path, settings: Settings) -> Reasoner:
    """`folder` takes its caches, which hold the user's text."""
    calls, backend = Calls(folder / "calls.sqlite3"), _backend(model, settings)
    if isinstance(backend, LocalBackend):
        from cortex.memory.answer.llm.local import LocalReasoner

        return LocalReasoner(backend.decoder, calls, folder / "cartridges", settings)
    # Two servers may give one name to different models, and a caller's function has no lasting name at all.
    servers = settings.backends.api.base_url, os.environ.get("OPENAI_BASE_URL"), settings.llm.base_url
    return RemoteReasoner(backend, f"{model} {servers}" if isinstance(model, str) else None, calls)


def _backend(model: object, settings: Settings) -> Backend:
    if isinstance(model, Backend):
        return model
    if isinstance(model, str | os.PathLike):
        return backend_for(os.fspath(model), settings)
    if callable(model):
        return BitNetBackend(model)
    raise InputError("A model is a name, a Backend, or a function from text to text.")

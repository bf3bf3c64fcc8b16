"""Finds models in Ollama's store. It is only read, and Ollama need not be running."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from cortex.errors import ModelError

PREFIX = "ollama:"
_DEFAULTS = "registry.ollama.ai", "library"  # the host and the namespace
_SERVICE_STORE = Path("/usr/share/ollama/.ollama/models")  # where its Linux service keeps them
_NAME = re.compile(r"((?:\w[\w.-]*/){0,2}\w[\w.-]*)(?::(\w[\w.-]*))?")


class OllamaModel(NamedTuple):
    name: str  # as `ollama list` shows it, after the prefix
    weights: Path
    template: Path | None


def manifests() -> dict[str, Path]:
    """Every model's manifest, by its name. One lies at manifests/HOST/NAMESPACE/MODEL/TAG."""
    found = (path for store in reversed(_stores()) for path in _manifests_in(store))
    return {_shortest(*path.parts[-4:]): path for path in found}


def full_name(model: str) -> str:
    """With its tag, and without the host or the namespace if they are the usual ones."""
    if not (match := _NAME.fullmatch(model.removeprefix(PREFIX))):
        raise ModelError(f"{model!r} is not the name of one of Ollama's models, which looks like ollama:llama3.2:3b.")
    parts = match[1].split("/")
    return _shortest(*_DEFAULTS[: 3 - len(parts)], *parts, match[2] or "latest")


def find(model: str) -> OllamaModel:
    wanted, known = full_name(model), manifests()
    if not (name := next((name for name in known if name.casefold() == wanted.casefold()), None)):
        has = f"It has {', '.join(sorted(known))}." if known else "If it keeps them elsewhere, set OLLAMA_MODELS."
        raise ModelError(
            f"Ollama has no model {wanted.removeprefix(PREFIX)} in {' or '.join(map(str, _stores()))}. {has} "
            f"To get this one, run `ollama pull {model.removeprefix(PREFIX)}`."
        )
    layers = _layers(known[name])
    if "adapter" in layers:
        raise ModelError(f"{name} has a LoRA adapter, which Cortex cannot apply. Run it as openai:NAME, on Ollama.")
    if "model" not in layers:
        raise ModelError(f"{name} has no GGUF file on this machine. Run it as openai:NAME, on Ollama.")
    found = OllamaModel(name, layers["model"], layers.get("template"))
    for blob in found.weights, found.template:
        if blob and not os.access(blob, os.R_OK):
            raise ModelError(f"{blob}, a part of {name}, is missing or may not be read. Pull the model again.")
    return found


def _stores() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return [Path(chosen).expanduser()]
    return [Path.home() / ".ollama" / "models", *([_SERVICE_STORE] if os.access(_SERVICE_STORE, os.F_OK) else [])]


def _manifests_in(store: Path) -> list[Path]:
    try:
        return [path for path in store.glob("manifests/*/*/*/[!.]*") if path.is_file()]
    except OSError:
        return []


def _shortest(*parts: str) -> str:
    *path, tag = parts
    for default in _DEFAULTS:
        if path[0] != default:
            break
        del path[0]
    return f"{PREFIX}{'/'.join(path)}:{tag}"


def _layers(manifest: Path) -> dict[str, Path]:
    """The blobs, by the last word of their media type."""
    try:
        layers = json.loads(manifest.read_bytes())["layers"] or []
        digests = {layer["mediaType"].rpartition(".")[2]: layer["digest"] for layer in layers}
        if not all(re.fullmatch("sha256[:-][0-9a-f]{64}", digest) for digest in digests.values()):
            raise ValueError("a digest is malformed")
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise ModelError(f"Ollama's manifest {manifest} cannot be read ({error}). Pull the model again.") from error
    return {kind: manifest.parents[4] / "blobs" / digest.replace(":", "-") for kind, digest in digests.items()}

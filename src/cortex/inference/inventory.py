"""The models on this machine and the space that they take. Only what is in Cortex's own cache is ever removed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cortex.errors import InputError, ModelError
from cortex.inference import packs
from cortex.inference.gguf import ollama
from cortex.inference.gguf.names import HubName, is_gguf, models_among, parts_of


@dataclass
class StoredModel:
    name: str  # as --model takes it
    packed_bytes: int = 0
    four_bit_bytes: int = 0  # the part of those that is packed with cpu.weight_bits=4
    download_bytes: int = 0  # fetched by Cortex, and not yet packed
    original_bytes: int = 0  # of weights that other programs may use too
    original_in: str | None = None  # "huggingface", "ollama" or "path"
    keys: list[str] = field(default_factory=list, repr=False)  # of its entries in Cortex's cache


def stored_models() -> list[StoredModel]:
    models: dict[str, StoredModel] = {}
    snapshots = list(_snapshots())
    for where, sizes in ("huggingface", _hub_sizes(snapshots)), ("ollama", _ollama_sizes()):
        models |= {name: StoredModel(name, original_bytes=size, original_in=where) for name, size in sizes.items()}
    for entry in packs.entries(map(str, snapshots)):
        name = _name_of(entry.place) if entry.place else entry.key
        model = models.setdefault(name, StoredModel(name))
        model.packed_bytes += _size(entry.packs)
        model.four_bit_bytes += _size(filter(packs.is_int4, entry.packs))
        model.download_bytes += _size(entry.downloads)
        model.keys.append(entry.key)
        if (path := Path(name)).is_absolute() and os.access(path, os.R_OK):
            files = path.glob("*.safetensors") if path.is_dir() else map(path.with_name, parts_of(path.name))
            model.original_bytes, model.original_in = _size(files), "path"
    return sorted(models.values(), key=lambda model: model.name.casefold())


def find_model(name: str) -> StoredModel:
    """By any name that --model takes for it."""
    models, path = {model.name: model for model in stored_models()}, Path(name).expanduser()
    names = [str(path.with_name(parts_of(path.name)[0]).resolve() if path.name else path.resolve()), name]
    if name.startswith(ollama.PREFIX):
        names += [known for known in models if known.casefold() == ollama.full_name(name).casefold()]
    elif is_gguf(name) and (on_hub := HubName.parse(name)):
        prefix = f"{on_hub.repository}/"
        files = {known.removeprefix(prefix): model for known, model in models.items() if known.startswith(prefix)}
        chosen = on_hub.choose(file for file, model in files.items() if model.keys) or on_hub.choose(files)
        names.append(f"{prefix}{chosen}")
    if name and (found := next((models[known] for known in names if known in models), None)):
        return found
    raise InputError(f"There is no model {name!r} on this machine. `cortex models` lists those that are.")


def remove_model(model: StoredModel) -> None:
    """Delete its packs, and any download that Cortex had not yet packed."""
    for key in model.keys:
        packs.remove(key, model.name)


def _snapshots() -> Iterator[Path]:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE).glob("models--*/snapshots/*/")


def _name_of(place: str) -> str:
    """A folder in the Hugging Face cache goes by its repository's id."""
    *_, repository, parent, _ = "", "", *Path(place).parts
    is_snapshot = parent == "snapshots" and repository.startswith("models--")
    return repository.removeprefix("models--").replace("--", "/") if is_snapshot else place


def _hub_sizes(snapshots: list[Path]) -> dict[str, int]:
    files: dict[str, list[Path]] = {}
    for snapshot in snapshots:
        repository = _name_of(str(snapshot))
        files.setdefault(repository, []).extend(snapshot.glob("model*.safetensors"))
        for file in models_among(path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*")):
            files.setdefault(f"{repository}/{file}", []).extend(snapshot / part for part in parts_of(file))
    return {name: size for name, paths in files.items() if (size := _size(paths))}


def _ollama_sizes() -> dict[str, int]:
    sizes = {}
    for name in ollama.manifests():
        with suppress(ModelError):
            sizes[name] = _size([ollama.find(name).weights])
    return sizes


def _size(paths: Iterable[Path]) -> int:
    """A file with several links to it counts once."""
    total = 0
    for path in {path.resolve() for path in paths}:
        with suppress(OSError):  # a broken link, or a file that another process has just deleted
            total += path.stat().st_size
    return total

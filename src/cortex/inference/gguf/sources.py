"""Where a GGUF model's files are, and how to get them if it has to be packed."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cortex.errors import ModelError
from cortex.inference import packs
from cortex.inference.capacity import check_fits_in_memory
from cortex.inference.gguf import ollama
from cortex.inference.gguf.config import check_architecture
from cortex.inference.gguf.names import HubName, models_among, parts_of
from cortex.inference.hub import ModelFiles
from cortex.inference.packs import Origin


class Source(NamedTuple):
    origin: Origin
    fetch: Callable[[Path], list[Path]]  # given a folder for downloads, the file or its parts
    ollama_template: Path | None = None


def locate(model: str, revision: str | None, bits: int) -> Source:
    """`bits` are those that it will be packed with, which decide whether a download would fit in memory."""
    path = Path(model).expanduser()
    if model.startswith(ollama.PREFIX):
        name, weights, template = ollama.find(model)
        origin = Origin.of([weights, *([template] if template else [])], name)
        return Source(origin, lambda downloads: [weights], template)
    if not path.is_file() and (on_hub := HubName.parse(model)) and not Path(on_hub.repository).is_dir():
        return _on_hub(on_hub, revision, bits)
    paths = [path.absolute().with_name(part) for part in parts_of(path.name)]
    if missing := [part for part in paths if not part.is_file()]:
        raise ModelError(f"There is no file {missing[0]}.")
    return Source(Origin.of(paths, str(paths[0].resolve())), lambda downloads: paths)


def _on_hub(name: HubName, revision: str | None, bits: int) -> Source:
    """A file that is already packed or downloaded is taken with no network call."""
    files, at = ModelFiles(name.repository, revision), f"@{revision}" if revision else ""
    prefix = f"{name.repository}/"
    packed = [place[len(prefix) :].removesuffix(at) for place in packs.packed_places() if place.startswith(prefix)]
    cached = [path.relative_to(files.folder).as_posix() for path in files.folder.rglob("*")]
    file = name.choose(packed) or name.choose(cached) or _choose_online(name, files)

    def fetch(downloads: Path) -> list[Path]:
        parts = parts_of(file)
        if files.has(parts):
            return files.fetch(parts)
        check_fits_in_memory(prefix + file, sum(map(files.size, parts)) * 8 / _most_bits(file), bits)
        return files.downloading_to(downloads).fetch(parts)

    return Source(Origin(prefix + file + at, None), fetch)


def _choose_online(name: HubName, files: ModelFiles) -> str:
    names, architecture = files.listing()
    if not (file := name.choose(names)):
        choices = f"Name one of these, as {name.repository}/FILE: {', '.join(models_among(names))}."
        raise ModelError(
            f"{name.repository} has no GGUF file for {name.file or name.quantisation or 'the usual quantisations'}. "
            + (choices if models_among(names) else "It has none at all.")
        )
    if architecture not in (None, "clip"):  # the hub describes one file, which may be the vision encoder
        check_architecture(name.repository, architecture)
    return file


def _most_bits(file: str) -> int:
    """For a weight, with its share of the scales. It gives a low estimate of the weights from the file's size."""
    labels = re.findall(r"(?:^|[-_./])(?:[IT]?Q|B?F|FP)([1-8]|16|32)(?=[-_.])", file, re.IGNORECASE)
    return int(labels[-1]) + 1 if labels else 32

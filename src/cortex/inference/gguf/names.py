"""The names of GGUF models, and of the files that they stand for."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cortex.inference.gguf import ollama

# Every one is packed to the same size, so the most exact that is not larger than the pack comes first.
_PREFERRED = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "F16", "BF16")
_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w-]+)|/((?:\w[\w.+-]*/)*\w[\w.+-]*\.gguf))?", re.IGNORECASE)
_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)


class HubName(NamedTuple):
    """owner/repository-GGUF, owner/repository:QUANTISATION or owner/repository/FILE.gguf."""

    repository: str
    quantisation: str | None
    file: str | None

    @classmethod
    def parse(cls, model: str) -> "HubName | None":
        match = _ON_HUB.fullmatch(model)
        if match and (match[2] or match[3] or re.search(r"[-_]gguf\b", match[1].split("/")[1], re.IGNORECASE)):
            return cls(match[1], match[2], match[3])
        return None

    def choose(self, files: Iterable[str]) -> str | None:
        """The one of a repository's files that this name means, or the first part of it."""
        models = models_among(files)
        if self.file:
            return first if (first := parts_of(self.file)[0]) in models else None
        for wanted in [self.quantisation] if self.quantisation else _PREFERRED:
            ending = re.compile(rf"(^|[-_./]){wanted}\.gguf$", re.IGNORECASE)
            if matches := [file for file in models if ending.search(_PART.sub("", file))]:
                return min(matches, key=len)
        return models[0] if len(models) == 1 and not self.quantisation else None


def is_gguf(model: str) -> bool:
    path = Path(model).expanduser()
    if model.startswith(ollama.PREFIX):
        return True
    return not path.is_dir() and (path.is_file() or path.suffix.lower() == ".gguf" or bool(HubName.parse(model)))


def models_among(files: Iterable[str]) -> list[str]:
    """The GGUF files, less the vision encoders and the later parts of split files."""
    ggufs = {file for file in files if file.lower().endswith(".gguf") and "mmproj" not in file.lower()}
    return sorted(file for file in ggufs if parts_of(file)[0] == file)


def parts_of(file: str) -> list[str]:
    """The names of all the parts of a split file, given any one of them."""
    if not (match := _PART.search(file)) or not int(match[2]):
        return [file]
    return [_PART.sub(f"-{part + 1:05}-of-{match[2]}", file) for part in range(int(match[2]))]

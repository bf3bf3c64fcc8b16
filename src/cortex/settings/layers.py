"""Loads settings: defaults, the user's config folder, a named config folder, the environment, then flags."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from cortex.errors import SettingsError
from cortex.folders import user_folder
from cortex.settings.backends import BackendSettings, LlmSettings
from cortex.settings.cpu import CpuSettings
from cortex.settings.documents import read_yaml
from cortex.settings.engine import AdaptiveEngineSettings
from cortex.settings.focus import FocusSettings
from cortex.settings.gpu import GpuSettings
from cortex.settings.interventions import EvalSettings
from cortex.settings.memory import MemorySettings
from cortex.settings.section import Section, UnsetVariable
from cortex.settings.server import ServerSettings
from cortex.settings.workers import WorkerSettings

Key = tuple[str, ...]
Assignment = tuple[Key, Any, str]  # a key, its value, and where it was set

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_MAX_DEPTH = 8
_MOST_PROBLEMS = 20


class Settings(Section):
    memory: MemorySettings = MemorySettings()
    backends: BackendSettings = BackendSettings()
    llm: LlmSettings = LlmSettings()
    adaptive_engine: AdaptiveEngineSettings = AdaptiveEngineSettings()
    workers: WorkerSettings = WorkerSettings()
    focus: FocusSettings = FocusSettings()
    eval: EvalSettings = EvalSettings()
    server: ServerSettings = ServerSettings()
    cpu: CpuSettings = CpuSettings()
    gpu: GpuSettings = GpuSettings()

    @classmethod
    def declared(cls) -> dict[str, FieldInfo]:
        """Every setting's declaration, by dotted name."""
        return dict(_declared(cls, ""))


def load_settings(config: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Read every layer. `config` defaults to CORTEX_CONFIG; `overrides` has dotted keys and wins over the rest."""
    assignments = [assignment for file in _files(config) for assignment in _from_yaml(file)]
    for name, value in sorted(os.environ.items()):
        if name.startswith("CORTEX_") and "__" in name:
            assignments.append((tuple(name.removeprefix("CORTEX_").lower().split("__")), value, name))
    assignments += [(tuple(name.split(".")), value, "a flag") for name, value in (overrides or {}).items()]

    tree: dict[str, Any] = {}
    for key, value, _ in assignments:
        branch = tree
        for name in key[:-1]:
            if not isinstance(branch.get(name), dict):
                branch[name] = {}
            branch = branch[name]
        branch[key[-1]] = value
    try:
        return Settings.model_validate(tree)
    except ValidationError as invalid:
        problems = [_explain(problem, assignments) for problem in invalid.errors()[:_MOST_PROBLEMS]]
        more = invalid.error_count() - len(problems)
        raise SettingsError("\n".join(problems + [f"There are {more:,} more."] * bool(more))) from None


def _files(config: str | Path | None) -> list[Path]:
    folders = [user_folder("config")]
    if named := config or os.environ.get("CORTEX_CONFIG"):
        folders.append(Path(os.path.expanduser(named)))  # noqa: PTH111 (it leaves an unknown ~user as it is)
        if not folders[-1].is_dir():
            raise SettingsError(f"The config folder {named} does not exist.")
    files = [folder / name for folder in folders for name in ("settings.yaml", "settings.local.yaml")]
    return [file for file in files if file.exists()]


def _from_yaml(file: Path) -> Iterator[Assignment]:
    tree = read_yaml(file)
    if not isinstance(tree, dict):
        raise SettingsError(f"{file} must hold `section:` headings with `key: value` lines under them.")
    yield from _flatten(tree, (), str(file))


def _flatten(tree: Mapping[Any, Any], prefix: Key, origin: str) -> Iterator[Assignment]:
    if len(prefix) > _MAX_DEPTH:
        raise SettingsError(f"{origin} nests deeper than {_MAX_DEPTH} levels, under {prefix[0]}.")
    for name, value in tree.items():
        key = (*prefix, str(name))
        if isinstance(value, dict):
            yield from _flatten(value, key, origin)
        elif value is not None or ".".join(key) not in _headings():
            yield key, _expand(value), origin  # a heading with nothing under it sets nothing


@cache
def _headings() -> set[str]:
    return {name[:dot] for name in Settings.declared() for dot, character in enumerate(name) if character == "."}


def _expand(value: Any) -> Any:
    """Fill in `${NAME}`. This follows parsing, so a variable's value is never read as YAML."""
    if not isinstance(value, str):
        return value
    for name in _VARIABLE.findall(value):
        if name not in os.environ:
            return UnsetVariable(name)
    return _VARIABLE.sub(lambda match: os.environ[match[1]], value)


def _declared(section: type[Section], prefix: str) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from _declared(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _explain(problem: Mapping[str, Any], assignments: list[Assignment]) -> str:
    """Name the key and where it was set, never its value."""
    location = tuple(map(str, problem["loc"]))
    related = (each for each in reversed(assignments) if each[0][: len(location)] == location[: len(each[0])])
    key, value, origin = next(related, (location, None, "the defaults"))
    name = ".".join(key)[:200]
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, Settings.declared(), n=1)
        return f"Unknown setting {name} in {origin}." + (f" Did you mean {close[0]}?" if close else "")
    if isinstance(value, UnsetVariable):
        return f"{name} in {origin} needs the environment variable {value.name}, which is not set."
    return f"Bad value for {name} in {origin}: {problem['msg']}."

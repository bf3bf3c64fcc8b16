"""Reads and writes skills. A file's name is its skill's, and the user's file replaces a bundled one of that name."""

import re
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from cortex.errors import InputError, SettingsError
from cortex.folders import make_private, user_folder
from cortex.settings import read_yaml

_NAME = re.compile(r"[a-z0-9_-]{1,64}")
_NAME_RULE = "A skill's name is up to 64 letters, digits, _ and -."


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)


class Example(_Strict):
    task: str
    reply: str


class Skill(_Strict):
    description: str = Field(min_length=1)
    """What the delegating model is told that this expert is for."""
    instructions: str = Field(min_length=1)
    """The expert's system prompt."""
    examples: list[Example] = []
    temperature: float = Field(default=0, ge=0, allow_inf_nan=False)
    max_tokens: PositiveInt | None = None
    """Unset, it is workers.max_tokens."""


def load_skills() -> dict[str, Skill]:
    folders = Path(__file__).parent, user_folder("config") / "skills"
    files = (file for folder in folders for file in sorted(folder.glob("[!.]*")))
    return {file.stem.lower(): _read(file) for file in files if file.suffix.lower() in (".yaml", ".yml")}


def save_skill(name: str, skill: Skill, *, replace: bool = False) -> Path:
    """Keep a skill in the user's config folder, where every later engine finds it."""
    if not _NAME.fullmatch(name := name.lower()):
        raise InputError(_NAME_RULE)
    file = make_private(user_folder("config") / "skills") / f"{name}.yaml"
    if file.exists() and not replace:
        raise InputError(f"{file} exists already. Pass replace=True to write over it.")
    text = yaml.safe_dump(skill.model_dump(exclude_defaults=True), allow_unicode=True, sort_keys=False)
    file.write_text(text, encoding="utf-8")
    return file


def _read(file: Path) -> Skill:
    if not _NAME.fullmatch(file.stem.lower()):
        raise SettingsError(f"Rename {file}. {_NAME_RULE}")
    try:
        return Skill.model_validate(read_yaml(file))
    except ValidationError as invalid:
        problems = (f"{'.'.join(map(str, each['loc'])) or 'the file'}: {each['msg']}" for each in invalid.errors()[:5])
        raise SettingsError(f"{file} is not a valid skill ({'; '.join(problems)}).") from None

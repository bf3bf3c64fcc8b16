"""Named values, as in a row or in front matter: which of them label the text, and how they read as a sentence."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal
from zlib import crc32

from cortex.memory.lock import LOCK

Fields = dict[str, str]
Meaning = Literal["text", "id", "title", "author", "date", "thread", "role"]

# Likeliest first. Names are compared in lower case, by their letters alone.
_NAMES: dict[Meaning, str] = {
    "text": "text",
    "id": "id uuid recordid docid messageid",
    "title": "title subject headline",
    "author": "author authors authorname from sender speaker user username createdby",
    "date": "time timestamp datetime date createdat created createtime createddate datecreated published publishedat "
    "pubdate sentat sent ts datum fecha",
    "thread": "thread threadid conversationid sessionid chatid",
    "role": "role authorrole messagerole messageauthorrole",
}
_MODELS = {"assistant", "model", "ai", "gpt", "chatgpt", "bot"}
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?:\.\d+)? ?(?:[ap]\.?m\.?)?(?: ?(?:[a-z]{1,4}|[+-][\d:]+))?", re.IGNORECASE)


class Columns:
    """The meanings of a set of field names."""

    def __init__(self, names: Iterable[str]) -> None:
        by_letters: dict[str, list[str]] = {}
        for name in names:
            by_letters.setdefault(re.sub(r"[\W_]", "", name.lower()), []).append(name)
        self._names = {
            meaning: [name for synonym in synonyms.split() for name in by_letters.get(synonym, ())]
            for meaning, synonyms in _NAMES.items()
        }
        self._known = {name for names in self._names.values() for name in names}
        self._speakers = [*self._names["role"], *by_letters.get("sender", ())]

    def has(self, meaning: Meaning) -> bool:
        return bool(self._names[meaning])

    def pick(self, fields: Fields, meaning: Meaning) -> str | None:
        for name in self._names[meaning]:
            if value := fields.get(name):
                return value
        return None

    def when(self, fields: Fields) -> str | None:
        """The date as it is spelt, with the hour if that has a column of its own."""
        clock = ""
        for name in self._names["date"]:
            value = fields.get(name, "")
            if ":" in value[1:3] and _CLOCK.fullmatch(value):
                clock = value
            elif len(value) >= 4:
                return f"{value} {clock}" if clock and ":" not in value else value
        return None

    def others(self, fields: Fields, kept: Collection[str | None]) -> Iterator[tuple[str, str]]:
        """The fields that are in neither the text nor the label, given the values that went into those."""
        for name, value in fields.items():
            is_speaker = name in self._names["role"] and value.lower() in (*_MODELS, "user", "human")
            if not (is_speaker or (name in self._known and value in kept)):
                yield name, value

    def by_model(self, fields: Fields) -> bool:
        return bool(self._speakers) and any(fields.get(name, "").lower() in _MODELS for name in self._speakers)

    def only_labels(self, fields: Fields) -> bool:
        """Whether the fields say who, when and where, but nothing else."""
        return set(fields) <= {name for meaning, names in self._names.items() if meaning != "title" for name in names}


columns_of = lru_cache(maxsize=256)(Columns)


def flatten(record: Mapping[str, object], prefix: str = "", depth: int = 1) -> Fields:
    """Nested values under dotted names, as text, without the empty ones."""
    _check(depth)
    fields: Fields = {}
    for key, value in record.items():
        name = f"{prefix}{key.strip()}"
        if isinstance(value, dict):
            inner = flatten(value, f"{shortened(name)}.", depth + 1)
            if inner and not any(key.strip() in each for each in inner):  # Shortening cut it, so it is said once.
                fields[shortened(name)] = key.strip()
            fields |= inner
        elif spelt := value.strip() if isinstance(value, str) else spell(value, depth + 1):
            fields[name] = spelt
    return fields


def spell(value: object, depth: int = 1) -> str:
    if isinstance(value, dict):
        return f"({sentence(flatten(value, '', depth).items())})" if value else ""
    if isinstance(value, list):
        _check(depth)
        return ", ".join(filter(None, [spell(member, depth + 1) for member in value]))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def shortened(name: str) -> str:
    """A name that is fit to be repeated many times. Two that differ still do, or one's value would be lost."""
    if len(name) <= (most := LOCK.formats.name_characters):
        return name
    start = f"{name[: most // 4]}…{crc32(name.encode(errors='replace')):08x}…"
    return start + name[len(start) - most :]  # The end says most: the innermost keys, or a question's item.


def _check(depth: int) -> None:
    if depth > LOCK.formats.json_depth:
        raise RecursionError


def sentence(fields: Iterable[tuple[str, str]]) -> str:
    """A row that makes sense alone: "Name: Ada; Role: engineer"."""
    text = "; ".join([f"{name}: {value}" if name else value for name, value in fields if value])
    return " ".join(text.split()) if "\n" in text or "\r" in text else text

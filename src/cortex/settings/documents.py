"""Reads a YAML file within limits. With aliases, a few lines can stand for a billion values."""

from pathlib import Path
from typing import Any

import yaml

from cortex.errors import SettingsError

MAX_BYTES, MAX_VALUES, MAX_DEPTH = 256_000, 10_000, 32
_LONGEST_NUMBER = 100  # YAML reads 1:2:3… in base 60, in quadratic time


class _TooMuch(Exception):
    pass


class _BoundedLoader(yaml.SafeLoader):
    """It counts an alias as all that it stands for, and a long text as several values."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = self._values = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if self._depth >= MAX_DEPTH:
            raise _TooMuch(f"nests deeper than {MAX_DEPTH} levels")
        before, is_alias = self._values, self.check_event(yaml.AliasEvent)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node
        if is_alias:
            if node not in self._sizes:
                raise _TooMuch("nests deeper without end, as an alias stands inside its own anchor")
            self._values += self._sizes[node]
        else:
            self._values += 1 + len(node.value) // 100
            self._sizes[node] = self._values - before
        if self._values > MAX_VALUES:
            raise _TooMuch(f"holds more than {MAX_VALUES:,} values")
        if node.tag.endswith((":int", ":float")) and len(node.value) > _LONGEST_NUMBER:
            raise _TooMuch(f"holds a number of more than {_LONGEST_NUMBER} digits")
        return node


def read_yaml(file: Path) -> Any:
    """An empty file is an empty mapping. No message quotes the file, which may hold a secret."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise _TooMuch(f"is larger than {MAX_BYTES:,} bytes")
        return yaml.load(content, _BoundedLoader) or {}
    except OSError as error:
        raise SettingsError(f"{file} cannot be read: {error.strerror}.") from None
    except _TooMuch as excess:
        raise SettingsError(f"{file} {excess}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, ArithmeticError) as error:
        mark = getattr(error, "problem_mark", None)  # a value that does not fit its tag, as in `!!bool 7`, has none
        raise SettingsError(f"{file} is not valid YAML" + (f" at line {mark.line + 1}." if mark else ".")) from None

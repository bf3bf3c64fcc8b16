"""The Locator's addresses: a version of the partition, then a region, a community and a passage in it."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple, Self, TypeVar

from cortex.errors import InputError
from cortex.memory.tape import SideTape, Tape

WHOLE = 0
_BITS = 16
_ADDRESS = re.compile(r"@\d{1,9}(?:\.[1-9]\d{0,8}){0,3}", re.ASCII)

Codes = TypeVar("Codes")


def code_of(region: int, community: int) -> int:
    """An area as one number. A region's has community 0, and the whole's is 0."""
    return region << _BITS | community


def region_of(code: Codes) -> Codes:
    return code >> _BITS << _BITS  # type: ignore[operator, return-value]


def is_community(code: int) -> bool:
    return code != region_of(code)


def codes_in(area: int) -> range:
    return range(area, area + (1 if is_community(area) else 1 << _BITS if area else 2**31 - 1))


class Address(NamedTuple):
    version: int
    area: int = WHOLE
    card: int = 0

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not _ADDRESS.fullmatch(text := text.strip()):
            return None
        version, region, community, card = [*map(int, text[1:].split(".")), 0, 0, 0][:4]
        if max(region, community) >= 1 << (_BITS - 1):
            raise unknown(text)
        return cls(version, code_of(region, community), card)

    def __str__(self) -> str:
        parts = filter(None, (*divmod(self.area, 1 << _BITS), self.card))
        return ".".join([f"@{self.version}", *map(str, parts)])

    def keys(self, tape: Tape) -> list[int]:
        """The passages that were ever given this address, or one under it. Each community's most central are first."""
        keys = [key for _, packed in SideTape(tape).members(self.version, codes_in(self.area)) for key in _each(packed)]
        if not (keys := keys[self.card - 1 : self.card] if self.card else keys):
            raise unknown(str(self))
        return keys


def _each(packed: bytes) -> Iterator[int]:
    return (key for (key,) in struct.iter_unpack("<q", packed))


def unknown(address: str) -> InputError:
    return InputError(f"No map of this memory has had the address {address}. `cortex map` lists today's.")

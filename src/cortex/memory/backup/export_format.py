"""The export format: one JSON object a line. Each kind of line is declared here once, for writing and for reading."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from cortex.memory.tape import RECORD_PARAGRAPHS

FORMAT = 1
BLOCK_BYTES = 1 << 20
PLACES_IN_A_LINE = 50_000
LINE_BYTES = 32 << 20
_LINE_VALUES = 2_000_000  # parsed, each takes some tens of bytes, however short it is

Whole = Annotated[int, Field(ge=0, lt=2**63)]
Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Key = Annotated[bytes, Field(min_length=32, max_length=32)]


class Line(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class Opening(Line):
    kind: Literal["cortex-export"] = "cortex-export"
    format: Whole = FORMAT
    entries: Whole
    root: Hash


class Closing(Line):
    kind: Literal["end"] = "end"
    sha256: Hash


class RecordLine(Line):
    kind: Literal["record"] = "record"
    scope: str
    label: str
    paragraphs: Annotated[list[str], Field(min_length=1, max_length=RECORD_PARAGRAPHS)]
    salts: bytes


class TombstoneLine(Line):
    kind: Literal["tombstone"] = "tombstone"
    scope: str
    pieces: Annotated[int, Field(ge=1, le=RECORD_PARAGRAPHS + 1)]
    content: Hash


class BlockLine(Line):
    kind: Literal["block"] = "block"
    scope: str
    content: Annotated[bytes, Field(max_length=BLOCK_BYTES)]


class PlacesLine(Line):
    kind: Literal["places"] = "places"
    places: Annotated[list[tuple[Whole, Whole | None]], Field(max_length=PLACES_IN_A_LINE)]


class VersionLine(Line):
    kind: Literal["version"] = "version"
    header: str
    salts: Key
    erased_header: Hash | None = None


class SecretLine(Line):
    kind: Literal["secret"] = "secret"
    name: Literal["signing key", "fingerprint key"]
    value: Key


# Each of the rest is one row, and its kind names its table.


class Row(Line):
    kind: str


class Erasures(Row):
    kind: Literal["erasures"] = "erasures"
    erasure: Whole
    erased_at: str


class Fingerprints(Row):
    kind: Literal["fingerprints"] = "fingerprints"
    fingerprint: Integer
    entry: Whole
    erasure: Whole
    role: Whole
    among: Whole


class Partitions(Row):
    kind: Literal["partitions"] = "partitions"
    version: Whole
    size: Whole
    root: Key
    seed: Integer
    passages: Whole
    retired: Whole


class Members(Row):
    kind: Literal["members"] = "members"
    version: Whole
    area: Whole
    size: Whole
    keys: bytes


class Ties(Row):
    kind: Literal["ties"] = "ties"
    first: Whole
    second: Whole
    uses: Whole


class Relations(Row):
    kind: Literal["relations"] = "relations"
    first: Whole
    second: Whole
    spans: str


class GistLine(BaseModel):
    """The part of a gist's `lines` that erasure and the map rely on."""

    text: str
    quotes: list[tuple[Whole, Whole, Whole]]


class Gists(Row):
    kind: Literal["gists"] = "gists"
    passage: Whole
    model: str
    lines: str


ERASURE_ROWS: list[type[Row]] = [Erasures, Fingerprints]
SIDE_ROWS: list[type[Row]] = [Partitions, Members, Ties, Relations, Gists]

_OfTape = RecordLine | TombstoneLine | BlockLine | PlacesLine | VersionLine | SecretLine | Erasures | Fingerprints
_OfSideTape = Partitions | Members | Ties | Relations | Gists
ANY_LINE: TypeAdapter[Line] = TypeAdapter(Annotated[_OfTape | _OfSideTape | Closing, Field(discriminator="kind")])


def table_of(row: type[Row]) -> tuple[str, list[str]]:
    """Its name and its columns."""
    return row.model_fields["kind"].default, [name for name in row.model_fields if name != "kind"]


def is_too_large(line: bytes) -> bool:
    return len(line) > LINE_BYTES or (len(line) > _LINE_VALUES and sum(map(line.count, b",[{")) > _LINE_VALUES)

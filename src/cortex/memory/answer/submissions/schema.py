"""What another reasoner hands in to be certified. These types are also the schema that tools show it."""

from typing import Annotated, Literal, NotRequired, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

from cortex import verify
from cortex.errors import InputError
from cortex.memory.lock import LOCK

T = TypeVar("T")

_MOST = LOCK.submissions
_ONLY_THESE = ConfigDict(extra="forbid")
_Text = Annotated[str, Field(min_length=1, max_length=_MOST.quote_characters, pattern=r"\S")]


@with_config(_ONLY_THESE)
class SubmittedQuote(TypedDict):
    """Words copied exactly from the memory."""

    text: _Text
    record_id: NotRequired[Annotated[str | None, Field(description="The record that has them, as search names it.")]]


_Quotes = Annotated[
    list[_Text | SubmittedQuote],
    Field(max_length=_MOST.quotes, description="Sentences copied exactly from the memory."),
]


@with_config(_ONLY_THESE)
class SubmittedClaim(TypedDict):
    """One fact, or a few words that answer the question. The answer comes first."""

    text: _Text
    quotes: _Quotes
    rule: NotRequired[Annotated[str | None, Field(description=f"If it is worked out: {', '.join(verify.RULES)}.")]]


@with_config(_ONLY_THESE)
class SubmittedConnection(TypedDict):
    """Reads as FIRST because SECOND, or FIRST after SECOND. Claims are named by their places, from 0."""

    kind: Literal["because", "after", "before", "both mention", "both_mention"]
    first: Annotated[int, Field(ge=0, strict=True)]
    second: Annotated[int, Field(ge=0, strict=True)]
    quotes: NotRequired[_Quotes]


_CLAIMS, _CONNECTIONS = TypeAdapter(list[SubmittedClaim]), TypeAdapter(list[SubmittedConnection])


def validated(claims: object, connections: object) -> tuple[list[SubmittedClaim], list[SubmittedConnection]]:
    """Raises InputError, naming the place, for anything malformed or too large."""
    said = _parsed("claims", claims, _CLAIMS, _MOST.claims)
    tied = _parsed("connections", connections, _CONNECTIONS, _MOST.connections)
    if not said:
        raise InputError("There is no claim. Give at least one, with its text and its quotes.")
    if (size := len(str(said)) + len(str(tied))) > _MOST.characters:
        raise InputError(f"The claims and quotes have {size:,} characters, and the limit is {_MOST.characters:,}.")
    for number, claim in enumerate(said):
        if (rule := claim.get("rule")) is not None and rule not in verify.RULES:
            raise InputError(f"claims.{number}.rule: there is no such rule. The rules are {', '.join(verify.RULES)}.")
    for number, tie in enumerate(tied):
        if tie["first"] == tie["second"] or max(tie["first"], tie["second"]) >= len(said):
            raise InputError(f"connections.{number}: first and second must be two places from 0 to {len(said) - 1}.")
    return said, tied


def _parsed(name: str, given: object, adapter: TypeAdapter[list[T]], most: int) -> list[T]:
    if not isinstance(given, list | tuple) or len(given) > most:
        raise InputError(f"The {name} must be a list of at most {most}.")
    try:
        return adapter.validate_python(given)
    except ValidationError as error:
        # A quote may be of two shapes. The deepest complaint is about the one that was meant.
        problem = max(
            error.errors(), key=lambda each: (each["type"] not in ("string_type", "dict_type"), len(each["loc"]))
        )
        place = ".".join(str(part)[:40] for part in problem["loc"] if part not in ("constrained-str", "SubmittedQuote"))
        raise InputError(f"{name}.{place}: {problem['msg']}.") from None

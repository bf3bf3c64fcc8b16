"""Plans: what a question compiles to. A plan that can be built has passed its checks."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from cortex.memory.lock import LOCK

PARTS = "parts"
_REFERENCE = re.compile(r"#([1-9])\b")

# A step's wording may be a little longer than the question that it is made from.
Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2 * LOCK.answers.max_question_characters)
]
Unit = Literal["passage", "record", "file", "line", "sentence", "mention"]
Want = Literal["count", "share", "list", "any"]


class _Typed(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Locate(_Typed):
    """Find the spans that answer a question: or a summary of a topic."""

    primitive: Literal["locate"] = "locate"
    want: Literal["answer", "overview"] = "answer"
    question: Words | None = None

    @model_validator(mode="after")
    def _has_question(self) -> Self:
        if self.question is None and self.want != "overview":
            raise ValueError("locate needs a question")
        return self


class Scan(_Typed):
    """Apply a test to every passage, or to a sample. A literal test is words to find, and any other a statement."""

    primitive: Literal["scan"] = "scan"
    want: Want
    test: Words | None = None
    """Only a literal scan may have none, and everything then passes."""
    others: tuple[Words, ...] | None = None
    needs: Literal["all", "any", "none"] | None = None
    """Further words to find, and how many of them all a text must have."""
    literal: bool = False
    unit: Unit = "passage"
    kind: Words | None = None
    """What the question calls the texts, such as invoices. If any files are named so, only those are scanned."""

    @model_validator(mode="after")
    def _has_a_test(self) -> Self:
        if not self.literal and (self.test is None or self.others or self.needs):
            raise ValueError("a scan that is not literal takes one statement")
        return self

    @property
    def phrases(self) -> tuple[str, ...]:
        return (self.test, *(self.others or ())) if self.literal and self.test else ()


class Fold(_Typed):
    """Walk in time order. `about` is a topic (history) or two events (order)."""

    primitive: Literal["fold"] = "fold"
    want: Literal["history", "order"]
    about: tuple[Words, ...]

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        if len(self.about) != 1 + (self.want == "order"):
            raise ValueError("an order is about two events, and a history about one thing")
        return self


class Relate(_Typed):
    """Join across records: the path `between` two things, or a `question` in which #1 is the first step's answer."""

    primitive: Literal["relate"] = "relate"
    question: Words | None = None
    between: tuple[Words, Words] | None = None

    @model_validator(mode="after")
    def _joins_something(self) -> Self:
        if bool(self.between) == bool(self.question) or (self.question and not self.needs):
            raise ValueError("relate takes two things, or a question that uses an earlier step")
        return self

    @property
    def needs(self) -> set[int]:
        """The earlier steps whose answers it uses, counted from 0."""
        return {int(number) - 1 for number in _REFERENCE.findall(self.question or "")}

    def filled_in(self, answers: Sequence[str]) -> str:
        return _REFERENCE.sub(lambda reference: answers[int(reference[1]) - 1], self.question or "")


Step = Annotated[Locate | Scan | Fold | Relate, Field(discriminator="primitive")]


class Plan(_Typed):
    """Steps in order. The last one gives the answer, unless each answers a part of the question."""

    shape: str
    by: Literal["rules", "model"] = "rules"
    steps: tuple[Step, ...] = Field(min_length=1, max_length=LOCK.plans.steps)

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        used = set[int]()
        for number, step in enumerate(self.steps):
            needs = step.needs if isinstance(step, Relate) else set()
            if any(need >= number or not _names_a_thing(self.steps[need]) for need in needs):
                raise ValueError(f"step {number + 1} uses an answer that no earlier step gives")
            used |= needs
        if self.shape != PARTS and len(used) < len(self.steps) - 1:
            raise ValueError("a step's answer is never used")
        return self

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def in_hops(questions: Sequence[str]) -> Plan | None:
    """None unless each later question uses an earlier one's answer."""
    steps = [
        {"primitive": "relate" if _REFERENCE.search(words) else "locate", "question": words} for words in questions
    ]
    try:
        return Plan.model_validate({"shape": "multi-hop", "by": "model", "steps": steps}) if steps[1:] else None
    except ValidationError:
        return None


def _names_a_thing(step: Locate | Scan | Fold | Relate) -> bool:
    return (isinstance(step, Locate) and step.want == "answer") or (isinstance(step, Relate) and not step.between)

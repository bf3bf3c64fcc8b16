"""Forms that a reply can be held to, enforced token by token with llguidance."""

import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from cortex.errors import InputError, ModelError
from cortex.inference.tokens import without_surrogates


@dataclass(frozen=True)
class Constraint:
    grammar: str  # in any form that llguidance takes

    def __post_init__(self) -> None:
        failed, messages = LLMatcher.validate_grammar_with_warnings(self.grammar)
        if failed:
            raise InputError(f"The reply cannot be held to that form: {messages[0].strip()}")

    @classmethod
    def json_schema(cls, schema: Mapping[str, Any] | str) -> Self:
        # Left free to add white space, small models may write nothing else.
        spacing: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        try:
            grammar = LLMatcher.grammar_from_json_schema(schema if isinstance(schema, str) else dict(schema), spacing)
        except (ValueError, TypeError) as error:
            raise InputError(f"The schema is not valid JSON: {error}") from error
        return cls(grammar)

    @classmethod
    def regex(cls, pattern: str) -> Self:
        """The whole reply matches, in the syntax of Rust's regex crate."""
        return cls(LLMatcher.grammar_from_regex(_checked(pattern)))

    @classmethod
    def choice(cls, options: Iterable[str]) -> Self:
        if isinstance(options, str) or not (options := list(options)):
            raise InputError("A choice needs a list of one or more options.")
        literals = (json.dumps(_checked(option), ensure_ascii=False) for option in options)
        return cls(LLMatcher.grammar_from_lark("start: " + " | ".join(literals)))


def _checked(text: str) -> str:
    # A command line in another encoding arrives with surrogates.
    if not isinstance(text, str) or without_surrogates(text) != text:
        raise InputError(f"A pattern or a choice must be valid Unicode text, and {text!r} is not.")
    return text


@functools.lru_cache(maxsize=4)
def _vocabulary(spec: str, words: int, stop_tokens: frozenset[int]) -> LLTokenizer:
    try:
        return LLTokenizer(spec, n_vocab=words, eos_token=sorted(stop_tokens) or None)
    except ValueError as error:
        raise ModelError(f"This model's tokenizer cannot be used with a constraint: {error}") from error


class Guide:
    """Follows one reply through a constraint."""

    def __init__(self, constraint: Constraint, spec: str, words: int, stop_tokens: frozenset[int]) -> None:
        self._matcher = LLMatcher(_vocabulary(spec, words, stop_tokens), constraint.grammar, log_level=0)

    def mask(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """The logits, with minus infinity for each token that may not come next."""
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)]
        self._check()
        return np.where(allowed, logits, np.float32(-np.inf))

    def allowed(self) -> bytes:
        """A bit for each token, lowest first, which is set if it may come next."""
        bits = self._matcher.compute_bitmask()
        self._check()
        return bits

    def _check(self) -> None:
        if self._matcher.is_error():
            raise InputError(f"The reply cannot be held to that form: {self._matcher.get_error()[:300]}")

    def follow(self, token: int) -> bool:
        """Whether the reply is now complete."""
        self._matcher.consume_token(token)
        return self._matcher.is_stopped() and not self._matcher.is_error()

"""Puts text on one line."""

from collections.abc import Iterable


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def run_together(texts: Iterable[str]) -> str:
    """A text that is no whole sentence is kept from running into the next."""
    *earlier, last = map(collapse_whitespace, texts)
    return " ".join([*(text if text[-1] in ".!?…" else f"{text}." for text in earlier), last])

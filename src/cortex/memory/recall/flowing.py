"""Puts text on one line."""

from collections.abc import Iterable


def flowed(text: str) -> str:
    return " ".join(text.split())


def run_together(texts: Iterable[str]) -> str:
    """A text that is no whole sentence is kept from running into the next."""
    *earlier, last = map(flowed, texts)
    return " ".join([*(text if text[-1] in ".!?…" else f"{text}." for text in earlier), last])

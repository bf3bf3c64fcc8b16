"""Text from the user: typed a line at a time, or piped."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

import typer

from cortex import progress
from cortex.errors import InputError


def input_lines(as_json: bool) -> Iterable[str]:
    return (
        _typed_lines(as_json) if sys.stdin.isatty() else decoded(sys.stdin.buffer.read(), "Standard input").splitlines()
    )


def decoded(content: bytes, source: str) -> str:
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{source} is not text in UTF-8 or UTF-16. Convert it, as with iconv.") from None


def _typed_lines(as_json: bool) -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  (gives input() line editing and history)
    on_stdout = sys.stdout.isatty() and not as_json
    while True:
        try:
            typer.echo("\n" if on_stdout else "\n> ", nl=False, err=True)
            yield input("> " if on_stdout else "")
        except KeyboardInterrupt:
            progress.note("\nCtrl-D or /exit leaves.")
        except EOFError:
            typer.echo(err=True)
            return

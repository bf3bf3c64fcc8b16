"""What a scope may be called, and which scopes a caller may use."""

import re
from collections.abc import Iterable

from cortex.errors import InputError

Scopes = tuple[str, ...]
"""In order, and never empty. A caller with no limit has None."""

# ASCII, so that no two names look alike.
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_MOST = 64


class OutOfScope(InputError):
    """A caller that is limited to some scopes has asked for more."""


def scope_set(names: str | Iterable[str], allowed: Scopes | None = None) -> Scopes:
    """Check what a caller asks to be limited to. The refusal is the same whether or not a scope exists."""
    if not isinstance(names, Iterable):
        raise InputError("Give the scopes as a list of names.")
    scopes = tuple(sorted({_name(each) for each in ([names] if isinstance(names, str) else names)}))
    if not 0 < len(scopes) <= _MOST:  # an empty list must never come to mean "no limit"
        raise InputError(f"Name between 1 and {_MOST} scopes.")
    if allowed is not None and (beyond := [each for each in scopes if each not in allowed]):
        raise OutOfScope(f"This caller is limited to {', '.join(allowed)}, and may not use the scope {beyond[0]}.")
    return scopes


def scope_for_writing(scope: str | None, allowed: Scopes | None) -> str:
    """The scope that a write goes in, which is "" for none."""
    if scope is not None:
        return scope_set([scope], allowed)[0]
    if allowed and len(allowed) > 1:
        raise InputError(f"Say which scope this goes in: {' or '.join(allowed)}.")
    return allowed[0] if allowed else ""


def _name(name: str) -> str:
    if not (isinstance(name, str) and name.isascii() and _NAME.fullmatch(name.lower())):
        raise InputError(
            f"{name!a:.80} cannot name a scope. Use up to 64 ASCII letters, digits, dots, hyphens and underscores, "
            "beginning with a letter or a digit."
        )
    return name.lower()

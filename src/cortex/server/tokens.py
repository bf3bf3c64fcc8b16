"""Bearer tokens that are limited to some of one memory's scopes. Only their hashes are kept."""

import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count

from filelock import FileLock

from cortex.errors import InputError, StorageError
from cortex.folders import make_private, user_folder
from cortex.memory import Memory, OutOfScope, scope_set

_NAME = re.compile(r"\w[\w.@+-]{0,63}")


@dataclass(frozen=True)
class Token:
    name: str
    scopes: list[str]
    created: str


class Tokens:
    """They are kept in the data folder, so a memory that comes from someone else brings none with it."""

    def __init__(self, memory: Memory) -> None:
        self._is_limited = memory.scopes is not None
        self._file = user_folder("data") / "tokens" / f"{_digest(os.fsencode(memory.folder))[:24]}.json"

    def __iter__(self) -> Iterator[Token]:
        self._require_owner()
        return iter(self._load().values())

    def create(self, scopes: Iterable[str], name: str | None = None) -> tuple[Token, str]:
        """A new token and its secret, which cannot be had again."""
        limit, secret = list(scope_set(scopes)), f"cortex-scoped-{secrets.token_urlsafe(32)}"
        if name is not None and not _NAME.fullmatch(name):
            raise InputError("A token's name is up to 64 letters, digits and the signs _ . @ + -, with no spaces.")
        with self._changing() as tokens:
            taken = {each.name for each in tokens.values()}
            if name in taken:
                raise InputError(f"There is already a token called {name}. Revoke it, or choose another name.")
            name = name or next(each for n in count(1) if (each := f"{limit[0]}-{n}") not in taken)
            token = Token(name, limit, datetime.now(UTC).isoformat(timespec="seconds"))
            tokens[_digest(secret.encode())] = token
        return token, secret

    def revoke(self, name: str) -> Token:
        """A running server refuses it from the next request on."""
        with self._changing() as tokens:
            for digest, token in tokens.items():
                if token.name == name:
                    return tokens.pop(digest)
            raise InputError(f"There is no token called {name}. `cortex token list` names them.")

    def find(self, secret: bytes) -> Token | None:
        """The file is read each time. The look-up is by hash, so its timing tells nothing about a secret."""
        return self._load().get(_digest(secret))

    def _load(self) -> dict[str, Token]:
        try:
            return {digest: Token(**fields) for digest, fields in json.loads(self._file.read_bytes()).items()}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, AttributeError):
            raise StorageError(f"{self._file} is damaged. Delete it, and create each token again.") from None

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Token]]:
        self._require_owner()
        with FileLock(make_private(self._file.parent) / "tokens.lock", mode=0o600):
            yield (tokens := self._load())
            draft = self._file.with_suffix(".new")
            draft.touch(mode=0o600)
            with draft.open("w", encoding="ascii") as stream:
                json.dump({digest: asdict(token) for digest, token in tokens.items()}, stream, indent=2)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(self._file)

    def _require_owner(self) -> None:
        if self._is_limited:
            raise OutOfScope("Tokens are managed with the whole memory, and this caller is limited to scopes.")


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()

"""A checkpoint: the tape's size and root, signed with the memory's key. It tells nothing else about the text."""

import json
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from cortex import verify
from cortex.memory.tape.store import Tape

FORMAT = "cortex-checkpoint-1"


class Checkpoint(NamedTuple):
    size: int
    root: str
    key: str
    signature: str

    @classmethod
    def of(cls, tape: Tape) -> "Checkpoint":
        """It holds no time, so two processes that sign the same tape write the same bytes."""
        key, size = Ed25519PrivateKey.from_private_bytes(tape.signing_key()), tape.size()
        unsigned = cls(size, tape.root(size).hex(), key.public_key().public_bytes_raw().hex(), "")
        return unsigned._replace(signature=key.sign(verify.signed_bytes(unsigned._json())).hex())

    @classmethod
    def decode(cls, content: bytes) -> "Checkpoint":
        """Raises Invalid unless it is as `encode` wrote it, and signed by the key that it names."""
        try:
            fields = json.loads(content)
            found = cls(fields["tape"]["size"], fields["tape"]["root"], fields["key"], fields["signature"])
            if found.encode() != content or type(found.size) is not int or len(bytes.fromhex(found.root)) != 32:
                raise ValueError
            # The verifier's own Ed25519 is plain Python, and too slow for a checkpoint after every write.
            signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex(found.key))
            signer.verify(bytes.fromhex(found.signature), verify.signed_bytes(fields))
        except InvalidSignature:
            raise verify.Invalid("its signature does not match its contents") from None
        except (LookupError, TypeError, ValueError, RecursionError):
            raise verify.Invalid(f"it is not in the format {FORMAT}") from None
        return found

    def encode(self) -> bytes:
        return verify.canonical(self._json()) + b"\n"

    @property
    def file_name(self) -> str:
        """Another tape or key gives another name, so a rewritten memory never overwrites what exposes it."""
        return f"{self.size:012}-{self.root[:32]}-{self.key[:8]}.json"

    def _json(self) -> verify.Json:
        tape = {"size": self.size, "root": self.root}
        return {"format": FORMAT, "tape": tape, "key": self.key, "signature": self.signature}

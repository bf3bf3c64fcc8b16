"""Issues certificates: closed claims, the proofs of their quotes, and the memory's signature over it all."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cortex import verify
from cortex.errors import StorageError
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK_DIGEST
from cortex.memory.tape import Tape, View, prove_span


class ClosedClaim(NamedTuple):
    text: str
    closure: str
    quotes: Sequence[Span]
    basis: Mapping[str, Any] | None = None
    """For `derived`, the rule that the verifier re-computes. For `oracle`, the model that judged, and its score."""


class ClosedConnection(NamedTuple):
    """A tie between two of an answer's claims, which it names by their places."""

    kind: str
    first: int
    second: int
    text: str
    closure: str
    quotes: Sequence[Span] = ()
    basis: Mapping[str, Any] | None = None


def public_key(tape: Tape) -> str:
    return _key(tape).public_key().public_bytes_raw().hex()


def certify(
    view: View,
    question: str,
    claims: Sequence[ClosedClaim],
    refusal: str | None,
    report: Mapping[str, Any],
    *,
    connections: Sequence[ClosedConnection] = (),
    plan: Any = None,
    estimate: Any = None,
) -> dict[str, Any]:
    """`plan` and `estimate` are plain JSON, so they hold no NaN or infinity. They are signed, and not proven."""
    optional = {
        "connections": [_closed(view, each) for each in connections] or None,
        "plan": plan,
        "estimate": estimate,
    }
    certificate: dict[str, Any] = {
        "format": verify.FORMAT,
        "question": question,
        "refusal": refusal,
        "claims": [_closed(view, claim) for claim in claims],
        **{name: _as_json(value) for name, value in optional.items() if value is not None},
        # The names of files that it does not cite are no business of whoever is shown a certificate.
        "report": {**report, "unseen": len(report["unseen"])},
        "issued": datetime.now(UTC).isoformat(timespec="seconds"),
        "lock": LOCK_DIGEST,
        "tape": {"size": view.size, "root": view.tape.root(view.size).hex()},
        "key": public_key(view.tape),
    }
    if verify.fits_format_1(certificate):  # then a verifier that was copied before format 2 can check it too
        certificate["format"] = verify.FORMAT_1
    try:
        verify.verify_claims(certificate)
    except verify.Invalid as problem:
        raise StorageError(f"The answer cannot be certified: {problem}. `cortex audit` names any damage.") from None
    return certificate | {"signature": _key(view.tape).sign(verify.signed_bytes(certificate)).hex()}


def _closed(view: View, closed: ClosedClaim | ClosedConnection) -> dict[str, Any]:
    fields = {name: value for name, value in closed._asdict().items() if name not in ("quotes", "basis")}
    basis = {} if closed.basis is None else {"basis": _as_json(dict(closed.basis))}
    return {**fields, **basis, "quotes": [_quote(view, span) for span in closed.quotes]}


def _as_json(value: Any) -> Any:
    """What a reader of the saved file will have, so that it is what gets signed."""
    return json.loads(json.dumps(value, allow_nan=False))


def _quote(view: View, span: Span) -> dict[str, Any]:
    where = {"source": span.passage.source, "line": span.passage.line_of(span.start)}
    return {"text": span.text, **where, **prove_span(view.tape, view.size, span.passage.record, span.start, span.end)}


def _key(tape: Tape) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(tape.signing_key())

"""Certificates that agree with themselves, as anyone with a key of their own can make them, of any size and shape."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cortex import verify
from cortex.memory.tape import merkle

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
SALT, LABEL = bytes(16), {"kind": "record", "time": "2023-05-08"}


def signed(certificate):
    certificate = certificate | {"key": KEY.public_key().public_bytes_raw().hex()}
    return certificate | {"signature": KEY.sign(verify.signed_bytes(certificate)).hex()}


def forge(passage, claims, connections=(), quote=None, copies=1):
    """A tape of one record, from which each claim has `copies` of one quote."""
    label, text = (verify.leaf_hash(SALT + piece) for piece in (verify.canonical(LABEL), passage.encode()))
    proof = {"first": 1, "pieces": 2, "entry": 0, "path": [], "previous": "0" * 64}
    proof["label"] = {"salt": SALT.hex(), "path": [text.hex()]}
    proof["paragraphs"] = [{"text": passage, "salt": SALT.hex(), "path": [label.hex()]}]
    quotes = [{"text": quote or passage, "source": "a.txt", "line": 1, "label": LABEL, "proof": proof}] * copies
    return signed(
        dict.fromkeys(("question", "refusal", "issued", "report", "lock"))
        | {
            "format": verify.FORMAT,
            "claims": [{"closure": "verbatim", "quotes": quotes} | claim for claim in claims],
            "connections": list(connections),
            "tape": {"size": 1, "root": verify.entry_hash(bytes(32), 2, merkle.root_of([label, text])).hex()},
        }
    )


def derived(text, rule, *terms):
    return {"text": text, "closure": "derived", "basis": {"rule": rule, "terms": [[0, words] for words in terms]}}


def judged(text):
    return {"text": text, "closure": "oracle", "basis": {"model": "a-judge", "revision": "1", "score": 0.9}}


def mention(name):
    said = {"kind": "both_mention", "closure": "derived", "text": f"Both mention “{name}”.", "basis": {"name": name}}
    return said | {"first": 0, "second": 1, "quotes": []}


def large():
    """Valid ones, up to the limit on size."""
    prose = "Ada paid $900 for the boat on 3 May 2023, and sailed it yesterday. " * 12
    return {
        "one claim": forge(prose, [{"text": "the boat"}]),
        "100 claims": forge(prose, [{"text": "the boat"}] * 100),
        "1,500 claims": forge(prose, [{"text": "the boat"}] * 1500),
        "whole records": forge(prose * 19, [{"text": "the boat"}] * 120),
        "sums over whole records": forge(prose * 19, [derived("$1,800", "sum", "$900", "$900")] * 120),
        "paraphrases": forge(prose, [judged("Ada bought a boat.")] * 1500),
        "1,000 connections": forge(prose, [{"text": "the boat"}] * 2, [mention("Ada")] * 1000),
    }

import hashlib
import re

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from cortex import verify

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@settings(max_examples=300)
@given(JSON)
def test_canonical_json_matches_the_reference_library(value):
    assert verify.canonical(value) == rfc8785.dumps(value)


@settings(max_examples=12)
@given(st.binary(min_size=32, max_size=32), st.binary(), st.integers(0, 511))
def test_signatures_match_the_reference_library(seed, message, bit):
    private = Ed25519PrivateKey.from_private_bytes(seed)
    key, signature = private.public_key().public_bytes_raw(), private.sign(message)
    assert verify.signed_by(key, message, signature)
    assert not verify.signed_by(key, message + b".", signature)
    assert not verify.signed_by(key, message, (int.from_bytes(signature) ^ 1 << bit).to_bytes(64))


def test_a_key_that_would_accept_any_message_is_refused():
    neutral = (1).to_bytes(32, "little")
    assert not verify.signed_by(neutral, b"anything", neutral + bytes(32))


def test_hashes_have_the_prefixes_of_the_rfc():
    assert verify.leaf_hash(b"") == hashlib.sha256(b"\0").digest()
    assert verify.node_hash(b"a", b"b") == hashlib.sha256(b"\1ab").digest()


@settings(max_examples=400)
@given(st.lists(st.sampled_from(["a", "ab", " ", "  ", "\n\n ", "1", ",000", "-", "|", "界"]), max_size=12), st.data())
def test_a_span_is_the_first_match_that_splits_no_word(parts, data):
    text = "".join(parts)
    start = data.draw(st.integers(0, len(text)))
    needle = text[start : start + data.draw(st.integers(1, 8))]
    pattern = re.compile(r"\s+".join(map(re.escape, needle.split())))
    spans = (match.span() for at in range(len(text)) if (match := pattern.match(text, at)))
    whole = (span for span in spans if not any(verify.splits_a_word(text, end) for end in span))
    assert verify.find_span(needle, text) == (next(whole, None) if any(map(str.isalnum, needle)) else None)

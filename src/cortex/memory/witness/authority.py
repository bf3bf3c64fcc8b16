"""Gets and checks RFC 3161 timestamps. An authority is sent a hash and a nonce, and keeps nothing."""

import time
from contextlib import suppress
from datetime import datetime

import httpx2
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from rfc3161_client import TimestampRequestBuilder, VerificationError, VerifierBuilder, decode_timestamp_response

from cortex.memory.lock import LOCK
from cortex.network import http_client
from cortex.verify import Invalid

_CERTIFICATES_TAG = 0xA0


def as_pem(file: bytes) -> str:
    """The certificates in a file, and nothing else that it holds. Authorities publish them in both encodings."""
    found = x509.load_pem_x509_certificates(file) if b"-----BEGIN" in file else [x509.load_der_x509_certificate(file)]
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in found)


def stamp(url: str, roots: str, content: bytes) -> bytes:
    """The authority's reply, once checked. Raises OSError if there is none, and Invalid if it is no good."""
    request = TimestampRequestBuilder().data(content).build()
    reply = _post(url, request.as_bytes())
    stamped_at(reply, roots, content, request.nonce)
    return reply


def stamped_at(reply: bytes, roots: str, content: bytes, nonce: int | None = None) -> datetime:
    """When `content` existed, on the word of an authority whose certificate leads to one of `roots`."""
    try:
        response = decode_timestamp_response(_with_sorted_certificates(reply))
        trusted = x509.load_pem_x509_certificates(roots.encode())
        VerifierBuilder(roots=trusted, nonce=nonce).build().verify_message(response, content)
    except (VerificationError, ValueError) as error:
        raise Invalid(f"its timestamp does not verify ({error})") from None
    return response.tst_info.gen_time


def _with_sorted_certificates(reply: bytes) -> bytes:
    """rfc3161-client reads strict DER, where a set is sorted. OpenSSL sends a chain in its own order.

    The set lies outside what is signed, so sorting it changes nothing that is checked.
    """
    with suppress(IndexError):  # the library then says what is wrong
        signed_data = reply
        for place in (1, 1, 0):  # the token, its content, and what that wraps
            signed_data = _members(signed_data)[place]
        for certificates in (each for each in _members(signed_data) if each[0] == _CERTIFICATES_TAG):
            reply = reply.replace(b"".join(chain := _members(certificates)), b"".join(sorted(chain)))
    return reply


def _members(value: bytes) -> list[bytes]:
    """The parts of a constructed ASN.1 value, each with its tag and length."""

    def contents(at: int) -> tuple[int, int]:
        is_long, length = divmod(value[at + 1], 0x80)
        start = at + 2 + length * is_long
        return start, start + (int.from_bytes(value[at + 2 : start]) if is_long else length)

    (at, end), members = contents(0), []
    while at < end:
        members.append(value[at : (at := contents(at)[1])])
    return members


def _post(url: str, query: bytes) -> bytes:
    seconds, reply = LOCK.witness.timeout_seconds, b""
    headers = {"Content-Type": "application/timestamp-query", "Accept-Encoding": "identity"}
    deadline = time.monotonic() + seconds
    try:
        with (
            http_client() as client,
            client.stream("POST", url, content=query, headers=headers, timeout=seconds) as response,
        ):
            if response.status_code != httpx2.codes.OK:
                raise OSError(f"it replied with HTTP status {response.status_code}")
            for chunk in response.iter_raw():
                reply += chunk
                if len(reply) > LOCK.witness.max_file_bytes or time.monotonic() > deadline:
                    raise OSError("its reply is too long or too slow to be a timestamp")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise OSError(str(error) or type(error).__name__) from None
    return reply

"""Tells keys and binaries from documents, by a file's name and first bytes."""

import re
from typing import Literal

from cortex.memory.ingest.formats.catalogue import is_packed_document
from cortex.memory.ingest.formats.source import UnreadableError, decode, looks_wide, suffix_of

HEAD_BYTES = 8192

_KEY_SUFFIXES = {"env", "jks", "kdb", "kdbx", "keychain", "keystore", "keytab", "p8", "p12", "pfx", "ppk", "tfstate"}
_KEY_NAME = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.env\..*|[._]?(netrc|pgpass|htpasswd|npmrc|pypirc|git-credentials)|kubeconfig"
    r"|(credentials|secrets?)\.(json|ya?ml|toml|ini)|credentials|client_secret.*\.json|.*accesskeys\.csv"
    r"|.*\.tfstate\.backup|master\.key|server-token|settings\.local\.yaml"
)
# Each pattern needs the secret itself, so that a manual which only names the format is still read.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)? ?-{4,5}[\s\S]{0,300}?[A-Za-z0-9+/]{48}")
_KEY_FILE = re.compile(
    r"\s*(?:#.*\n)*(?:PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1\w{58}|\[.+\]\s+(?:\w.*\n){0,4}aws_secret_access_key)"
)
_PASSWORD_COLUMN = re.compile(r'(?:.*[,;\t])?"?(?:login_)?password"?[,;\t\r\n]', re.IGNORECASE)
_TEXT_BYTES = bytes([*b"\a\b\t\n\v\f\r\x1a\x1b", *range(32, 256)])


def skip_reason(name: str, head: bytes) -> Literal["key", "binary"] | None:
    """Why a file should be left out, judged by its base name and its first 8 KB."""
    suffix = suffix_of(name)
    if suffix in _KEY_SUFFIXES or _KEY_NAME.fullmatch(name.lower()):
        return "key"
    head = head[:HEAD_BYTES]
    if is_packed_document(suffix, head):
        return None
    if _is_binary(head):
        return "key" if suffix in ("key", "der") else "binary"
    # Dropping the zeros and the byte order mark uncovers a key that was saved as UTF-16.
    text = (head := head.replace(b"\0", b"")).decode("latin-1").lstrip("ï»¿ÿþ")
    if holds_private_key(head) or _KEY_FILE.match(text) or (suffix in ("csv", "tsv") and _PASSWORD_COLUMN.match(text)):
        return "key"
    return None


def holds_private_key(text: bytes) -> bool:
    return b"PRIVATE KEY" in text and _PRIVATE_KEY.search(text) is not None  # The plain search is the quicker by far.


def _is_binary(head: bytes) -> bool:
    # Compressed data has a control byte in ten. Text has a stray one at most, unless it is UTF-16 or UTF-32.
    if len(head.translate(None, _TEXT_BYTES)) <= 1 + len(head) // 100 and not looks_wide(head):
        return False
    try:
        text = decode(head)
    except UnreadableError:
        return True
    return len(text.encode().translate(None, _TEXT_BYTES)) > len(text) // 100

"""Tells documents from keys, binaries, editors' backups and Cortex's own output, by name and first bytes."""

import re
from collections.abc import Container
from typing import Literal

from cortex.memory.ingest.formats.catalogue import is_packed_document
from cortex.memory.ingest.formats.source import UnreadableError, decode, looks_wide, suffix_of

HEAD_BYTES = 8192

_KEY_SUFFIXES = {"env", "jks", "kdb", "kdbx", "keychain", "keystore", "keytab", "p8", "p12", "pfx", "ppk", "tfstate"}
_KEY_NAME = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.env\..*|[._]?(netrc|pgpass|htpasswd|npmrc|pypirc|git-credentials)|kubeconfig"
    r"|(credentials|secrets?)([._-](dev|development|local|prod|production|staging|test))?\.(json|ya?ml|toml|ini)"
    r"|credentials|client_secret.*\.json|.*accesskeys\.csv"
    r"|master\.key|server-token|settings\.local\.yaml"
)
_BACKUP_ENDINGS = "backup|bak|copy|old|orig|save|swp|tmp"
# What editors, file managers and people add to the name of a copy.
_COPY_MARKS = re.compile(
    r"^#|[#~]+$|^copy (\(\d+\) )?of |( ?\(.*?\)| - [^.]*| copy[^.]*|\.sync-conflict-[^.]*"
    rf"|[ ._-]~?(\d+|({_BACKUP_ENDINGS})\d*)~?)++(?=[.#~]|$)"
)
_ASSIGNMENT = re.compile(r"(?:\s*#.*\n)*\s*(?:export )?\w+=")
_BACKUP = re.compile(rf".*~|#[^/]*#|.*/#[^/]*#|.*\.bak|(?P<original>.+)\.(?:{_BACKUP_ENDINGS})", re.IGNORECASE)
_OWN_OUTPUT = re.compile(
    r"""\s*[\[{].*?(?:
        "(?:kind|format)":\s*"cortex-(?:export|certificate-\d+|checkpoint-\d+)"
        | "time_origin":[^,]*,\s*"added_at":[^,]*,\s*"model_written":  # a quote, as --json prints it
    )
    | <!doctype\ html>.{0,400}<title>Cortex\ trace</title>
    | SQLite\ format\ 3.{0,53}CRTX  # a tape, by its application id
    """,
    re.VERBOSE | re.DOTALL,
)
# Each pattern needs the secret itself, so that a manual which only names the format is still read.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)? ?-{4,5}[\s\S]{0,300}?[A-Za-z0-9+/]{48}")
_KEY_FILE = re.compile(
    r"\s*(?:#.*\n)*(?:PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1\w{58}|\[.+\]\s+(?:\w.*\n){0,4}aws_secret_access_key)"
)
_PASSWORD_COLUMN = re.compile(r'(?:.*[,;\t])?"?(?:login_)?password"?[,;\t\r\n]', re.IGNORECASE)
_TEXT_BYTES = bytes([*b"\a\b\t\n\v\f\r\x1a\x1b", *range(32, 256)])


def skip_reason(name: str, head: bytes) -> Literal["key", "cortex", "binary"] | None:
    """Why a file should be left out, judged by its base name and its first 8 KB."""
    name, head = name.lower(), head[:HEAD_BYTES]
    suffix, original = suffix_of(name), _COPY_MARKS.sub("", name)
    if any(suffix_of(each) in _KEY_SUFFIXES or _KEY_NAME.fullmatch(each) for each in {name, original}):
        return "key"
    if is_packed_document(suffix, head):
        return None
    # Dropping the zeros and the byte order mark uncovers what was saved as UTF-16.
    text = (narrow := head.replace(b"\0", b"")).decode("latin-1").lstrip("ï»¿ÿþ")
    if _OWN_OUTPUT.match(text):
        return "cortex"
    if _is_binary(head):
        return "key" if suffix_of(original) in ("key", "der") else "binary"
    has_passwords = suffix_of(original) in ("csv", "tsv") and _PASSWORD_COLUMN.match(text)
    is_dotenv = ".env." in name and _ASSIGNMENT.match(text)
    return "key" if holds_private_key(narrow) or _KEY_FILE.match(text) or has_passwords or is_dotenv else None


def is_backup(name: str, beside: Container[str]) -> bool:
    """An ending such as .old marks a backup only if its original is there: ChangeLog.old alone is a document."""
    found = _BACKUP.fullmatch(name)
    return found is not None and (found["original"] is None or found["original"] in beside)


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

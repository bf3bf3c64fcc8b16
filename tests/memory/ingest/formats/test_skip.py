import json
import random

import pytest

from cortex.memory.ingest.formats import read, skip_reason

PEM = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END PRIVATE KEY-----\n"
COPIES = (
    "prod.env~|prod.env.bak|#prod.env#|secrets (1).yaml|secrets - Kopie.yaml|Copy of id_rsa|prod.env.staging".split("|")
)
COPIES += "secrets copy 2.yaml|secrets.yaml.2024-01-05|credentials_old.json|prod.env.~2~|a.tfstate.backup".split("|")
NOISE = random.Random(0).randbytes(4000)


@pytest.mark.parametrize(
    ("name", "head", "reason"),
    [
        ("deploy", PEM.encode(), "key"),
        ("deploy.txt", PEM.encode("utf-16"), "key"),
        ("project-1f2e.json", json.dumps({"type": "service_account", "private_key": PEM}).encode(), "key"),
        ("putty.txt", b"PuTTY-User-Key-File-3: ssh-ed25519\n", "key"),
        ("aws", b"[default]\naws_access_key_id = A\naws_secret_access_key = B\n", "key"),
        ("logins.csv", b"name,url,username,password\n", "key"),
        ("ID_RSA", b"x", "key"),
        ("prod.env", b"A=1", "key"),
        *((name, b"A=1", "key") for name in COPIES),
        *(
            (name, b"import os", None)
            for name in ["credentials.py", "process.env.js", "secret-santa.yaml", "env (1).md"]
        ),
        *(
            (name, b"token: 1", "key")
            for name in ["secrets.yaml.bak2", "secrets.sync-conflict-20260102-1-ABC.yaml", "secrets.prod.yaml"]
        ),
        ("logins.csv.bak", b"name,url,username,password\n", "key"),
        ("notes.md", b'An export begins {"kind":"cortex-export"}.', None),
        ("client.p12", NOISE, "key"),
        ("tls.md", b"The file starts with -----BEGIN PRIVATE KEY----- and ends likewise.", None),
        ("photo.png", b"\x89PNG\r\n\x1a\n" + NOISE, None),
        ("other.png", b"\0" + NOISE, "binary"),
        ("program", b"\x7fELF" + bytes(500), "binary"),
        ("library.jar", b"PK\x03\x04" + NOISE, "binary"),
        ("build.log", b"\x1b[31mfailed\x1b[0m\n" * 50, None),
        ("日本語.txt", "これは日本語の文章です。".encode("utf-16"), None),
        ("old.doc", b"\xd0\xcf\x11\xe0" + NOISE, None),
        ("talk.key", b"PK\x03\x04" + NOISE, None),
        ("stdin", b"%PDF-1.7\n" + NOISE, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_skip_reason(name, head, reason):
    assert skip_reason(name, head) == reason


def test_a_key_far_down_a_note_is_not_read():
    (unread,) = read("servers.md", ("Some words. " * 1000 + PEM).encode())
    assert "private key" in unread.cause


def test_an_unsupported_document_is_named_with_the_way_out():
    (unread,) = read("Letter.PAGES", b"PK\3\4")
    assert "save it as .docx" in unread.cause

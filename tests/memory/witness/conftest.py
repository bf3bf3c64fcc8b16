"""An RFC 3161 authority on loopback: OpenSSL's, with a root, an intermediate and a certificate for stamping."""

import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from werkzeug import Response

_CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = stamping.pem
signer_key = stamping.key
certs = intermediate.pem
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256, sha512
ess_cert_id_alg = sha256
"""


def _issue(folder, name, issuer=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signer_name = issuer or (key, subject)
    span = now - timedelta(days=1), now + timedelta(days=1)
    draft = x509.CertificateBuilder(signer_name, subject, key.public_key(), x509.random_serial_number(), *span)
    draft = draft.add_extension(x509.BasicConstraints(ca=name != "stamping", path_length=None), critical=True)
    if name == "stamping":
        draft = draft.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING]), critical=True)
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(draft.sign(signer, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    return key, subject


@pytest.fixture
def authority(tmp_path_factory, httpserver, monkeypatch):
    """Set its `tamper` to change its replies. `queries` is all that it was sent."""
    folder = tmp_path_factory.mktemp("authority")
    _issue(folder, "stamping", _issue(folder, "intermediate", _issue(folder, "root")))
    _issue(folder, "stranger")
    (folder / "openssl.cnf").write_text(_CONFIG)
    (folder / "serial").write_text("01\n")
    monkeypatch.setenv("no_proxy", "*")
    this = SimpleNamespace(url=httpserver.url_for("/stamp"), root=folder / "root.pem", queries=[], tamper=Response)

    def stamp(request):
        this.queries.append(request.get_data())
        (folder / "query").write_bytes(request.get_data())
        command = "openssl ts -reply -config openssl.cnf -queryfile query"
        return this.tamper(subprocess.run(command.split(), cwd=folder, capture_output=True, check=True).stdout)

    httpserver.expect_request("/stamp", method="POST").respond_with_handler(stamp)
    return this

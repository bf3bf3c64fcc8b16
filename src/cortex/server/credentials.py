"""The bearer token: the one in the settings, or else a generated one that only its owner can read."""

import os
import re
import secrets

from filelock import FileLock

from cortex import progress
from cortex.errors import SettingsError
from cortex.folders import make_private, user_folder
from cortex.settings import Settings

_FITS_A_HEADER = re.compile(r"[!-~]+")


def server_token(settings: Settings) -> str:
    # An empty value, as an unset shell variable gives, must never mean that no token is needed.
    if token := settings.server.token and settings.server.token.get_secret_value().strip():
        if not _FITS_A_HEADER.fullmatch(token):
            raise SettingsError("server.token may hold only ASCII letters, digits and punctuation, with no spaces.")
        return token
    file = make_private(user_folder("data")) / "server-token"
    with FileLock(file.with_suffix(".lock"), mode=0o600):
        if file.exists() and os.name == "posix" and file.stat().st_mode & 0o077:
            progress.note(f"Other users could read {file}, so it now holds a new token.")
            file.unlink()
        file.touch(mode=0o600)
        if not _FITS_A_HEADER.fullmatch(token := file.read_text(encoding="latin-1").strip()):
            file.write_text((token := f"cortex-{secrets.token_urlsafe(32)}") + "\n", encoding="ascii")
    return token

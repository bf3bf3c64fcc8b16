"""Encrypts and decrypts whole memories, and changes their passphrases. The vault is loaded only when one is called."""

import shutil
from pathlib import Path

from cortex.errors import InputError
from cortex.folders import user_folder
from cortex.memory import arguments
from cortex.memory.arguments import Pathish
from cortex.memory.memory import Memory
from cortex.memory.tape import has_passphrase, is_encrypted
from cortex.settings import Settings, load_settings


def encrypt(path: Pathish | None = None, *, passphrase: str, settings: Settings | None = None) -> None:
    """Encrypt a memory in place, or make an empty encrypted one. Its root, key and certificates stay as they are."""
    from cortex.memory.tape import vault

    settings = settings or load_settings()
    if Memory.exists(folder := folder_of(path, settings)):
        vault.encrypt(folder, settings, passphrase)
        # A disposable memory may hold the same files in plain text, and is made again when it is needed.
        for disposable in (user_folder("cache") / "memories").glob("*"):
            if not is_encrypted(disposable):
                shutil.rmtree(disposable, ignore_errors=True)
    else:
        Memory(folder, settings=settings, passphrase=vault.checked(passphrase)).close()


def decrypt(path: Pathish | None = None, *, passphrase: str, settings: Settings | None = None) -> None:
    """Make an encrypted memory a plain one, in place."""
    from cortex.memory.tape import vault

    vault.decrypt(existing(path, settings or load_settings()), passphrase)


def change_passphrase(
    path: Pathish | None = None, *, passphrase: str, new: str, settings: Settings | None = None
) -> None:
    """Nothing is encrypted again, and processes that have the memory open go on."""
    from cortex.memory.tape import vault

    vault.change_passphrase(existing(path, settings or load_settings()), passphrase, new)


def folder_of(path: Pathish | None, settings: Settings) -> Path:
    if settings.memory.scopes is not None:
        raise InputError("Encryption is for the whole memory, and memory.scopes limits this caller to a part.")
    return arguments.folder(path, settings)


def existing(path: Pathish | None, settings: Settings) -> Path:
    if not Memory.exists(folder := folder_of(path, settings)):
        raise InputError(f"There is no memory at {folder}.")
    return folder


def uses_encryption(settings: Settings) -> bool:
    """Whether this user has a passphrase at hand, or keeps the default memory encrypted."""
    return has_passphrase(settings) or is_encrypted(arguments.folder(None, settings))

"""The vault: encryption at rest. SQLCipher holds the tapes, and the indexes are in RAM with a sealed copy on disk."""

import sys
from importlib.util import find_spec

from cortex.errors import StorageError, how_to_install

if sys.platform == "win32":
    raise StorageError("An encrypted memory keeps its indexes in a folder in RAM, and Windows has none.")
if not find_spec("sqlcipher3"):
    raise StorageError(f"An encrypted memory needs SQLCipher. {how_to_install('encryption')}")

from cortex.memory.tape.vault.converting import backing_up, change_passphrase, decrypt, encrypt
from cortex.memory.tape.vault.keys import checked, find_passphrase, read_passphrase
from cortex.memory.tape.vault.unlocking import unlock

__all__ = [
    "backing_up",
    "change_passphrase",
    "checked",
    "decrypt",
    "encrypt",
    "find_passphrase",
    "read_passphrase",
    "unlock",
]

"""The errors that Cortex raises on purpose. Each message names the cause and, where there is one, the way out."""


class CortexError(Exception):
    """The base of them all. The command line prints the message and exits with status 2."""


class InputError(CortexError, ValueError):
    """An argument or a file that cannot be used as given."""


class SettingsError(CortexError):
    """A setting that is misspelt, malformed or out of range."""


class ModelError(CortexError):
    """A model that cannot be fetched, loaded or run."""


class StorageError(CortexError):
    """Stored data that is missing, damaged, locked or from a newer release."""


def how_to_install(extra: str) -> str:
    package = f'".[{extra}]"'
    return f"In Cortex's folder, run `uv tool install {package}`, or in a virtual environment `pip install {package}`."

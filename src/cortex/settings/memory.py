"""Settings of the memory. Its tuned numbers and pinned models are in cortex.lock, which certificates bind."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from cortex.settings.engine import DEFAULT_MODEL
from cortex.settings.section import Section
from cortex.settings.server import Names


class OcrSettings(Section):
    enabled: bool = True
    """Read scans and pictures of text."""
    languages: Annotated[str, Field(pattern=r"^\w+(\+\w+)*$")] = "eng"
    """Tesseract's names for the languages of your scans, such as `eng+deu`."""
    data_folder: Path | None = None
    """A folder of Tesseract's `.traineddata` files. Unset, an installed Tesseract's are used, or else downloaded."""


class MemorySettings(Section):
    path: Path | None = None
    """The memory to use when none is named. Unset, it is `memory` in the data folder."""
    model: str = DEFAULT_MODEL
    """The language model that reads when the span reader is unsure, or `none`."""
    max_file_mb: PositiveInt = 1024
    """A larger file is reported as unread."""
    ocr: OcrSettings = OcrSettings()
    writer_wait_seconds: NonNegativeFloat = 600
    """How long a write waits for another process's write to end."""
    cached_memories: PositiveInt = 8
    """How many disposable memories of large inputs `ask QUESTION PATH...` keeps."""
    learning: bool = True
    """Strengthen the ties between passages that stood behind one answer."""
    cartridge_mb: NonNegativeInt = 512
    """The most disk that one memory's cartridges take. With 0, none are saved."""
    scopes: Names | None = None
    """Limit every command to the text in these scopes. Unset, there is no limit."""
    passphrase_file: Path | None = None
    """A file that holds the passphrase of an encrypted memory. While it is set, new memories are encrypted."""
    ram_folder: Path | None = None
    """A folder in RAM for the indexes of an encrypted memory while it is open. Unset, it is /dev/shm."""
    models_folder: Path | None = None
    """A folder of downloaded models, each under its Hugging Face id, for machines with no network."""

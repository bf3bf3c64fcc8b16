"""Settings of `cortex serve` and `cortex mcp`."""

from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from cortex.settings.section import Secret, Section

# The environment and --set can only give a string.
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)
]


class ServerSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. Any but a loopback one lets other machines connect, without encryption."""
    port: int = Field(default=8411, ge=0, le=65535)
    """The port to listen on. 0 takes a free one."""
    token: Secret = None
    """The bearer token. Unset, one is generated and kept in the data folder."""
    allowed_hosts: Names = ()
    """Host names that requests may be addressed to besides localhost, such as a proxy's."""
    allowed_origins: Names = ()
    """Other web pages that may call the server from a browser, such as `http://localhost:3000`."""
    ask_model: str | None = None
    """The language model that reads for questions to the memory, or `none`. Unset, it is `memory.model`."""
    recall: bool = False
    """Let the engine's models quote the memory in chats."""
    max_body_mb: PositiveInt = 4
    """The largest request, other than an upload."""
    max_upload_mb: PositiveInt = 256
    """The largest uploaded file."""
    max_chats: PositiveInt = 16
    """How many chats are written at once, in one batch."""
    max_queue: NonNegativeInt = 64
    """How many requests of one kind may wait for their turn. The next is refused."""

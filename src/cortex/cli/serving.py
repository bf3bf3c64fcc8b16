"""Commands that serve Cortex to other programs."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, command, open_memory, print_json, settings_from

if TYPE_CHECKING:
    from cortex.server import Server
    from cortex.settings import Settings

commands = typer.Typer()

Watch = Annotated[
    list[Path] | None, typer.Option(metavar="DIR", help="Add this folder, and keep it current. Repeat for more.")
]
AskModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="A model to reason about questions, in place of the built-in reader.")
]


@commands.command(rich_help_panel="Serving")
@command
def serve(
    port: Annotated[int | None, typer.Option(metavar="N", help="The port. 0 takes a free one.")] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The address, if not 127.0.0.1.")] = None,
    watch: Watch = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that chats.")] = None,
    ask_model: AskModel = None,
    recall: Annotated[bool, typer.Option("--recall", help="Let the model that chats quote the memory.")] = False,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Serve the web page, an OpenAI-compatible API, a REST API and MCP, until Ctrl-C."""
    from cortex.server import Server

    flags = {"server.port": port, "server.host": host, "server.ask_model": ask_model, "server.recall": recall or None}
    flags |= {"adaptive_engine.model": model, "backends.default": model and "local"}
    settings = _settings(config, overrides, flags)
    with open_memory(memory, settings, create=True) as opened:
        server = Server(opened, settings, watch or ())
        _announce(server, opened.folder, as_json)
        with suppress(KeyboardInterrupt):
            server.run()


@commands.command(rich_help_panel="Serving")
@command
def mcp(
    watch: Watch = None,
    ask_model: AskModel = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Serve the memory to an assistant, by MCP on standard input and output."""
    from cortex.server import mcp_server

    settings = _settings(config, overrides, {"server.ask_model": ask_model})
    with open_memory(memory, settings, create=True) as opened, suppress(KeyboardInterrupt):
        mcp_server(opened, settings, watch or ()).run()


@commands.command(rich_help_panel="Serving")
@command
def token(as_json: AsJson = False, config: Config = None, overrides: Overrides = None) -> None:
    """Print the bearer token that `cortex serve` asks for."""
    from cortex.server import server_token

    secret = server_token(settings_from(config, overrides))
    if as_json:
        print_json({"token": secret})
    else:
        print(secret)


def _settings(config: Path | None, overrides: list[str] | None, flags: Mapping[str, object]) -> "Settings":
    given = [f"{key}={value}" for key, value in flags.items() if value is not None]
    return settings_from(config, [*(overrides or []), *given])


def _announce(server: "Server", memory: Path, as_json: bool) -> None:
    from cortex.cli.terminal import printable, stdout

    addresses = {"url": server.url, "openai": f"{server.url}/v1", "mcp": f"{server.url}/mcp", "memory": str(memory)}
    if as_json:
        print_json(addresses)
    else:
        rows = {
            "Open": server.link if sys.stdout.isatty() else server.url,  # a log is no place for the token
            "OpenAI": addresses["openai"],
            "MCP": addresses["mcp"],
            "Token": "`cortex token` prints it",
            "Memory": addresses["memory"],
        }
        for name, value in rows.items():
            stdout.print(printable(f"{name:<8}", "bold") + printable(value), soft_wrap=True)
    sys.stdout.flush()

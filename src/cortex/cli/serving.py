"""Commands that serve Cortex to other programs."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cortex import progress
from cortex.cli.shell import (
    AsJson,
    Config,
    MemoryFolder,
    Overrides,
    Scopes,
    command,
    open_memory,
    print_json,
    settings_from,
)

if TYPE_CHECKING:
    from cortex.server import Server
    from cortex.settings import Settings

commands, tokens = typer.Typer(), typer.Typer()
commands.add_typer(tokens, name="token", rich_help_panel="Serving")

Watch = Annotated[
    list[str] | None,
    typer.Option(metavar="[SCOPE=]DIR", help="Add this folder, and keep it current. Repeat for more."),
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
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="auto (the default), cpu, cuda, cuda:N or mps.")
    ] = None,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Serve the web page, an OpenAI-compatible API, a REST API and MCP, until Ctrl-C."""
    from cortex.server import Server

    flags = {"server.port": port, "server.host": host, "server.ask_model": ask_model, "server.recall": recall or None}
    flags |= {"adaptive_engine.model": model, "backends.default": model and "local", "gpu.device": device}
    settings = _settings(config, overrides, flags)
    with open_memory(memory, settings, create=True, scopes=scopes) as opened:
        server = Server(opened, settings, _folders(watch))
        _announce(server, opened.folder, as_json)
        with suppress(KeyboardInterrupt):
            server.run()


@commands.command(rich_help_panel="Serving")
@command
def mcp(
    watch: Watch = None,
    ask_model: AskModel = None,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Serve the memory to an assistant, by MCP on standard input and output."""
    from cortex.server import mcp_server

    settings = _settings(config, overrides, {"server.ask_model": ask_model})
    with open_memory(memory, settings, create=True, scopes=scopes) as opened, suppress(KeyboardInterrupt):
        mcp_server(opened, settings, _folders(watch)).run()


@tokens.callback(invoke_without_command=True)
@command
def token(context: typer.Context, as_json: AsJson = False, config: Config = None, overrides: Overrides = None) -> None:
    """Print the bearer token that `cortex serve` asks for, or manage tokens that are limited to scopes."""
    if context.invoked_subcommand is None:
        from cortex.server import server_token

        _print_secret({"token": server_token(settings_from(config, overrides))}, as_json)


@tokens.command()
@command
def create(
    scopes: Annotated[list[str], typer.Option("--scope", metavar="NAME", help="What it opens. Repeat for more.")],
    name: Annotated[str | None, typer.Option(help="What to list and revoke it by.")] = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Make a token that opens only some scopes, and print it. It cannot be shown again."""
    from cortex.server import Tokens

    with open_memory(memory, settings_from(config, overrides)) as opened:
        made, secret = Tokens(opened).create(scopes, name)
    progress.note(f"This opens {', '.join(made.scopes)}. `cortex token revoke {made.name}` ends it.")
    _print_secret(asdict(made) | {"token": secret}, as_json)


@tokens.command("list")
@command
def list_tokens(
    memory: MemoryFolder = None, as_json: AsJson = False, config: Config = None, overrides: Overrides = None
) -> None:
    """Name the tokens that are limited to scopes."""
    from cortex.server import Tokens

    with open_memory(memory, settings_from(config, overrides)) as opened:
        listed = list(Tokens(opened))
    if as_json:
        print_json({"tokens": list(map(asdict, listed))})
    else:
        width = max((len(each.name) for each in listed), default=0)
        rows = [f"{each.name:<{width}}  {each.created[:10]}  {', '.join(each.scopes)}" for each in listed]
        print("\n".join(rows) or "This memory has no token that is limited to scopes.")


@tokens.command()
@command
def revoke(
    name: str, memory: MemoryFolder = None, as_json: AsJson = False, config: Config = None, overrides: Overrides = None
) -> None:
    """End a token. A running server refuses it at once."""
    from cortex.server import Tokens

    with open_memory(memory, settings_from(config, overrides)) as opened:
        revoked = Tokens(opened).revoke(name)
    if as_json:
        print_json({"revoked": asdict(revoked)})
    else:
        print(f"Revoked {revoked.name}.")


def _print_secret(document: dict[str, object], as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        print(document["token"])


def _folders(watch: list[str] | None) -> list[str | tuple[str, str]]:
    """SCOPE=DIR names a scope, unless there is a folder of just that name."""
    pairs = [(each, re.fullmatch(r"([\w.-]+)=(.+)", each)) for each in watch or []]
    return [(pair[1], pair[2]) if pair and not Path(each).is_dir() else each for each, pair in pairs]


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

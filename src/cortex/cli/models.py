"""The commands that list, fetch and remove local models."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cortex.cli.shell import AsJson, Config, Overrides, command, print_json, settings_from
from cortex.errors import InputError

if TYPE_CHECKING:
    from cortex.inference import StoredModel

commands = typer.Typer(name="models", help="List, fetch and remove the models on this machine.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A Hugging Face id, a folder, a GGUF file or ollama:NAME.")]
_PLACES = {"huggingface": "the Hugging Face cache", "ollama": "Ollama's store", "path": "your files"}
_SHORT_PLACES = {"huggingface": "HF cache", "ollama": "Ollama", "path": "your files"}  # so that names fit on a line


@commands.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@commands.command("list")
@command
def list_(as_json: AsJson = False) -> None:
    """List the models that are downloaded or packed, with their sizes."""
    from rich.filesize import decimal
    from rich.table import Column, Table

    from cortex.cli.terminal import printable, stdout
    from cortex.inference import stored_models

    models = stored_models()
    if as_json:
        return print_json({"models": list(map(_plain, models))})
    if not models:
        return stdout.print("No model is on this machine yet. `cortex models fetch NAME` gets one.")
    sizes = (Column(title, justify="right", no_wrap=True) for title in ("In Cortex", "Original"))
    table = Table(Column("Model", overflow="fold"), *sizes, "Kept in", box=None, pad_edge=False)
    for model in models:
        cells = (decimal(size) if size else "" for size in (_own_bytes(model), model.original_bytes))
        table.add_row(printable(model.name), *cells, _SHORT_PLACES.get(model.original_in or "", ""))
    stdout.print(table)
    four_bits = sum(model.four_bit_bytes for model in models)
    part = f", of which {decimal(four_bits)} have 4-bit weights" if four_bits else ""
    return stdout.print(f"\nCortex's own copies take {decimal(sum(map(_own_bytes, models)))}{part}.")


@commands.command()
@command
def fetch(name: Name, as_json: AsJson = False, config: Config = None, overrides: Overrides = None) -> None:
    """Download and prepare a language model now, so that it runs later with no network."""
    from cortex.cli.terminal import printable, stdout
    from cortex.inference import StoredModel, draft_model_for, find_model, load_decoder

    if name.startswith(("openai:", "anthropic:")):
        raise InputError(f"{name} runs on a server, so there is nothing to fetch.")
    settings = settings_from(config, overrides)
    draft_model_for(load_decoder(name, gpu=settings.gpu, cpu=settings.cpu), settings.adaptive_engine)
    try:
        model = find_model(name)
    except InputError:  # a folder that runs on PyTorch leaves nothing in any cache
        model = StoredModel(name)
    if as_json:
        return print_json(_plain(model))
    return stdout.print(printable(f"{model.name} is ready."), soft_wrap=True)


@commands.command()
@command
def remove(name: Name, as_json: AsJson = False) -> None:
    """Delete Cortex's own copy of a model. Files that other programs may use are left."""
    from rich.filesize import decimal

    from cortex.cli.terminal import printable, stdout
    from cortex.inference import find_model, remove_model

    remove_model(model := find_model(name))
    freed = _own_bytes(model)
    if as_json:
        return print_json(
            _plain(replace(model, packed_bytes=0, four_bit_bytes=0, download_bytes=0)) | {"freed_bytes": freed}
        )
    message = (
        f"Removed {model.name}, which frees {decimal(freed)}." if freed else f"Cortex has no copy of {model.name}."
    )
    if model.original_in:
        message += f" The original ({decimal(model.original_bytes)}) stays in {_PLACES[model.original_in]}."
    if model.original_in == "huggingface":
        message += f" To delete it: hf cache rm model/{'/'.join(model.name.split('/')[:2])}"
    if model.original_in == "ollama":
        message += f" To delete it: ollama rm {model.name.removeprefix('ollama:')}"
    return stdout.print(printable(message), soft_wrap=True)


def _own_bytes(model: StoredModel) -> int:
    return model.packed_bytes + model.download_bytes


def _plain(model: StoredModel) -> dict[str, Any]:
    return {name: value for name, value in asdict(model).items() if name != "keys"}

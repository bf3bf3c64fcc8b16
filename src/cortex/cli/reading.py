"""The commands that get text out of a memory."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cortex import progress
from cortex.cli import shell
from cortex.cli.lines import input_lines
from cortex.cli.saving import check_overwritable, save_certificate
from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, Scopes, command, open_memory, settings_from
from cortex.errors import InputError

if TYPE_CHECKING:
    from cortex.memory import Answer, Budget

commands = typer.Typer()

_MODEL = "A language model: a Hugging Face id, a folder, a GGUF file, ollama:NAME, openai:NAME or anthropic:NAME."

Model = Annotated[str | None, typer.Option(metavar="M", help=f"{_MODEL} With none, no language model reads.")]
AsOf = Annotated[
    str | None, typer.Option(metavar="DATE", help="Use the memory as it stood then: 2026-02-11, or 2026-02-11T09:30.")
]


@commands.command(rich_help_panel="Memory")
@command
def ask(
    question: Annotated[str, typer.Argument(help="Leave it out, or give -, to ask one after another.")] = "-",
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Answer from these alone.")] = None,
    model: Model = None,
    budget: Annotated[
        str | None, typer.Option(metavar="B", help="How much to read: tokens (50k), a time (30s) or all.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the plan that was run.")] = False,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the certificate here.")] = None,
    as_of: AsOf = None,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Answer a question with quotes and a certificate, or say why not."""
    from cortex.cli import render
    from cortex.memory import Budget, disposable_memory

    settings, paths = settings_from(config, overrides), paths or []
    if question == "-" and certificate:
        raise InputError("--certificate saves one answer's certificate, so it needs a question.")
    if paths and question != "-" and len(question.split()) == 1 and not Path(paths[0]).exists():
        raise InputError(f'{paths[0]} does not exist. If it is part of the question, put the question in "quotes".')
    dial = Budget(budget)
    if certificate:
        check_overwritable(certificate)
    if paths and not memory:
        opened = disposable_memory(*paths, settings=settings)
    else:
        opened = open_memory(memory, settings, create=bool(paths), scopes=scopes)
    if question == "-":
        with opened:
            options: dict[str, Any] = {"model": model, "budget": budget, "as_of": as_of}
            _converse(lambda line, history: opened.ask(line, *paths, history=history, **options), explain, as_json)
        return
    with opened, _stopping_on_interrupt(dial):
        answer = opened.ask(question, *paths, model=model, budget=dial, as_of=as_of)
    if certificate:
        save_certificate(answer.certificate, certificate)
    shell.show(answer, partial(render.answer, explain=explain), as_json)
    if answer.refusal:
        raise typer.Exit(shell.REFUSED)


def _converse(ask: "Callable[[str, list[dict[str, str]]], Answer]", explain: bool, as_json: bool) -> None:
    """Each line is a question, which may refer to those before it."""
    from cortex.cli import render
    from cortex.cli.terminal import stdout

    if sys.stdin.isatty():
        progress.note("Ask one question at a time. /clear starts a new conversation, and /exit or Ctrl-D ends it.")
    history, answers = list[dict[str, str]](), []
    for line in takewhile("/exit".__ne__, filter(None, map(str.strip, input_lines(as_json)))):
        if line == "/clear":
            history.clear()
            continue
        try:
            answer = ask(line, history)
        except InputError as error:
            if not sys.stdin.isatty():
                raise
            progress.note(str(error))
            continue
        history += [
            {"role": "user", "content": answer.understood or line},
            {"role": "assistant", "content": answer.text or ""},
        ]
        if as_json:
            answers.append(answer.to_dict())
        else:
            render.answer(answer, explain)
            stdout.print()
    if as_json:
        shell.print_json({"answers": answers})


@contextmanager
def _stopping_on_interrupt(budget: "Budget") -> Iterator[None]:
    """Under a budget, the first Ctrl-C ends the reading and gives the best answer so far. The second quits."""

    def stop(*_: object) -> None:
        budget.stop()
        signal.signal(signal.SIGINT, usual)

    usual = signal.getsignal(signal.SIGINT)
    if is_ours := budget.is_set and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, usual)


@commands.command(rich_help_panel="Memory")
@command
def calibrate(
    model: Annotated[str, typer.Option(metavar="M", help=_MODEL)],
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Measure how much text a model can use at once. Its reads are then sized by that."""
    from cortex.cli import render

    with open_memory(memory, settings_from(config, overrides)) as opened:
        shell.show(opened.calibrate(model), render.calibration, as_json)


@commands.command(rich_help_panel="Memory")
@command
def search(
    query: str,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many passages.")] = 10,
    rerank: Annotated[bool, typer.Option("--rerank", help="Reorder with the cross-encoder: slower, better.")] = False,
    as_of: AsOf = None,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """List the passages that best match a query."""
    from cortex.cli import render
    from cortex.memory import plain

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        hits = opened.search(query, k, rerank, as_of=as_of)
    if as_json:
        shell.print_json({"query": query, "hits": [plain(hit) for hit in hits]})
    else:
        render.hits(hits, query)


@commands.command(rich_help_panel="Memory")
@command
def show(
    reference: Annotated[str, typer.Argument(help="A record's id, SOURCE:LINE or SOURCE#PAGE.")],
    original: Annotated[bool, typer.Option("--original", help="Write the file's exact bytes to stdout.")] = False,
    as_of: AsOf = None,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Show a quote in its context, or give back a file."""
    from cortex.cli import render

    if original and (as_json or sys.stdout.isatty()):
        raise InputError("--original writes raw bytes: send them to a file with > FILE, and leave out --json.")
    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        if original:
            sys.stdout.buffer.write(opened.original(reference, as_of=as_of))
        else:
            shell.show(opened.show(reference, as_of=as_of), render.excerpt, as_json)

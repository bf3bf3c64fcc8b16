"""The commands that talk to a language model."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cortex import progress
from cortex.cli.engine_view import Trace, confirm_search, show_reply
from cortex.cli.lines import decoded, input_lines
from cortex.cli.shell import AsJson, Config, Overrides, command, open_memory, print_json, settings_from
from cortex.errors import InputError, ModelError

if TYPE_CHECKING:
    from cortex.engine import AdaptiveGenerator
    from cortex.settings import Settings

commands = typer.Typer()

INTERRUPTED = 130
_KEYS = "Ctrl-C stops a reply, /clear starts afresh, and Ctrl-D or /exit leaves."


def _option(panel: str | None, metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Model = Annotated[
    str | None,
    _option(None, "NAME", "A Hugging Face id, a folder, a GGUF file, ollama:NAME, openai:NAME or anthropic:NAME."),
]
Mode = Annotated[str | None, _option(None, "MODE", "aware (the default), silent, council or direct.", "--mode")]
Device = Annotated[str | None, _option(None, "NAME", "auto (the default), cpu, cuda, cuda:N or mps.")]
System = Annotated[str | None, _option(None, "TEXT", "Instructions for the model.")]
MaxTokens = Annotated[int | None, _option(None, "N", "The longest reply, in tokens.")]
Temperature = Annotated[float | None, _option("Sampling", "T", "0, the default, always takes the likeliest token.")]
TopP = Annotated[float | None, _option("Sampling", "P", "Draw from the likeliest tokens that add up to P.")]
TopK = Annotated[int | None, _option("Sampling", "K", "Draw from the K likeliest tokens.")]
MinP = Annotated[float | None, _option("Sampling", "P", "Leave out tokens under P times as likely as the best.")]
Seed = Annotated[int | None, _option("Sampling", "N", "Make the draws repeatable.")]
CouncilSize = Annotated[int | None, _option("Delegation", "N", "How many agents vote in council mode.")]
Web = Annotated[
    bool,
    typer.Option(
        "--web", help="Let the model search DuckDuckGo. Its queries leave this machine.", rich_help_panel="Delegation"
    ),
]
Recall = Annotated[
    bool, typer.Option("--recall", help="Let the model quote your default memory.", rich_help_panel="Delegation")
]
Recalled = Annotated[Path | None, _option("Delegation", "DIR", "Let the model quote this memory.")]
TraceFile = Annotated[
    Path | None, _option("Delegation", "FILE", "Write an HTML page of entropy, delegations and votes.")
]
_FORM = "Form of the reply"


@commands.command(rich_help_panel="Engine")
@command
def run(
    prompt: Annotated[str, typer.Argument(help="What to ask, or - to read it from standard input.")],
    model: Model = None,
    mode: Mode = None,
    device: Device = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = None,
    top_p: TopP = None,
    top_k: TopK = None,
    min_p: MinP = None,
    seed: Seed = None,
    stop: Annotated[list[str] | None, _option(_FORM, "TEXT", "End before this text. Repeat for more.")] = None,
    schema: Annotated[Path | None, _option(_FORM, "FILE", "JSON that follows this JSON schema.")] = None,
    regex: Annotated[str | None, _option(_FORM, "PATTERN", "Text that matches this regular expression.")] = None,
    choice: Annotated[list[str] | None, _option(_FORM, "TEXT", "One of these. Repeat for each.")] = None,
    council_size: CouncilSize = None,
    web: Web = False,
    recall: Recall = False,
    memory: Recalled = None,
    trace: TraceFile = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Stream a model's reply to one prompt, with the work that it delegates."""
    settings = _settings(config, overrides, device, max_tokens, temperature, top_p, top_k, min_p, seed)
    form = _form(schema, regex, choice)
    prompt = decoded(sys.stdin.buffer.read(), "Standard input") if prompt == "-" else prompt
    if not prompt.strip():  # before a download that may take minutes
        raise InputError("The prompt is empty.")
    page = Trace(trace)
    with _engine(settings, memory, recall, web, model=model, mode=mode, council_size=council_size) as engine:
        reply = engine.stream(prompt, system=system, stop=stop, **form)
        result = show_reply(reply, as_json)
    page.add(prompt, result, engine.name)
    if as_json:
        print_json(result.to_dict())
    if result.finish_reason == "interrupted":
        raise typer.Exit(INTERRUPTED)


@commands.command(rich_help_panel="Engine")
@command
def chat(
    model: Model = None,
    mode: Mode = None,
    device: Device = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = None,
    top_p: TopP = None,
    top_k: TopK = None,
    min_p: MinP = None,
    seed: Seed = None,
    council_size: CouncilSize = None,
    web: Web = False,
    recall: Recall = False,
    memory: Recalled = None,
    trace: TraceFile = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Talk with a model, a line at a time."""
    settings = _settings(config, overrides, device, max_tokens, temperature, top_p, top_k, min_p, seed)
    page = Trace(trace)
    with _engine(settings, memory, recall, web, model=model, mode=mode, council_size=council_size) as engine:
        _converse(engine, system, page, as_json)


def _converse(engine: "AdaptiveGenerator", system: str | None, page: Trace, as_json: bool) -> None:
    if typed := sys.stdin.isatty():
        progress.note(f"{engine.name}, in {engine.mode} mode. {_KEYS}")
    messages: list[dict[str, str]] = []
    turns = []
    for line in input_lines(as_json):
        if line.strip() == "/exit":
            break
        if line.strip() == "/clear":
            messages = []
        elif line.strip() == "/help":
            progress.note(_KEYS)
        elif line.strip():
            asked = [*messages, {"role": "user", "content": line}]
            try:
                result = show_reply(engine.stream(asked, system=system), as_json)
            except (InputError, ModelError) as error:
                if not typed:
                    raise
                advice = " /clear forgets the conversation so far." if isinstance(error, InputError) else ""
                progress.note(f"{error}{advice}")
                continue
            messages = [*asked, {"role": "assistant", "content": result.transcript}]
            page.add(line, result, engine.name)
            turns += [{"prompt": line, **result.to_dict()}] if as_json else []
            if result.finish_reason == "interrupted" and not typed:
                raise typer.Exit(INTERRUPTED)
    if as_json:
        print_json({"turns": turns})


@contextmanager
def _engine(
    settings: "Settings", folder: Path | None, recall: bool, web: bool, **options: Any
) -> Iterator["AdaptiveGenerator"]:
    """The memory is opened only on request, since its quotes go to the model, which may be remote."""
    from cortex.engine import AdaptiveGenerator

    with ExitStack() as stack:
        memory = stack.enter_context(open_memory(folder, settings)) if folder or recall else None
        engine = stack.enter_context(
            AdaptiveGenerator(memory=memory, web=web or None, confirm=confirm_search, settings=settings, **options)
        )
        if options["council_size"] and engine.mode != "council":
            progress.note(f"--council-size does nothing in {engine.mode} mode. Add --mode council.")
        if (web or memory) and engine.mode in ("direct", "council"):
            progress.note(f"No worker runs in {engine.mode} mode, so the web and the memory are not consulted.")
        yield engine


def _settings(config: Path | None, overrides: list[str] | None, *flags: str | float | None) -> "Settings":
    keys = ["max_tokens", *(f"sampling.{name}" for name in ("temperature", "top_p", "top_k", "min_p", "seed"))]
    keys = ["gpu.device", *(f"adaptive_engine.{key}" for key in keys)]
    changes = [f"{key}={value}" for key, value in zip(keys, flags, strict=True) if value is not None]
    return settings_from(config, [*(overrides or []), *changes])


def _form(schema: Path | None, regex: str | None, choice: list[str] | None) -> dict[str, Any]:
    import json

    from cortex.engine import Constraint

    if sum(form is not None for form in (schema, regex, choice)) > 1:
        raise InputError("Use only one of --schema, --regex and --choice.")
    if schema:
        try:
            return {"json_schema": json.loads(decoded(schema.read_bytes(), str(schema)))}
        except (ValueError, RecursionError) as error:
            raise InputError(f"{schema} is not valid JSON: {error}") from None
    if regex is not None:
        return {"constraint": Constraint.regex(regex)}
    return {"constraint": Constraint.choice(choice)} if choice else {}

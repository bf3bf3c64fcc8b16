"""The planner: a model where the user has chosen or agreed to one, and the rules otherwise or when it fails."""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from cortex.backends import Backend, backend_for
from cortex.errors import CortexError, ModelError
from cortex.focus.files import write_whole
from cortex.focus.plan.actions import Plan
from cortex.focus.plan.context import Context, Error, Tab
from cortex.focus.plan.drafts import Drafting
from cortex.focus.plan.explanation import explain
from cortex.focus.plan.prompt import TASKS, Prompt
from cortex.focus.plan.rules import rule_plan
from cortex.focus.policy import Arm
from cortex.folders import make_private
from cortex.settings import Settings

# For each provider: its name, its id for Claude, and the variable by which its SDK can be redirected.
_PROVIDERS = {
    "bedrock": ("Amazon Bedrock", "global.anthropic.claude-sonnet-5-5", "ANTHROPIC_BEDROCK_BASE_URL"),
    "vertex": ("Google Vertex", "claude-sonnet-5-5", "ANTHROPIC_VERTEX_BASE_URL"),
    "direct": ("Anthropic", "claude-sonnet-5-5", "ANTHROPIC_BASE_URL"),
}
_MOST_TOKENS = 4096  # a model's thinking counts too
_EXAMPLE = Context(
    now=7200,
    goal="Fix the login redirect",
    tabs=(
        Tab(id="1", title="Redirects - Flask documentation", url="https://flask.example/api?q=redirect", active=True),
        Tab(id="2", title="Inbox - me@mail.example", url="https://mail.example/u/0/#inbox", last_used=3600),
    ),
    errors=(Error(text="app/login.py:42: ValueError: rejected password=hunter2", t=7200),),
)


@dataclass(frozen=True)
class Offer:
    """What the user must see before agreeing to a remote model."""

    destination: str
    sample: str
    agreed: bool


class Planner:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings, self._seconds = settings, settings.focus.planner.timeout_seconds
        self._model = settings.focus.planner.model or f"anthropic:{_PROVIDERS[settings.llm.provider_for()][1]}"
        self._destination = _destination(self._model, settings)
        self._agreement = folder / "remote_agreement.json"

    @property
    def uses_model(self) -> bool:
        return self._model != "rules" and (self._destination is None or self._agreed())

    def plan(self, arm: Arm, context: Context, trigger: str = "", signals: Mapping[str, float] | None = None) -> Plan:
        """Returns within focus.planner.timeout_seconds."""
        rules = rule_plan(arm, context, trigger, signals)
        if arm not in TASKS or not self.uses_model:
            return rules
        drafting = Drafting(Prompt(arm, context), partial(self._ask, time.monotonic() + self._seconds))

        def by_model() -> Plan:
            cited, actions = drafting.run()
            explanation = explain(trigger, signals or {}, cited) if cited else rules.explanation
            written = {"explanation": explanation, "actions": tuple(actions), "notes": tuple(drafting.notes)}
            return rules.model_copy(update=written | {"source": self._model})

        try:
            return _within(self._seconds, by_model)
        except CortexError as error:
            if self._settings.llm.fallback_mode != "rule_based":
                raise ModelError(str(error)) from error
            return rules.model_copy(update={"notes": (*drafting.notes, str(error))})

    def offer(self, context: Context | None = None) -> Offer | None:
        """None if nothing would leave the machine. With no workspace to show, the sample is of a made-up one."""
        if self._destination is None:
            return None
        shown = context if context and (context.tabs or context.errors) else _EXAMPLE
        (instructions, data), _ = Prompt(Arm.SIMPLIFY_WORKSPACE, shown).plan()
        laid_out = json.dumps(json.loads(data["content"]), indent=2, ensure_ascii=False)
        return Offer(self._destination, f"{instructions['content']}\n\n{laid_out}", self._agreed())

    def agree(self, offer: Offer) -> None:
        """It holds for that destination alone."""
        make_private(self._agreement.parent)
        agreement = {"format": 1, "destination": offer.destination, "sample": offer.sample}
        write_whole(self._agreement, json.dumps(agreement, indent=2))

    def withdraw(self) -> None:
        self._agreement.unlink(missing_ok=True)

    def _agreed(self) -> bool:
        """Read afresh each time, so that to withdraw takes effect in a running session."""
        try:
            return bool(json.loads(self._agreement.read_bytes())["destination"] == self._destination)
        except (OSError, ValueError, LookupError, TypeError):
            return False

    @cached_property
    def _backend(self) -> Backend:
        """Not made before it is needed, since an SDK may go looking for credentials as it starts."""
        limits = self._settings.backends.model_copy(update={"timeout_seconds": self._seconds, "retries": 1})
        return backend_for(self._model, self._settings.model_copy(update={"backends": limits}))

    def _ask(self, deadline: float, messages: list[dict[str, str]], schema: dict[str, Any]) -> str:
        if not self.uses_model:
            raise ModelError("The agreement to a remote model was withdrawn.")
        with closing(self._backend.stream(messages, json_schema=schema, max_tokens=_MOST_TOKENS)) as stream:
            while time.monotonic() < deadline:
                if next(stream, None) is None:
                    if stream.reply.finish_reason != "stop":
                        raise ModelError(f"{self._model} did not finish its plan ({stream.reply.finish_reason}).")
                    return stream.reply.text
        raise ModelError(_too_slow(self._seconds))


def _destination(model: str, settings: Settings) -> str | None:
    """Who would receive the prompts. Even a server on this machine counts, as it may pass them on."""
    if model.startswith("anthropic:"):
        name, _, variable = _PROVIDERS[settings.llm.provider_for(model.removeprefix("anthropic:"))]
        name, address = f"Claude through {name}", settings.llm.base_url or os.environ.get(variable)
    elif model.startswith("openai:"):
        address = settings.backends.api.base_url or os.environ.get("OPENAI_BASE_URL")
        name = "An OpenAI-compatible server" if address else "OpenAI"
    else:
        return None
    # The variable may be another program's, and no URL. That must not stop a session that plans by rule.
    host = re.split("[/?#]", (address or "").split("://", 1)[-1])[0].rpartition("@")[2]
    return f"{name} at {host}" if address else name


def _within(seconds: float, work: Callable[[], Plan]) -> Plan:
    """A silent server or a model that is still loading cannot be interrupted, so its thread is left behind."""
    outcome = Future[Plan]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="focus-planner", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise ModelError(_too_slow(seconds)) from None


def _too_slow(seconds: float) -> str:
    return f"The model took more than {seconds:g} s (focus.planner.timeout_seconds)."

"""The workers that are models: llm, the custom experts, and any other kind that was given a backend."""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing

from cortex.backends import Backend, Message, backend_for
from cortex.engine.skills import Skill
from cortex.engine.workers.task import CUSTOM, Task, WorkerError
from cortex.errors import InputError
from cortex.settings import Settings

_INSTRUCTIONS = {
    "llm": "Answer the question directly, in as few words as it allows.",
    "math": "Work out the mathematics. Reply with the result alone.",
    "code": "Work out what this Python program prints. Reply with that output alone.",
    "search": "Give the facts that this search query asks for, in one or two sentences.",
}


class Experts:
    """Knows which model does a task, and what it is told."""

    def __init__(
        self,
        settings: Settings,
        skills: Mapping[str, Skill],
        llm_backend: Backend | str | None,
        expert_backends: Mapping[str, Backend | str],
    ) -> None:
        self._settings, self._skills = settings, skills
        self._fallback = llm_backend or settings.backends.llm_backend
        routes = {**settings.backends.expert_backends, **expert_backends}
        self.routes = {kind.lower(): backend for kind, backend in routes.items()}
        for kind in self.routes:
            if kind not in (*_INSTRUCTIONS, "custom") and not kind.startswith(CUSTOM):
                kinds = ", ".join(_INSTRUCTIONS)
                raise InputError(f"expert_backends names {kind}. Its keys are {kinds}, custom and custom:NAME.")
        for backend in (self._fallback, *self.routes.values()):
            if not isinstance(backend, Backend | str | None):
                raise InputError(
                    f"A backend is a model's name or a cortex.backends.Backend, and not a {type(backend).__name__}. "
                    "Wrap a generator from text to text in BitNetBackend."
                )
        self._opened, self._opening = dict[str | None, Backend](), threading.Lock()

    def named_for(self, kind: str) -> Backend | str | None:
        return self.routes.get(kind) or self.routes.get(kind.partition(":")[0]) or self._fallback

    def answer(self, task: Task, main_backend: Backend | None, check: Callable[[], None]) -> str:
        """`check` is called as the reply comes, and may raise to give up."""
        skill, question = self._brief(task)
        backend = self._open(self.named_for(task.kind) or main_backend)
        max_tokens = skill.max_tokens or self._settings.workers.max_tokens
        stream = backend.stream(_chat(skill, question), max_tokens=max_tokens, temperature=skill.temperature)
        with closing(stream):
            for _ in stream:
                check()
        text, ending = stream.reply.text.strip(), stream.reply.finish_reason
        if ending == "refusal":
            raise WorkerError(f"{backend.name} refused. {text}".strip())
        if not text:
            raise WorkerError(f"{backend.name} gave an empty reply.")
        return text if ending == "stop" else f"{text} … (cut short)"

    def _brief(self, task: Task) -> tuple[Skill, str]:
        """A custom task is `instructions | payload`. With instructions, its expert needs no skill on file."""
        if not task.kind.startswith(CUSTOM):
            return Skill(description=task.kind, instructions=_INSTRUCTIONS[task.kind]), task.payload.strip()
        name = task.kind.removeprefix(CUSTOM)
        instructions, bar, question = task.payload.strip().partition("|")
        if not bar or "\n" in instructions.strip() or not question.strip():
            instructions, question = "", task.payload
        if skill := self._skills.get(name):
            instructions = f"{skill.instructions}\n{instructions}"
            return skill.model_copy(update={"instructions": instructions.strip()}), question.strip()
        if not instructions.strip():
            known = ", ".join(self._skills)
            raise WorkerError(f"There is no expert {name}. Choose from {known}, or write `instructions | task`.")
        return Skill(description=task.kind, instructions=instructions), question.strip()

    def _open(self, backend: Backend | str | None) -> Backend:
        if isinstance(backend, Backend):
            return backend
        with self._opening:
            if backend not in self._opened:
                self._opened[backend] = backend_for(backend, self._settings)
            return self._opened[backend]


def _chat(skill: Skill, question: str) -> list[Message]:
    turns = [("system", skill.instructions)]
    for example in skill.examples:
        turns += [("user", example.task), ("assistant", example.reply)]
    return [{"role": role, "content": content} for role, content in [*turns, ("user", question)]]

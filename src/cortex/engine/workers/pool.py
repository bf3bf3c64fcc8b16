"""WorkerPool: runs tasks concurrently, and turns every failure into a result."""

import contextvars
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

from cortex.backends import Backend
from cortex.engine.skills import Skill, load_skills
from cortex.engine.workers.arithmetic import calculate
from cortex.engine.workers.experts import Experts
from cortex.engine.workers.recall import recall
from cortex.engine.workers.sandbox import run_code
from cortex.engine.workers.search import search
from cortex.engine.workers.task import CUSTOM, Task, WorkerError, WorkerResult
from cortex.errors import CortexError, InputError
from cortex.settings import Settings, load_settings

if TYPE_CHECKING:
    from cortex.memory import Memory

MAX_PAYLOAD = 20_000  # characters

_DESCRIPTIONS = {
    "math": "exact arithmetic on one expression",
    "code": "runs a short Python program and gives what it prints",
    "llm": "answers one focused sub-question",
    "search": "looks up a topic on the web",
    "recall": "quotes the user's own notes and documents on a question",
}
_OFF = {
    "search": "Web search is off. The user can turn it on with --web.",
    "recall": "There is no memory to recall from.",
}


class WorkerPool:
    """Threads may share one."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        main_backend: Backend | None = None,
        llm_backend: Backend | str | None = None,
        expert_backends: Mapping[str, Backend | str] | None = None,
        skills: Mapping[str, Skill] | None = None,
        memory: "Memory | None" = None,
        web: bool | None = None,
        confirm: Callable[[str], bool] | None = None,
    ) -> None:
        """`main_backend` is the model that answers. It does a model's tasks unless another backend is named, here
        or in the settings. `memory` switches recall on, and `web` search. Once the memory has been quoted,
        `confirm(query)` is asked before each search, on the thread that submits it."""
        if memory is not None and not hasattr(memory, "ask"):
            raise InputError("`memory` takes an open memory, as in memory=Memory(folder).")
        if not isinstance(expert_backends, Mapping | None):
            raise InputError('`expert_backends` maps kinds of worker to models, as in {"llm": "openai:NAME"}.')
        settings = settings or load_settings()
        skills = load_skills() | {name.lower(): skill for name, skill in (skills or {}).items()}
        self._settings, self._main_backend = settings.workers, main_backend
        self._memory, self._confirm = memory, confirm
        self._experts = Experts(settings, skills, llm_backend, expert_backends or {})
        on = {"search": settings.workers.search.enabled if web is None else web, "recall": memory is not None}
        self.kinds = {kind: description for kind, description in _DESCRIPTIONS.items() if on.get(kind, True)}
        self.kinds |= {CUSTOM + name: " ".join(skill.description.split()) for name, skill in skills.items()}
        self.has_quoted_memory = False
        self._threads = ThreadPoolExecutor(settings.workers.concurrency, "cortex-worker")
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(
        self, task: Task, main_backend: Backend | None = None, unwanted: threading.Event | None = None
    ) -> Future[WorkerResult]:
        """`main_backend` stands in for the pool's own in this task, as one that sees the landmarks would.

        Once `unwanted` is set, the task does not start, and a model that is at work on it stops.
        """
        try:
            self._admit(task)
            # The context carries the caller's progress bars, for a worker that has to load a model.
            return self._threads.submit(contextvars.copy_context().run, self._run, task, main_backend, unwanted)
        except Exception as failure:
            refused = Future[WorkerResult]()
            refused.set_result(WorkerResult(task.kind, task.payload, "", self._explain(failure), 0.0))
            return refused

    def uses_main_backend(self, kind: str) -> bool:
        """Whether tasks of this kind go to the model that answers."""
        return _is_for_a_model(kind) and not self._experts.named_for(kind)

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        """Give up on unfinished tasks, without waiting. Their futures still get results."""
        self._closed.set()
        self._threads.shutdown(wait=False)

    def _admit(self, task: Task) -> None:
        self._check_open()
        if task.kind not in self.kinds and not task.kind.startswith(CUSTOM):
            raise WorkerError(_OFF.get(task.kind, f"There is no {task.kind} worker. Use {', '.join(self.kinds)}."))
        if not task.payload.strip():
            raise WorkerError("The task is empty.")
        if len(task.payload) > MAX_PAYLOAD:
            raise WorkerError(f"The task is longer than {MAX_PAYLOAD:,} characters.")
        # A quote can end up in a query, by the model's mistake or at the bidding of a document.
        needs_consent = task.kind == "search" and self.has_quoted_memory
        if needs_consent and not (self._confirm and self._confirm(task.payload.strip())):
            raise WorkerError("Not searched: once the memory has been read, the user must confirm each query.")

    def _run(self, task: Task, main_backend: Backend | None, unwanted: threading.Event | None) -> WorkerResult:
        start, output, error = time.perf_counter(), "", None
        try:
            self._check_open(unwanted)
            output = self._clipped(self._work(task, main_backend or self._main_backend, unwanted))
        except Exception as failure:
            error = self._explain(failure)
        return WorkerResult(task.kind, task.payload, output, error, time.perf_counter() - start)

    def _work(self, task: Task, main_backend: Backend | None, unwanted: threading.Event | None) -> str:
        if _is_for_a_model(task.kind) or task.kind in self._experts.routes:
            return self._experts.answer(task, main_backend, lambda: self._check_open(unwanted))
        if task.kind == "math":
            return calculate(task.payload)
        if task.kind == "code":
            return run_code(task.payload, self._settings.code)
        if task.kind == "search":
            return search(task.payload.strip(), self._settings.search)
        assert self._memory is not None
        quotes = recall(task.payload, self._memory)
        self.has_quoted_memory = True
        return quotes

    def _check_open(self, unwanted: threading.Event | None = None) -> None:
        if self.closed:
            raise WorkerError("The workers were closed.")
        if unwanted and unwanted.is_set():
            raise WorkerError("The reply was closed.")

    def _explain(self, failure: Exception) -> str:
        named = "" if isinstance(failure, CortexError) else f"{type(failure).__name__}: "
        return self._clipped(f"{named}{failure}")

    def _clipped(self, text: str) -> str:
        limit, notice = self._settings.max_output_chars, f" … (cut short, of {len(text):,} characters)"
        return text if len(text) <= limit else text[: limit - len(notice)] + notice


def _is_for_a_model(kind: str) -> bool:
    return kind == "llm" or kind.startswith(CUSTOM)

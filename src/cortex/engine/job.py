"""One reply's work, and the loop that drives it.

A mode is a generator. It yields events for the user, a list of drafts whenever it needs more of them written, and a
future while it waits for a worker. So the modes know nothing of batching, and any number of replies can share each
pass through the model.
"""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import islice

from cortex.engine import gate
from cortex.engine.authors import LandmarkBackend, LocalAuthor, RemoteAuthor
from cortex.engine.drafts import Draft, LocalDraft, Rules, advance
from cortex.engine.lesson import Lesson
from cortex.engine.results import DelegationEvent, Event, GenerationResult
from cortex.engine.synapse import Synapse
from cortex.engine.workers import Task, WorkerPool, WorkerResult
from cortex.inference import Message
from cortex.settings import AdaptiveEngineSettings

Step = Event | list[Draft] | Future[WorkerResult]
Steps = Generator[Step, None, None]

_POLL = 0.05  # seconds between looks at whether a reply that waits for a worker has been closed


class GivenUpError(Exception):
    """The reply was closed by another thread."""


@dataclass
class Job:
    mode: Callable[["Job"], Steps]
    author: LocalAuthor | RemoteAuthor
    pool: WorkerPool
    settings: AdaptiveEngineSettings
    conversation: list[Message]  # as the caller gave it
    messages: list[Message]  # as the model gets it
    rules: Rules
    result: GenerationResult
    lesson: Lesson | None = None
    has_twins: bool = False  # other jobs have the same prompt
    closed: threading.Event = field(default_factory=threading.Event)
    drafts: list[Draft] = field(default_factory=list)
    synapse: Synapse = field(init=False, repr=False)
    lead: int = 0  # the draft that is the reply

    def begin(self, rules: Iterable[Rules] | None = None) -> list[Draft]:
        author = self.author
        self.drafts = author.drafts(self.messages, rules or [self.rules], self.lesson, self.check_open, self.has_twins)
        start = author.length_of(self.lesson) if isinstance(author, LocalAuthor) else 0
        self.synapse = Synapse(self.settings.landmarks, start)
        return self.drafts

    def check_open(self) -> None:
        if self.closed.is_set():
            raise GivenUpError

    def submit(self, task: Task) -> Future[WorkerResult]:
        draft, landmarks = self.drafts[self.lead], None
        if isinstance(draft, LocalDraft) and self.pool.uses_main_backend(task.kind):
            landmarks = LandmarkBackend(draft.sequence, self.synapse, self.settings)
        return self.pool.submit(task, landmarks, self.closed)

    def announce(self, event: DelegationEvent) -> DelegationEvent:
        self.result.delegation_events.append(event)
        return event

    def receive(self, event: DelegationEvent, future: Future[WorkerResult]) -> Generator[Step, None, WorkerResult]:
        while not future.done():
            yield future
        result = future.result()
        event.accepted = gate.passes(result)
        self.result.worker_results.append(result)
        return result

    def steps(self) -> Steps:
        """The mode's steps, with the record kept up to date."""
        start, result, remembered = time.perf_counter(), self.result, False
        try:
            for step in self.mode(self):
                if isinstance(step, str):
                    result.text += step
                self._record(start)
                if step:
                    yield step
                if isinstance(step, list) and not remembered:
                    self._remember()  # the prompt
                    remembered = True
            if isinstance(lead := self.drafts[self.lead], LocalDraft):
                lead.sequence.cache.shed()
            self._remember()
            if result.finish_reason == "interrupted":
                result.finish_reason = self.drafts[self.lead].finish_reason or "stop"
        finally:
            self._record(start)
            for draft in self.drafts:
                draft.close()
            self.drafts = []

    def _record(self, start: float) -> None:
        if not self.drafts:
            return
        result, lead = self.result, self.drafts[self.lead]
        result.seconds, result.entropy_signals = time.perf_counter() - start, lead.signals
        result.prompt_tokens, result.reused_tokens = lead.prompt_tokens, lead.reused_tokens
        result.transcript = lead.text if self.lesson else result.text
        result.total_tokens = sum(len(draft.signals) or draft.written for draft in self.drafts)
        if isinstance(lead, LocalDraft):
            result.kv_compression_ratio = lead.sequence.cache.compression_ratio

    def _remember(self) -> None:
        if isinstance(self.author, LocalAuthor) and isinstance(lead := self.drafts[self.lead], LocalDraft):
            self.author.prefixes.remember(lead.sequence)


def run(jobs: Iterable[Job], at_once: int) -> Generator[tuple[int, Event | None], None, None]:
    """Each job's events by its index, and None as it ends. A waiting job starts as soon as there is room."""
    waiting, live = enumerate(jobs), dict[int, tuple[Job, Steps]]()
    try:
        while live := live | {index: (job, job.steps()) for index, job in islice(waiting, at_once - len(live))}:
            wanted, awaited = list[Draft](), list[Future[WorkerResult]]()
            for index, (job, steps) in list(live.items()):
                job.check_open()
                for step in steps:
                    if isinstance(step, list):
                        wanted += step
                        break
                    if isinstance(step, Future):
                        awaited.append(step)
                        break
                    yield index, step
                else:
                    del live[index]
                    yield index, None
            advance(wanted)
            if awaited and not wanted:
                wait(awaited, _POLL, FIRST_COMPLETED)
    finally:
        for _, steps in live.values():
            steps.close()

"""AWARE: the model knows about the workers, and asks for them in [DELEGATE] blocks."""

import re
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import replace

from cortex.backends import Stops
from cortex.engine import blocks, sums
from cortex.engine.job import Job, Step, Steps
from cortex.engine.results import DelegationEvent
from cortex.engine.workers import Task, WorkerResult

_NO_MORE = "No more work can be delegated. Answer with what you have."
# In "3 * 2 = [block] pages a week", the model takes the result for a part of its sentence.
_MID_SENTENCE = re.compile(r"[^\s.!?] *\Z")
_GOES_ON = re.compile(r" *(?:[\n,;)%]|\.(?!\d)|(?!about|approx|rough|equal|is\b)[a-z])")


def aware(job: Job) -> Steps:
    return _Aware(job).write()


class _Aware:
    def __init__(self, job: Job) -> None:
        self._job, self._quotations = job, blocks.Quotations(job.conversation)
        [self._draft] = job.begin([replace(job.rules, stop=())])
        self._stops = Stops(job.rules.stop)  # they end what the user sees, and never a block
        self._read = 0  # how much of the draft has been shown or acted on
        self._resumed = 0  # where it went on after the last results
        self._running: list[tuple[DelegationEvent, Future[WorkerResult]]] = []
        self._unsaid = ""  # the last results, which are shown if the model writes nothing after them
        self._just_told = False
        self._inline = False  # they are one short value, which can stand in a sentence

    def write(self) -> Steps:
        draft = self._draft
        while not draft.finish_reason:
            yield [draft]
            if (yield from self._scan()):
                yield from self._collect()
            elif self._stops.found:
                draft.cut(max(self._read - len(self._stops.held), self._resumed))
                self._job.result.finish_reason = "stop"
                return
        yield self._stops.release(self._spaced(self._unsaid))
        if not self._stops.found:
            yield self._stops.held

    def _scan(self) -> Generator[Step, None, bool]:
        """Show text and start blocks. Gives whether the model now needs its results.

        Blocks with only white space between them cannot depend on each other, so they run at the same time.
        """
        draft = self._draft
        while True:
            plain, block = blocks.split(draft.text[self._read :], ended=bool(draft.finish_reason))
            quoted = block is not None and block.task in self._quotations
            if self._running and (plain.strip() or quoted or not block):
                return bool(plain.strip() or quoted or draft.finish_reason)
            if block and quoted:
                plain, block = plain + block.text, None
            self._read += len(plain)
            if not self._running:
                yield self._stops.release(self._spaced(plain))
                if self._stops.found:
                    return False
            if block:
                self._read += len(block.text)
                if block.fault and draft.finish_reason not in (None, "stop"):
                    return bool(self._running)  # the reply ran out of room, which is no mistake of the model's
                yield from self._start(block)
                if self._excess > 0:
                    return True
            elif not quoted:
                return False

    def _spaced(self, text: str) -> str:
        """Text to show, without the gap in a sentence or the second space that hiding a block would leave."""
        shown = self._said
        if self._just_told and self._leaves_gap(shown, text):
            text = self._unsaid + " " * text[0].isalpha() + text
        elif self._just_told:
            text = text.lstrip(" ") if shown[-1:].isspace() else text if shown else text.lstrip()
        if text.strip():
            self._unsaid, self._just_told = "", False
        return text

    def _leaves_gap(self, before: str, after: str) -> bool:
        restated = after.strip() and (self._unsaid.startswith(after.strip()) or after.lstrip().startswith(self._unsaid))
        return bool(self._inline and not restated and _MID_SENTENCE.search(before[-80:]) and _GOES_ON.match(after))

    def _start(self, block: blocks.Block) -> Steps:
        job, task, fault = self._job, block.task, block.fault
        if task.kind == "math" and re.fullmatch(rf"-?\$?{sums.NUMBER}", task.payload):
            # A small model writes its guess in the block, straight after the calculation that it means.
            task = Task("math", sums.calculation_before(self._said) or task.payload)
        event = job.announce(DelegationEvent(task.kind, task.payload, self._draft.signals_before(self._read)))
        yield event
        if self._excess > 0:
            fault = _NO_MORE
        if fault:
            future = Future[WorkerResult]()
            future.set_result(WorkerResult(task.kind, task.payload, "", fault, 0.0))
        self._running.append((event, future if fault else job.submit(task)))

    def _collect(self) -> Steps:
        """Drop what the model wrote after its blocks, and put their results there."""
        job, draft, outputs = self._job, self._draft, []
        draft.cut(self._read)
        for event, future in self._running:
            result = yield from job.receive(event, future)
            self._quotations.add(result.error or result.output)
            positions = draft.add(blocks.reported(result))
            if event.accepted:
                job.synapse.admit(positions)
            outputs.append(result.error or result.output.strip())
            yield result
        worked_out = [event.kind in ("math", "code") and event.accepted for event, _ in self._running]
        self._inline = worked_out == [True] and "\n" not in outputs[0]
        self._running, self._read, self._resumed = [], len(draft.text), len(draft.text)
        self._unsaid, self._just_told = "\n".join(outputs), True
        if self._excess > 1:  # it was told, and asked again
            job.result.finish_reason = "delegations"
            draft.close()

    @property
    def _said(self) -> str:
        return self._job.result.text + self._stops.held

    @property
    def _excess(self) -> int:
        return len(self._job.result.delegation_events) - self._job.settings.max_delegations

"""SILENT: the model is told nothing. When it falters, a probe picks a worker, whose result enters the cache.

A sum's result takes the place of the model's guess, so numbers are held back until they are whole. Any other result
goes in as a note that the user does not see.
"""

import re
from collections.abc import Generator
from dataclasses import replace
from math import isclose

from cortex.engine import blocks, sums
from cortex.engine.authors import LocalAuthor
from cortex.engine.drafts import Draft, LocalDraft
from cortex.engine.job import Job, Step, Steps
from cortex.engine.lesson import taught
from cortex.engine.probe import Floats, probe_for, with_opening
from cortex.engine.results import DelegationEvent
from cortex.engine.router import EntropyRouter, Spike
from cortex.engine.workers import Task

_NUMBER = re.compile(rf"(?:(?<=[\s$(])-)?{sums.NUMBER}")
_AFTER = 4  # characters after a number that tell whether it stands alone
_UNSETTLED = re.compile(rf"-?\d[\d,.]*+.{{0,{_AFTER - 1}}}\Z|-\Z", re.DOTALL)
_SENTENCE_END = re.compile(r"[.!?]\s+|\n")
_NEAR = 0.25  # a guess at a sum that the reply does not spell out is usually this close to its result
_TASK_TOKENS = 96
_OPENING = 40  # tokens. A program answers the question as a whole, which is no use in the middle of other working.

Attempt = Generator[Step, None, bool]


def silent(job: Job) -> Steps:
    return _Silent(job).write()


class _Silent:
    def __init__(self, job: Job) -> None:
        [draft] = job.begin()
        assert isinstance(job.author, LocalAuthor) and isinstance(draft, LocalDraft)
        self._job, self._author, self._draft = job, job.author, draft
        self._router = EntropyRouter(**dict(job.settings.router))
        self._probe = probe_for(job.author.decoder)
        self._opening: Floats | None = None  # the hidden state that the reply's first token came from
        self._question = job.conversation[-1]["content"]
        self._shown = 0  # how much of the draft the user has, or will never get
        self._doubts: list[tuple[int, Spike]] = []  # places in numbers where the model faltered
        self._asked: set[str] = set()  # kinds of worker that have had the question as a whole

    def write(self) -> Steps:
        draft = self._draft
        while not draft.finish_reason:
            yield [draft]
            yield from self._watch()
            while self._doubts and (yield from self._settle()):
                pass
            unsettled = not draft.finish_reason and _UNSETTLED.search(draft.text, self._shown)
            yield self._show(unsettled.start() if unsettled else len(draft.text))

    def _show(self, end: int) -> str:
        text, self._shown = self._draft.text[self._shown : end], max(end, self._shown)
        return text

    def _watch(self) -> Steps:
        draft, job = self._draft, self._job
        for index, token in enumerate(draft.fresh, len(draft.signals) - len(draft.fresh)):
            self._opening = token.hidden if self._opening is None else self._opening
            signal = draft.signals[index]
            signal.spike = spike = self._router.observe(signal.logit_entropy, signal.attention_entropy)
            if not spike or len(job.result.delegation_events) >= job.settings.max_delegations:
                continue
            kind = self._probe.expert(with_opening(token.hidden, self._opening))
            if kind == "math" and (digit := re.search(r"\d", signal.text)):
                self._doubts.append((draft.starts[index] + digit.start(), spike))
            elif kind and kind != "math" and not self._doubts and (yield from self._consult(kind, index, spike)):
                return

    def _settle(self) -> Attempt:
        """Check the number with the earliest doubt in it. Gives False while that number is still being written."""
        draft, (place, spike) = self._draft, self._doubts[0]
        number = next((found for found in _NUMBER.finditer(draft.text, self._shown) if found.end() > place), None)
        if number and not draft.finish_reason and len(draft.text) < number.end() + _AFTER:
            return False
        self._doubts = [doubt for doubt in self._doubts[1:] if not number or doubt[0] >= number.end()]
        if not number or number.start() > place or not sums.stands_alone(draft.text[number.end() :]):
            return True
        guess, before = number[0], self._job.result.text + draft.text[self._shown : number.start()]
        spelt_out = sums.calculation_before(before)
        if not (calculation := spelt_out or (yield from self._implied(guess, before))):
            return True
        if sums.states(self._question, calculation, guess):
            return True  # the user's own equation, quoted, stays as the user wrote it
        event = DelegationEvent("math", calculation, draft.signals_before(number.start()), spike)
        output = yield from self._delegate(event)
        truth = sums.corrected(guess, output) if output else None
        if truth and not spelt_out and not isclose(sums.value_of(truth), sums.value_of(guess), rel_tol=_NEAR):
            truth = None
        event.accepted = truth is not None
        if truth and truth != guess:
            event.replaced, self._doubts = guess, []
            self._replace(number, truth)
            yield self._show(len(draft.text))
        return True

    def _replace(self, number: re.Match[str], truth: str) -> None:
        """The tokens just after the guess are kept, so that the model cannot add digits to the truth."""
        draft = self._draft
        end = next((start for start in draft.starts if start >= number.end() + 2), len(draft.text))
        tail = re.split(r"-?\d", draft.text[number.end() : end])[0]
        ended = draft.finish_reason == "stop" and number.end() + len(tail) == len(draft.text)
        draft.cut(number.start())
        self._job.synapse.admit(draft.add(truth + tail))
        self._router.rest()
        if ended:
            draft.close()

    def _implied(self, guess: str, before: str) -> Generator[list[Draft], None, str | None]:
        """The sum that the question asks for, if this is the reply's first large number that is not the question's."""
        given = sums.numbers_in(self._question)
        first = sums.numbers_in(before) <= given and sums.value_of(guess) not in given
        if not first or len(given) < 2 or abs(sums.value_of(guess)) < 100 or "math" in self._asked:
            return None
        self._asked.add("math")
        calculation = yield from self._worded("math")
        used = sums.numbers_in(calculation or "")
        return calculation if used == given else None

    def _consult(self, kind: str, index: int, spike: Spike) -> Attempt:
        """Put the question to a worker, and have the model take up its sentence again behind a note of the result.

        Gives whether it did.
        """
        job, draft = self._job, self._draft
        if kind == "search" and kind not in job.pool.kinds and not job.pool.uses_main_backend("llm"):
            kind = "llm"  # another model may know what this one does not
        if kind not in job.pool.kinds or kind in self._asked or (kind == "code" and index > _OPENING):
            return False
        self._asked.add(kind)
        # A search gets a few words, and never the whole message, which may hold a document.
        payload = (yield from self._worded(kind)) if kind in ("code", "search") else self._question[-1000:]
        if not payload or not (output := (yield from self._delegate(DelegationEvent(kind, payload, index, spike)))):
            return False
        place = max(draft.starts[index], self._shown)
        yield self._show(place)
        draft.cut(place)
        job.synapse.admit(draft.add(f"\n\n(The facts: {output})\n\n"))
        draft.add(_SENTENCE_END.split(job.result.text)[-1])
        self._shown = len(draft.text)
        self._router.rest()
        return True

    def _worded(self, kind: str) -> Generator[list[Draft], None, str | None]:
        """A task for the question, written aside by the same model, which has had AWARE's lesson there."""
        job = self._job
        messages, lesson = taught([{"role": "user", "content": self._question[-2000:]}], job.pool.kinds)
        sampling = job.rules.sampling.model_copy(update={"temperature": 0})
        rules = replace(job.rules, max_tokens=_TASK_TOKENS, sampling=sampling, stop=(blocks.CLOSE,))
        if not self._author.takes(messages):
            return None
        [aside] = self._author.drafts(messages, [rules], lesson, job.check_open)
        aside.cut(0)
        aside.add(opening := f"{blocks.OPEN}:{kind}]")
        while not aside.finish_reason:
            yield [aside]
        task = Task(kind, aside.text[len(opening) :].strip())
        return (
            task.payload if aside.finish_reason == "stop" and task not in blocks.Quotations(job.conversation) else None
        )

    def _delegate(self, event: DelegationEvent) -> Generator[Step, None, str | None]:
        """The worker's output, if it passes the gate."""
        yield self._job.announce(event)
        result = yield from self._job.receive(event, self._job.submit(Task(event.kind, event.payload)))
        yield result
        return result.output.strip() if event.accepted else None

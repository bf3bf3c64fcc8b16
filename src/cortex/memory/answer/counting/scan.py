"""The scan primitive: counts, lists or looks for the passages that pass a test."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from cortex import progress
from cortex.memory.answer.budget import tokens_in
from cortex.memory.answer.counting import units
from cortex.memory.answer.counting.field import Tally, survey
from cortex.memory.answer.counting.judge import Judge
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.plans.plan import Scan, Unit
from cortex.memory.fences import ClosedClaim
from cortex.memory.fences.premises import sentences_of, whole
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Estimate, Refusal
from cortex.memory.search import Corpus, retrieve
from cortex.memory.search.sampling_frame import Frame, key_of, passage_at

_TUNED = LOCK.field

Test = Callable[[list[Passage]], Sequence[bool]]


def scan(inquiry: Inquiry, step: Scan) -> Outcome:
    corpus, everything = inquiry.corpus, Frame(inquiry.corpus)
    if step.kind and not units.has_files_named(corpus, step.kind):
        step = step.model_copy(update={"kind": None})
    each_tokens = tokens_in(corpus.characters()) / max(len(everything), 1)
    budget = inquiry.meter.budget
    most_literal = max(_TUNED.literal, budget.tokens / max(each_tokens, 1) if budget.is_set else 0)
    judge = Judge(inquiry, step.test or "")
    tally = (
        _by_words(inquiry, step, most_literal)
        if step.literal
        else _by_judgement(inquiry, step, everything, each_tokens, judge)
    )
    is_whole = tally.read == tally.population
    is_share = step.want == "share"
    # Files and records can be counted only where all that bears on them was read, and a share needs every one of them.
    unit = step.unit if is_whole and not (is_share and len(everything) > most_literal) else "passage"
    matches = tally.matching if unit == "passage" else _in_units(unit, step, corpus, tally)

    value, (low, high) = (len(matches), (len(matches),) * 2) if is_whole else (tally.value, tally.interval)
    scale = max(_how_many(unit, step, corpus, everything), 1) if is_share else 1
    value, least, most = (round(figure / scale, 6 if is_share else 1) for figure in (value, low, high))
    estimate = Estimate(
        value,
        least,
        most,
        exact=step.literal and is_whole and not corpus.is_lagging,
        of=f"{unit}s {_passing(judge, step, unit)}".strip(),
        read=tally.read,
        population=tally.population,
    )
    quoted = _TUNED.listed if step.want == "list" else _TUNED.examples
    shown = [passage_at(corpus, key) for key in islice(dict.fromkeys(matches), quoted)]
    claims = [_example(passage, step) for passage in shown if passage and any(map(str.isalnum, passage.text))]
    refusal = None if matches else _none_found(step, estimate, high, len(everything))
    unnamed = f"that {judge.name} judged", "that a model judged"  # `estimate.of` names it
    refusal = refusal and replace(refusal, message=refusal.message.replace(*unnamed))
    return Outcome(
        claims,
        refusal=refusal,
        estimate=estimate,
        text=None if refusal else _worded(step, estimate, len(matches), len(claims)).replace(*unnamed),
        next_tokens=0 if is_whole else math.ceil(tally.reads_for_next_figure * each_tokens),
    )


def _by_words(inquiry: Inquiry, step: Scan, size: float) -> Tally:
    """The index names every passage that may have the words, and each one's own text decides. No model reads."""

    def judge(passages: list[Passage]) -> list[bool]:
        return [
            units.passes(step, units.text_of(passage)) and units.is_named(passage, step.kind) for passage in passages
        ]

    return _survey(inquiry, step, units.candidates(inquiry.corpus, step), [], size, judge)


def _in_units(unit: Unit, step: Scan, corpus: Corpus, tally: Tally) -> list[int]:
    """A file may have two names in different passages, or lack a name in only some."""
    keys = units.candidates(corpus, step) if step.needs in ("all", "none") else tally.matching
    return units.one_for_each(unit, step, corpus, keys)


def _how_many(unit: Unit, step: Scan, corpus: Corpus, everything: Frame) -> int:
    anything = Scan(want="count", literal=True, kind=step.kind)
    return len(everything if unit == "passage" else units.one_for_each(unit, anything, corpus, everything))


def _by_judgement(inquiry: Inquiry, step: Scan, everything: Frame, each_tokens: float, judge: Judge) -> Tally:
    meter, statement, proposed, sampled = inquiry.meter, step.test or "", _TUNED.proposed, _TUNED.sampled
    if meter.budget.is_set:
        # The size is fixed before anything is read, so it goes by the mean length of a passage.
        reads = max(meter.budget.tokens - meter.tokens, 0) / max(each_tokens, 1)
        proposed = int(min(reads * _TUNED.proposed_share, LOCK.dial.ranked)) if reads < math.inf else proposed
        sampled = reads - proposed
    proposals = [key_of(passage) for passage in islice(retrieve(inquiry.corpus, statement), proposed)]
    return _survey(inquiry, step, everything, proposals, sampled, judge)


def _survey(inquiry: Inquiry, step: Scan, frame: Frame, proposals: list[int], size: float, judge: Test) -> Tally:
    corpus = inquiry.corpus
    with progress.task("Reading", int(min(len(frame), len(proposals) + size))) as advance:

        def test(keys: list[int]) -> list[bool] | None:
            if inquiry.meter.is_over:
                return None
            passages = {key: passage for key in keys if (passage := passage_at(corpus, key))}
            verdicts = dict(zip(passages, judge(list(passages.values())), strict=True))
            advance(len(keys))
            return [verdicts.get(key, False) for key in keys]

        return survey(frame, proposals, size, test, f"{step.test} {corpus.view.size}", LOCK.dial.batch)


def _example(passage: Passage, step: Scan) -> ClosedClaim:
    sentences = sentences_of(passage) if step.literal else []
    having = (each for each in sentences if any(units.occurrences(words, each.text) for words in step.phrases))
    quote = next(having, Span(passage, passage.start, passage.end))
    quote = whole(quote.stripped())
    return ClosedClaim(quote.text, "verbatim", [quote])


def _passing(judge: Judge, step: Scan, unit: Unit) -> str:
    if not step.literal:
        return f"that {judge.name} judged to match “{step.test}”"
    words = (" and " if step.needs == "all" else " or ").join(f"“{each}”" for each in step.phrases)
    words += f" among the {step.kind}" * bool(step.kind)
    return words and f"{'of' if unit == 'mention' else 'without' if step.needs == 'none' else 'with'} {words}"


def _none_found(step: Scan, estimate: Estimate, most: int, total: int) -> Refusal | None:
    if estimate.read < estimate.population:
        if not estimate.read:
            return Refusal("budget_exhausted", "The budget ran out before any passage was read.")
        read = f"{estimate.read:,} of {estimate.population:,} passages were read"
        return Refusal("absence_unproven", f"None was found, but only {read}. Up to {most:,} of the rest may match.")
    if step.want in ("count", "share"):
        return None
    return Refusal("no_evidence", f"All {total:,} passages were checked, and there are no {estimate.of}.")


def _worded(step: Scan, estimate: Estimate, found: int, listed: int) -> str:
    def figure(value: float) -> str:
        return f"{100 * value:.3g}%" if step.want == "share" else f"{value:,.0f}"

    counted = f"of {estimate.of}" if step.want == "share" else estimate.of
    if step.want != "share" and round(estimate.value) == 1:
        counted = re.sub(r"s\b", "", counted, count=1)
    text = f"{figure(estimate.value)} {counted}"
    if estimate.read < estimate.population:
        text = f"About {text} (95% interval: {figure(estimate.low)} to {figure(estimate.high)})"
    if step.want == "list" and (listed < found or estimate.read < estimate.population):
        text += f", of which {listed:,} {'is' if listed == 1 else 'are'} listed"
    return text + "."

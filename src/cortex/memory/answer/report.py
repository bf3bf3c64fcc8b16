"""Measures how much stood behind an answer, how much was left out, and what more would cost."""

from typing import Any

from cortex.memory.answer.budget import tokens_in
from cortex.memory.answer.evidence.sources import independent_sources
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.map.usage import pair_coverage
from cortex.memory.outcome import Outcome
from cortex.memory.results import Report


def report(inquiry: Inquiry, outcome: Outcome) -> Report:
    corpus, meter, choir = inquiry.corpus, inquiry.meter, inquiry.choir
    meter.charge(outcome.read)
    pairs, characters = pair_coverage(corpus), corpus.characters()
    return Report(
        coverage=_share(meter.characters, characters),
        fidelity={"T0": meter.words} | choir.fidelity,
        independent_sources=independent_sources(outcome.claims[0].quotes) if outcome.claims else 0,
        dropped_claims=outcome.dropped,
        residuum_lower_bound=outcome.missed,
        unseen=corpus.unseen(),
        pair_coverage=pairs.coarse if pairs else _share(meter.characters**2, characters**2),
        verified_pairs=pairs.verified if pairs else None,
        next_step=_next_step(inquiry, outcome),
        model=choir.usage(),
    )


def _share(part: int, whole: int) -> float:
    """To three figures, and 1 only for the whole."""
    return 0.0 if not whole else 1.0 if part >= whole else min(float(f"{part / whole:.3g}"), 0.999)


def _next_step(inquiry: Inquiry, outcome: Outcome) -> dict[str, Any]:
    meter, everything = inquiry.meter, tokens_in(inquiry.corpus.characters())
    if outcome.next_tokens is not None:
        tokens, gives = outcome.next_tokens, "an interval a tenth as wide"
    else:
        tokens, gives = min(max(10 * meter.tokens, 1000), everything), "ten times the coverage"
    if not tokens or meter.characters >= inquiry.corpus.characters():
        return {}
    seconds = meter.seconds_for(tokens)
    return {
        "tokens": tokens,
        "seconds": seconds and float(f"{seconds:.2g}"),
        "gives": "a reading of everything" if tokens >= everything else gives,
    }

"""What speaks for and against an answer, apart from its reader's own word. The confidence model weighs these."""

from collections.abc import Sequence

from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.sources import agree, same_form
from cortex.memory.answer.evidence.times import is_later, time_of
from cortex.memory.answer.readers.protocol import Proposal
from cortex.memory.fences import Oracle
from cortex.memory.fences.answers import ClosedAnswer
from cortex.memory.fences.support import Place, as_premise, places_in
from cortex.memory.ingest.structure import Kind
from cortex.memory.lock import LOCK
from cortex.memory.search import all_of
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.search.sampling_frame import key_of
from cortex.memory.text.analyzer import terms
from cortex.memory.text.questions import is_well_formed
from cortex.memory.text.statements import as_assertion, as_statement

_LOGITS = 10  # beyond this, a model is no surer
_USUAL_COSINE = 0.85  # E5's all lie between 0.7 and 1


def of_evidence(answer: ClosedAnswer, candidates: Candidates, shown: Sequence[Excerpt]) -> dict[str, float]:
    """How well the answer's own excerpts fit the question, and whether others fit it as well."""
    own = list(dict.fromkeys(place.excerpt for place in answer.places))
    # A reply or an amendment seldom repeats its subject, so it is credited with that of the text that it follows.
    amended = [candidates.predecessors[excerpt] for excerpt in own if excerpt in candidates.predecessors]
    own += amended
    best, met = max(own, key=candidates.score), {term for excerpt in own for term in excerpt.terms}
    closest = max(places_in(own), key=lambda place: candidates.coverage(terms(place.line.text)))
    amends = bool(amended) or is_later(time_of(answer.places[0].line.span), time_of(closest.line.span))
    near = terms(as_premise(answer.places))
    unshown = (other for other in candidates.relevance if other not in shown and other.passage != best.passage)
    equals = (other for other in unshown if candidates.coverage(other.terms) >= candidates.coverage(best.terms))
    return {
        "relevance": _clipped(candidates.relevance[best]),
        "cosine": 10 * (candidates.cosines[best] - _USUAL_COSINE) if candidates.cosines else 0,
        "behind": min(max(map(candidates.score, candidates.relevance)) - candidates.score(best), _LOGITS),
        "coverage": candidates.coverage(met),
        "line_coverage": candidates.coverage(near),
        "lacks_rarest": max(candidates.weights, key=candidates.weights.__getitem__, default="") not in met,
        "missing_name": bool(candidates.parties.missing_from(excerpt.passage for excerpt in own)),
        "unshown_equal": any(same_form(best.passage, other.passage) for other in equals),
        "equal_row": answer.places[0].line.is_row and _has_equal_row(answer.places[0], candidates, shown),
        "reworded": answer.form in ("sentences", "paraphrase"),
        "off_topic": answer.places[0].line.text.endswith(".") and not (amends or candidates.coverage(near)),
        "amends": amends,
        "number": any(map(str.isdigit, answer.text)),
        "listed": answer.form == "list",
        "left_out": bool(answer.left_out),
        "verdict": answer.form == "verdict",
    }


def _has_equal_row(place: Place, candidates: Candidates, shown: Sequence[Excerpt]) -> bool:
    """Does another row of its table have all the question's words that this one has?

    One that was shown counts only if the question names none of this row's values, as when it asks for the largest.
    """
    row, values = place.excerpt, " ".join(field.partition(": ")[2] for field in place.line.text.split("; "))
    compared = shown if candidates.coverage(terms(values)) else [row]
    words, seen = sorted(candidates.weights.keys() & row.terms), {key_of(excerpt.passage) for excerpt in compared}
    found = candidates.corpus.find(all_of(words), len(seen) + 1) if words else []
    others = candidates.parties.select(dict.fromkeys([row.passage, *found], 0.0))
    return any(
        key_of(other) not in seen and other.source == row.passage.source and same_form(other, row.passage)
        for other in others
    )


def of_span_reader(question: str, answer: ClosedAnswer, marked: Sequence[Proposal]) -> dict[str, float]:
    """Its second opinion. It learnt on whole questions about one paragraph, and there its doubt counts for most."""
    own = [place.line for place in places_in([place.excerpt for place in answer.places])]
    words = answer.claims[-1].text if answer.form == "words" else answer.text  # "yesterday", and not its date
    margins = {proposal.text: _clipped(proposal.signals["margin"]) for proposal in marked if proposal.line in own}
    margin = max(margins.values(), default=-_LOGITS)
    is_prose = all(line.unit.kind is Kind.SENTENCE for line in own)
    is_prose &= 2 * sum(line.unit.opens_line for line in own) <= len(own)
    is_prose &= len(answer.places[0].excerpt.passage.text) >= LOCK.reader.paragraph_characters
    is_like_training = is_prose and is_well_formed(question) and answer.form == "words"
    others = (proposal.signals["margin"] for proposal in marked if not agree(proposal.text, words))
    return {
        "margin": margin,
        "prose_margin": margin * is_like_training,
        "prose": is_like_training,
        "seconded": any(agree(text, words) for text in margins),
        "rival": max(_clipped(max(others, default=0)), 0),
    }


def of_oracle(question: str, answer: ClosedAnswer, oracle: Oracle) -> dict[str, float]:
    """Whether the excerpts entail the question with a few words put in as its answer, or the yes or no."""
    if answer.form == "verdict":
        [stance] = oracle.stances([(as_premise(answer.places), as_assertion(question) or question)])
        return {"entailment": (stance.entailment if answer.claims[0].text == "Yes" else stance.contradiction) - 0.5}
    if answer.form != "words":
        return {}
    excerpt, line = answer.places[0]
    premise = as_premise([place for place in places_in([excerpt]) if time_of(place.line.span) == time_of(line.span)])
    [stance] = oracle.stances([(premise, as_statement(question, answer.claims[-1].text))])
    return {"entailment": stance.entailment - 0.5, "contradiction": stance.contradiction}


def _clipped(logit: float) -> float:
    return max(-_LOGITS, min(logit, _LOGITS))

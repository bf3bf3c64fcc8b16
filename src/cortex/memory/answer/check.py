"""Checks a statement against the whole memory: finds what bears it out, and what says otherwise."""

from collections.abc import Sequence
from itertools import islice

from cortex.memory.answer.readers.disagreement import later
from cortex.memory.answer.readers.findings import written_at
from cortex.memory.answer.readers.reader import sentences_of
from cortex.memory.answer.submissions.certify import submitted
from cortex.memory.fences import ClosedClaim, stems, two_events
from cortex.memory.fences.contradiction import opposes
from cortex.memory.fences.derived import in_time
from cortex.memory.fences.premises import merged, premise, whole
from cortex.memory.fences.statements import judge_statement
from cortex.memory.fences.verdicts import Verdict
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search import Corpus, Scores, retrieve

__all__ = ["check", "submitted"]

_TUNED = LOCK.checking


def check(corpus: Corpus, claim: str, models: Models) -> Outcome:
    claim = " ".join(claim.split())
    outcome = _weigh(corpus, claim, models)
    if outcome.refusal and (events := two_events(claim)):
        return _in_order(claim, [_weigh(corpus, event, models) for event in events]) or outcome
    return outcome


def _weigh(corpus: Corpus, claim: str, models: Models) -> Outcome:
    found = dict(islice(retrieve(corpus, claim).items(), _TUNED.passages))
    sentences = _likeliest(claim, found)
    if not sentences:
        return Outcome(refusal=Refusal("no_evidence", "No passage has enough of the statement's words."), nearest=found)
    verdicts = _verdicts(claim, sentences, models)
    support = _together([verdict.claim for verdict in verdicts if verdict.claim])
    against = _against(claim, sentences, support, models)
    read = dict.fromkeys((each.passage for each in sentences), 0.0)
    if against:
        sides = [ClosedClaim(each.text, "verbatim", [each]) for each in against] + ([support] if support else [])
        return Outcome(sides, refusal=Refusal("conflict", _dispute(against[0], support)), read=read, nearest=found)
    if support:
        return Outcome([support], read=read)
    reason = verdicts[0].reason
    return Outcome(refusal=Refusal("not_closed", reason), read=read, dropped=1, reasons=[reason], nearest=found)


def _likeliest(claim: str, found: Scores) -> list[Span]:
    """The sentences with most of the claim's words. The newest get a hearing too: a correction may repeat few."""
    wanted = stems(claim)
    shares = {
        sentence: len(wanted & stems(premise([sentence], claim))) / max(len(wanted), 1)
        for passage in found
        for sentence in sentences_of(passage)
        if claim in sentence.text or sentence.text in claim or wanted & stems(sentence.text)
    }
    ranked = sorted(
        (each for each in shares if shares[each] >= _TUNED.least_shared or not wanted), key=lambda each: -shares[each]
    )
    newest = sorted((each for each in ranked if each.passage.label.time), key=lambda each: written_at(each.passage))
    return list(dict.fromkeys([*ranked[: _TUNED.sentences], *newest[-_TUNED.quotes :]]))


def _verdicts(claim: str, sentences: Sequence[Span], models: Models) -> list[Verdict]:
    """Each sentence alone. If none will do, the best with the one that supplies most of what it lacks."""
    verdicts = [judge_statement(claim, [each], models) for each in sentences]
    lacking = stems(claim) - stems(premise(sentences[:1], claim))
    partner = max(sentences, key=lambda each: len(lacking & stems(each.text)))
    if not any(each.claim for each in verdicts) and partner != sentences[0]:
        verdicts.append(judge_statement(claim, [sentences[0], partner], models))
    return verdicts


def _together(closed: Sequence[ClosedClaim]) -> ClosedClaim | None:
    """The newest closure, by a person before a model. Other verbatim ones add their quotes."""

    def rank(claim: ClosedClaim) -> tuple[object, ...]:
        passage = claim.quotes[0].passage
        return not passage.label.model_written, written_at(passage), claim.closure != "oracle"

    ranked = sorted(closed, key=rank, reverse=True)
    if not ranked or (best := ranked[0]).closure != "verbatim":
        return next(iter(ranked), None)
    quotes = [quote for each in ranked if each.closure == "verbatim" for quote in each.quotes]
    return best._replace(quotes=merged(quotes)[: _TUNED.quotes])


def _against(claim: str, sentences: Sequence[Span], support: ClosedClaim | None, models: Models) -> list[Span]:
    """What contradicts the claim and has not been overtaken by what bears it out, newest first."""
    rivals = (
        merged(map(whole, sentences))
        if support is None
        else [whole(each) for each in sentences if _can_dispute(each, support)]
    )
    opposed = [
        each for each in dict.fromkeys(rivals) if opposes(claim, premise([each], claim), models, closely=bool(support))
    ]
    return sorted(opposed, key=lambda each: written_at(each.passage), reverse=True)[: _TUNED.quotes]


def _can_dispute(sentence: Span, support: ClosedClaim) -> bool:
    ours, theirs = support.quotes[0].passage, sentence.passage
    is_quoted = any(
        each.passage is theirs and each.start < sentence.end and sentence.start < each.end for each in support.quotes
    )
    return not (is_quoted or later(ours, theirs) or theirs.label.model_written > ours.label.model_written)


def _dispute(rival: Span, support: ClosedClaim | None) -> str:
    if support is None:
        return "In the judging model's view, the text says otherwise."
    if later(rival.passage, support.quotes[0].passage):
        return "The text said so once, but in the judging model's view a newer record says otherwise."
    return "One passage says so and, in the judging model's view, another says otherwise. Their dates do not settle it."


def _in_order(claim: str, events: Sequence[Outcome]) -> Outcome | None:
    """ "A after B" is borne out by A, by B, and by their own dates. When they were written down does not count."""
    if any(each.refusal for each in events):
        return None
    claims, read = [each.claims[0] for each in events], events[0].read | events[1].read
    if not (link := in_time(claims, 0, 1)) or "written" in link.text:
        return None
    if link.kind == "after":
        return Outcome(claims, [link], read=read, text=claim)
    return Outcome(
        claims, [link], Refusal("conflict", "Both happened, but their dates are the other way round."), read=read
    )

"""Finds the lines of some excerpts that bear a statement out or contradict it, in the oracle's judgement."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cortex import verify
from cortex.memory.fences.certificate import ClosedClaim
from cortex.memory.fences.derived import evidence_of
from cortex.memory.fences.oracle import Oracle, Stance
from cortex.memory.fences.premises import in_third_person, merged, speaker_of
from cortex.memory.ingest import Span
from cortex.memory.ingest.structure import Kind
from cortex.memory.lock import LOCK
from cortex.memory.search.excerpts import Excerpt, Line
from cortex.memory.text.numbers import numbers
from cortex.memory.text.words import stems

_TUNED = LOCK.support


class Place(NamedTuple):
    excerpt: Excerpt
    line: Line

    @property
    def words(self) -> set[str]:
        """A number that is spelt out is there as a figure too."""
        return stems(self.line.text) | {str(number.value) for number in numbers(self.line.text)}


class Premise(NamedTuple):
    """Some lines, and how they stand to a statement."""

    places: Sequence[Place]
    text: str
    stance: Stance


def places_in(excerpts: Sequence[Excerpt]) -> list[Place]:
    return [Place(excerpt, line) for excerpt in excerpts for line in excerpt.lines]


def place_of(quote: Span, excerpts: Sequence[Excerpt]) -> Place | None:
    """The line in which a quote begins."""
    return next((place for place in places_in(excerpts) if overlap(place.line.span, quote)), None)


def overlap(one: Span, other: Span) -> bool:
    return one.passage.record is other.passage.record and one.start < other.end and other.start < one.end


def quotes_of(places: Sequence[Place]) -> list[Span]:
    """Neighbouring lines make one quote. After them come the headers and headings that they need."""
    runs: list[Span] = []
    for span in (place.line.span for place in places):
        last = runs[-1] if runs else None
        if (
            last
            and last.passage.record is span.passage.record
            and last.end <= span.start
            and not span.passage.record.text[last.end : span.start].strip()
        ):
            runs[-1] = last._replace(end=span.end)
        else:
            runs.append(span)
    parents = (place.excerpt.parent_of(place.line) for place in places)
    outside = (line.span for line in parents if line and all(line is not place.line for place in places))
    return [span for span in dict.fromkeys([*merged(runs), *outside]) if any(map(str.isalnum, span.text))]


def covering(wanted: set[str], places: Sequence[Place], most: int) -> list[Place]:
    """A few lines that between them have most of these words, in the order of the text."""
    chosen: list[Place] = []
    while places and len(chosen) < most:
        # A further line is taken from the same excerpt if that does nearly as well.
        best = max(
            places,
            key=lambda place: len(wanted & place.words) + 0.5 * any(place.excerpt is other.excerpt for other in chosen),
        )
        if len(wanted & best.words) < 1 + (bool(chosen) and best.excerpt is not chosen[0].excerpt):
            break
        chosen.append(best)
        wanted = wanted - best.words
    return [place for place in places if place in chosen]


def as_premise(places: Sequence[Place]) -> str:
    """Each line under its document and headings, with "I" spelt out."""
    parts, previous, told = [], None, [line for _, line in places]
    for excerpt, line in places:
        speaker = speaker_of(line.span).partition(" <")[0]
        if excerpt is not previous:
            parts.append("\n" + ", ".join(filter(None, (excerpt.document, excerpt.section))).replace(" › ", ", ") + ":")
        for above in (excerpt.heading_of(line), excerpt.parent_of(line)):
            if above and above in excerpt.lines and above not in told:
                parts.append(f"{above.text.rstrip(':')}:")
                told.append(above)
        text = in_third_person(line.text, speaker)
        parts.append(text if excerpt is not previous else text.removeprefix(f"{speaker}: "))
        previous = excerpt
    return " ".join(parts).strip()


def premises_for(statement: str, excerpts: Sequence[Excerpt], oracle: Oracle) -> list[Premise]:
    """Rows and fields are judged one at a time, since the oracle takes a value from the row beside."""
    views = list(dict.fromkeys(map(tuple, filter(None, _views(stems(statement), excerpts)))))
    texts = list(map(as_premise, views))
    return list(map(Premise, views, texts, oracle.stances([(text, statement) for text in texts])))


def _views(wanted: set[str], excerpts: Sequence[Excerpt]) -> Iterator[Sequence[Place]]:
    places = [place for place in places_in(excerpts) if place.line.unit.kind is not Kind.HEADING]
    context = {excerpt: wanted & stems(f"{excerpt.document} {excerpt.section}") for excerpt in excerpts}
    shares = {place: len(wanted & place.words) + len(context[place.excerpt] - place.words) / 2 for place in places}
    ranked = sorted((place for place in places if shares[place]), key=lambda place: -shares[place])
    yield from ([place] for place in ranked[: _TUNED.lines])
    prose = [place for place in places_in(excerpts) if not place.line.is_row or place in ranked[:1]]
    for best in dict.fromkeys(place.excerpt for place in ranked[:2]):
        yield [place for place in prose if place.excerpt is best]
    spread = covering(wanted, prose, _TUNED.lines)
    if len({place.excerpt for place in spread}) > 1:
        yield spread


def supported(
    statement: str, premises: Sequence[Premise], oracle: Oracle, bar: float
) -> tuple[ClosedClaim, Premise] | str:
    """The statement closed on the shortest premise that entails it with this probability, or why none does."""
    reason = "In the judging model's view the text does not clearly say it."
    entailing = [premise for premise in premises if premise.stance.entailment >= bar]
    for premise in sorted(entailing, key=lambda premise: (not premise.stance.supports, len(premise.places))):
        if objection := oracle.objection(statement, premise.text):
            reason = objection
        elif quotes := _enough_for_the_verifier(statement, premise.places):
            return ClosedClaim(statement, "oracle", quotes, oracle.basis(premise.stance.entailment)), premise
        else:
            reason = "It has a name, a number or a denial that its quotes do not."
    return reason


def _enough_for_the_verifier(statement: str, places: Sequence[Place]) -> list[Span] | None:
    """The verifier sees no heading or speaker that is not quoted."""
    quotes, excerpt = quotes_of(places), places[0].excerpt
    lacking = stems(statement) - stems(" ".join(quote.text for quote in quotes))
    further = [line.span for line in (*excerpt.headings, *excerpt.lines) if lacking & stems(line.span.text)]
    for tried in (quotes, list(dict.fromkeys([*quotes, *further, *excerpt.mentions]))):
        if not verify.oracle_objection(statement, list(map(evidence_of, tried))):
            return tried
    return None

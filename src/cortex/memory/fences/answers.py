"""The fence on a reader's answer. It must be the text's own words, a rule's result, or entailed by the text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from cortex import verify
from cortex.memory.fences.calculations import derivations, resolved
from cortex.memory.fences.certificate import ClosedClaim
from cortex.memory.fences.claims import widen
from cortex.memory.fences.contradiction import opposes
from cortex.memory.fences.oracle import Oracle
from cortex.memory.fences.register import with_its_frames, with_its_register
from cortex.memory.fences.support import Place, covering, places_in, premises_for, quotes_of, supported
from cortex.memory.ingest import Span
from cortex.memory.ingest.structure import Kind
from cortex.memory.lock import LOCK
from cortex.memory.search.excerpts import Excerpt, Line
from cortex.memory.text.markup import plain_text
from cortex.memory.text.names import find_identifiers
from cortex.memory.text.numbers import missing_number
from cortex.memory.text.statements import as_assertion
from cortex.memory.text.whitespace import collapse_whitespace
from cortex.memory.text.words import stem, stems

_TUNED = LOCK.support
_VERDICT = re.compile(r"(yes|no)(?:[.!]?$|[,.!:] +(.+))", re.IGNORECASE)
_BULLET = re.compile(r"\A(?:[-*+•o] |// |#:? )")
_COUNTED = re.compile(r"(?i)\bhow many (\w+)")
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")


class ClosedAnswer(NamedTuple):
    text: str
    claims: Sequence[ClosedClaim]
    places: Sequence[Place]
    form: Literal["words", "list", "file", "worked out", "verdict", "paraphrase", "sentences"]
    left_out: Sequence[str] = ()
    """Items of a list that the text does not have."""


class AnswerFence:
    def __init__(self, question: str, excerpts: Sequence[Excerpt], oracle: Oracle) -> None:
        self._question, self._excerpts, self._oracle = question, excerpts, oracle
        self._asked, self._places = stems(question), places_in(excerpts)
        self._ranked = sorted(self._places, key=lambda place: -self._fit(place))

    def close(self, answer: str, line: Line | None = None) -> ClosedAnswer | str:
        """The answer as it may be given, or why it may not. `line` is where the reader found it, if it says."""
        answer = answer.strip()
        if verdict := _VERDICT.fullmatch(answer):
            if closed := self._verdict(verdict[1].title(), verdict[2]):
                return closed
            if not verdict[2] or as_assertion(self._question):
                return f"The text does not clearly say “{answer[:80]}”."
        is_a_new_name = any(name.casefold() not in self._question.casefold() for name in find_identifiers(answer))
        is_echo = stems(answer) and stems(answer) <= self._asked and not is_a_new_name
        if is_echo and not re.search(r"\b(?:or|vs)\b", self._question):
            return f"“{answer[:80]}” only repeats the question."
        counted = _COUNTED.search(self._question) if answer.isdigit() else None
        if counted and any(
            re.search(rf"(?i){stem(counted[1])}\w* {answer}\b", place.line.text) for place in self._places
        ):
            return f"“{answer}” is the number of one of them, and no count."
        closed = (
            self._file(answer)
            or self._words(answer, line)
            or self._worked_out(answer)
            or self._list(answer)
            or self._reworded(answer)
        )
        return closed or f"The text does not say “{answer[:80]}”."

    def _words(self, answer: str, line: Line | None = None) -> ClosedAnswer | None:
        """Where several lines have the words, it is the one with most of the question."""
        found = [(span, places) for span, places in self._occurrences(answer) if line is None or places[0].line is line]
        if not found:
            return None
        span, places = max(found, key=lambda occurrence: self._fit(occurrence[1][0]))
        quotes, said, text = quotes_of(places), span.text, _displayed(span.text, places)
        if len(places) == 1 and places[0].line.unit.kind in (Kind.SENTENCE, Kind.ITEM):
            # What the text hedges, denies or gives as somebody's view is said only with the words that do so.
            sentence = places[0].line.span.text
            said = with_its_register(self._question, span.text, sentence)
            text = _displayed(with_its_frames(self._question, span.text, sentence) or said, places)
        elif places[1:] and all(place.line.unit.kind is Kind.ITEM for place in places):
            text = _as_list([_as_shown([place], set()) for place in places])
        text += "." * (_as_shown(places, set()) == f"{text}.")
        if not (quotes and verify.find_span(said, quotes[0].text)):
            return None
        claim = ClosedClaim(said, "verbatim", quotes)
        if date := resolved(claim, asks_when=self._question.lower().startswith("when")):
            return ClosedAnswer(date.text, [date, claim], places, "words")
        return ClosedAnswer(text, [claim], places, "words")

    def _occurrences(self, answer: str) -> Iterator[tuple[Span, list[Place]]]:
        """Whole words in a row, whatever their case and the marks between them."""
        tokens = list(_TOKEN.finditer(answer))
        if not 0 < len(tokens) <= _TUNED.longest_answer_words:
            return
        before, after = answer[: tokens[0].start()], answer[tokens[-1].end() :].rstrip(".,;:")
        words = r"[\W_]{0,40}?".join(re.escape(token[0]).replace(",", ",?") for token in tokens)
        pattern = re.compile(rf"(?:{re.escape(before)})?{words}(?:{re.escape(after)})?", re.IGNORECASE)
        for excerpt in self._excerpts:
            for lines in (excerpt.lines, *([heading] for heading in excerpt.headings)):
                passage, text = lines[0].span.passage, lines[0].span.passage.record.text
                for found in pattern.finditer(text, lines[0].span.start, lines[-1].span.end):
                    inside = [line for line in lines if line.span.start < found.end() and found.start() < line.span.end]
                    shown = " ".join(line.text for line in inside)
                    # Struck-out words and the history that a mail quotes are in the record, and not in what was shown.
                    if (
                        inside
                        and widen(text, *found.span()) == found.span()
                        and stems(plain_text(found[0])) <= stems(shown)
                    ):
                        yield (
                            Span(passage, *_with_brackets(text, *found.span())),
                            [Place(excerpt, line) for line in inside],
                        )

    def _fit(self, place: Place) -> float:
        context = stems(f"{place.excerpt.document} {place.excerpt.section} {place.excerpt.text}")
        return len(self._asked & place.words) + len(self._asked & context) - self._excerpts.index(place.excerpt) / 4

    def _file(self, answer: str) -> ClosedAnswer | None:
        """A file is the answer by its name, with the line of it that fits best as the claim."""
        name = answer.removeprefix("In ").strip("[]`\"' .").partition(" › ")[0].partition(", ")[0]
        if not PurePosixPath(name).suffix or not re.search(r"(?i)\b(?:where|which|file|doc)", self._question):
            return None
        inside = [place for place in self._places if f"/{place.excerpt.passage.source}".endswith(f"/{name}")]
        if not (best := max(inside, key=self._fit, default=None)) or not (quotes := quotes_of([best])):
            return None
        return ClosedAnswer(
            best.excerpt.passage.source, [ClosedClaim(quotes[0].text, "verbatim", quotes)], [best], "file"
        )

    def _list(self, answer: str) -> ClosedAnswer | None:
        items = re.split(r"; (?:and )?" if "; " in answer else r", (?:and )?| and | vs\.? ", answer.rstrip("."))
        if not 1 < len(items) <= _TUNED.items:
            return None
        closed = {
            item: self._file(item) or self._words(item) or self._field(item) or self._reworded(item) for item in items
        }
        found = list({item.text: item for item in closed.values() if item}.values())
        if 2 * sum(map(bool, closed.values())) <= len(closed):
            return None
        # An item that was mended into its whole sentence may hold others.
        found = [
            item
            for item in found
            if not any(other.form == "sentences" and item.text in other.text for other in found if other is not item)
        ]
        claims = [claim for item in found for claim in item.claims]
        text = _as_list([item.text for item in found])
        places, left_out = (
            [place for item in found for place in item.places],
            [item for item in closed if not closed[item]],
        )
        return ClosedAnswer(text, claims, places, "list", left_out)

    def _field(self, item: str) -> ClosedAnswer | None:
        """A value that the reader put a label to. The label is given only as the text has it."""
        before, after = item.rpartition(": "), item.partition(" (")
        labelled = ((before[0], before[2]), (after[2], after[0]))
        return next((self._words(value) for label, value in labelled if label and stems(label) <= self._asked), None)

    def _worked_out(self, answer: str) -> ClosedAnswer | None:
        found = derivations(self._question, answer, self._ranked)
        return next((ClosedAnswer(claim.text, [claim], places, "worked out") for claim, places in found), None)

    def _verdict(self, word: str, statement: str | None) -> ClosedAnswer | None:
        """The oracle must bear out the reader's own sentence, and find that it does not mean the other word."""
        assertion = as_assertion(self._question) or self._question
        premises = premises_for(statement or assertion, self._excerpts, self._oracle)
        if statement:
            [meaning] = self._oracle.stances([(statement, assertion)])
            same, opposite = meaning if word == "Yes" else meaning[::-1]
            # A true sentence on another matter decides nothing.
            decides = same > LOCK.oracle.assent or any(
                self._asked & stems(premise.text) for premise in premises if premise.stance.supports
            )
            chosen = [
                premise for premise in premises if decides and premise.stance.entailment > LOCK.oracle.assent > opposite
            ]
        elif word == "Yes":
            chosen = [
                premise
                for premise in premises
                if premise.stance.supports and not self._oracle.objection(assertion, premise.text)
            ]
        else:
            chosen = [premise for premise in premises if opposes(assertion, premise.text, self._oracle)]
        if not chosen:
            return None
        places, _, stance = min(chosen, key=lambda premise: len(premise.places))
        places = covering(stems(statement or assertion), places, _TUNED.lines) or places
        score = stance.entailment if statement or word == "Yes" else stance.contradiction
        claim = ClosedClaim(word, "oracle", quotes_of(places), self._oracle.basis(score))
        return ClosedAnswer(f"{word}. {_as_shown(places, stems(statement or assertion))}", [claim], places, "verdict")

    def _reworded(self, answer: str) -> ClosedAnswer | None:
        """An answer in other words is given as the lines that it was taken from, or else must be entailed."""
        news = stems(answer) - self._asked
        places = sorted(covering(news, self._ranked, _TUNED.reworded_lines), key=self._places.index)
        text, words = _as_shown(places, news), {stem for stem in news if not stem.isdigit()}  # "20" may be "twenty"
        if places and len(words & stems(text)) >= _TUNED.reworded * len(words) and not missing_number(answer, text):
            quotes = quotes_of(places)
            claims = [ClosedClaim(quote.text, "verbatim", [quote]) for quote in quotes]
            # A manual's sentence says "this option", and its entry's first line says which.
            entry = places[0].excerpt.parent_of(places[0].line)
            if entry and entry.unit.indent < places[0].line.unit.indent and entry.text not in text:
                text = f"{entry.text[: LOCK.excerpts.heading_characters].rstrip(':')}: {text}"
            return ClosedAnswer(text, claims, places, "sentences") if claims else None
        if len(news) < 2 or 3 * len(news & stems(text)) < len(news) or len(answer) > LOCK.claims.most_characters:
            return None
        closed = supported(
            answer, premises_for(answer, self._excerpts, self._oracle), self._oracle, LOCK.oracle.entailment
        )
        return None if isinstance(closed, str) else ClosedAnswer(answer, [closed[0]], closed[1].places, "paraphrase")


def _displayed(words: str, places: Sequence[Place]) -> str:
    """Without the markup that a reader was not shown. In code, the same marks are the text."""
    words = collapse_whitespace(words)
    is_shown = words.partition(" (“")[0] in " ".join(place.line.text for place in places)
    return words if is_shown else plain_text(words)


def _with_brackets(text: str, start: int, end: int) -> tuple[int, int]:
    """A span that opens or closes a bracket takes in its partner, if that is next to it."""
    for opening, closing in ("()", "[]"):
        unclosed = text.count(opening, start, end) - text.count(closing, start, end)
        start -= unclosed < 0 and text.endswith(opening, 0, start)
        end += unclosed > 0 and text.startswith(closing, end)
    return start, end


def _as_list(items: Sequence[str]) -> str:
    return "".join(item + (" " if item.endswith(".") else "; ") for item in items).rstrip("; ")


def _as_shown(places: Sequence[Place], wanted: set[str]) -> str:
    """Of a row, only the fields that have any of these words."""
    texts = []
    for place in places:
        fields = place.line.text.split("; ")
        texts.append(
            "; ".join(
                [field for field in fields if place.line.is_row and fields[2:] and wanted & stems(field)] or fields
            )
        )
    return " ".join(_BULLET.sub("", text) for text in texts)

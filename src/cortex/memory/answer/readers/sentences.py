"""The sentence reader: the lines that decide a how-to or a why, or a yes or a no, where no language model has."""

from collections.abc import Sequence
from itertools import takewhile

from cortex.memory.answer.readers.protocol import Proposal
from cortex.memory.ingest.structure import Kind
from cortex.memory.models import Models
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.search.reranker import relevance
from cortex.memory.text.questions import Shape, is_yes_or_no, shape_of


class SentenceReader:
    def __init__(self, models: Models) -> None:
        self._models = models

    def read(self, question: str, excerpts: Sequence[Excerpt]) -> list[Proposal]:
        if is_yes_or_no(question):  # the fence lets out whichever the oracle finds
            return [Proposal(word, "sentences", {}) for word in ("Yes", "No")]
        best = excerpts[0]
        lines = [line for line in best.lines if line.unit.kind is not Kind.HEADING and not line.text.endswith("?")]
        scores = relevance(self._models, question, [f"{best.document} {best.section}\n{line.text}" for line in lines])
        if not lines:
            return []
        at = scores.index(max(scores))
        # A step comes with the rest of its list, and so does the line that leads into one.
        steps = takewhile(lambda line: line.unit.kind is not Kind.SENTENCE, lines[at + 1 :])
        before = list(takewhile(lambda line: line.unit.kind is lines[at].unit.kind is Kind.ITEM, lines[:at][::-1]))
        run = [*before[::-1], lines[at], *steps]
        signals = {"line_relevance": max(scores), "wants_a_fact": shape_of(question) is Shape.FACT}
        return [Proposal(" ".join(line.text for line in run), "sentences", signals, run[0])]

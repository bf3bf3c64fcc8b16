"""In a conversation, whose "I" it is."""

import re
from collections.abc import Sequence
from itertools import islice

from cortex.memory.chronicle.store import voice_of
from cortex.memory.ingest import Passage, Span
from cortex.memory.search import Corpus
from cortex.memory.text.analyzer import content_terms, terms

OWN = re.compile(r"\b(?:I|[Ww]e|[Mm]y|[Oo]ur)\b")
YOURS = re.compile(r"\b[Yy]ou(?:r|['’](?:ve|re)| (?:\w+ed|had|went|got|were|have|did|made|took))\b")
_GREETING = re.compile(r"\b(?:Hey|Hi|Hello|Dear|Thanks|Wow|Yo),? \w+|, \w+[.!?,]|\b\w+, (?=I\b)")


def speakers_named(corpus: Corpus, question: str, passages: Sequence[Passage]) -> set[str]:
    """Those whom the question names, of the people who speak in these passages or next to them."""
    around = (each for passage in passages for step in (-1, 1) for each in islice(corpus.beside(passage, step), 1))
    voices, wanted = {voice_of(each.record) for each in (*passages, *around)}, set(content_terms(question))
    return {voice for voice in voices if wanted.intersection(terms(voice))}


def is_anothers(quote: Span, named: set[str]) -> bool:
    """Ann's "I went yesterday" does not say when Bob went, even if she greets him. "I took Bob" may."""
    is_other = bool(named) and voice_of(quote.passage.record) not in {"", *named}
    if not (is_other and OWN.search(quote.text)) or YOURS.search(quote.text):
        return False
    return set(terms(" ".join(named))).isdisjoint(terms(without_greetings(quote.text)))


def without_greetings(text: str) -> str:
    """A name that is left is of somebody spoken of, and not only spoken to."""
    return _GREETING.sub(" ", text)

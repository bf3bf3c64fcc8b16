"""Corrects a question's misspelt words against the words of the user's own text."""

import re
from collections.abc import Callable
from itertools import takewhile

from tantivy import Query

from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus
from cortex.memory.search.lexical import SCHEMA, with_context
from cortex.memory.search.queries import any_of, narrowed
from cortex.memory.text.analyzer import content_terms, terms

_TUNED = LOCK.spelling
_WORD = re.compile(rf"(?<![\w-])[^\W\d_]{{{_TUNED.shortest},40}}(?![\w-])")


def corrected(corpus: Corpus, question: str, is_word: Callable[[str], bool]) -> str:
    """Only what the text never has and `is_word` does not know is changed, so "bonus" does not become "bones"."""

    def correct(found: re.Match[str]) -> str:
        word = found[0]
        if all(map(corpus.frequency, terms(word))) or is_word(word.lower()):
            return word
        nearest = _nearest(corpus, word.lower(), question)
        return word if nearest is None else nearest.title() if word.istitle() else nearest

    return _WORD.sub(correct, question)


def _nearest(corpus: Corpus, word: str, question: str) -> str | None:
    """The index holds stems, so it only finds passages that may have the word. Their own words are then compared."""
    stems = {word[:length] for length in range(max(len(word) - 3, _TUNED.shortest), len(word) + 1)}
    alike = Query.disjunction_max_query([Query.fuzzy_term_query(SCHEMA, "text", stem, 1) for stem in sorted(stems)])
    passages = corpus.find(narrowed(any_of(dict.fromkeys(content_terms(question), 1.0)), alike), _TUNED.passages)
    for passage in passages:
        words: dict[str, None] = dict.fromkeys(re.findall(r"[^\W\d_]+", with_context(passage, passage.text).lower()))
        near = [other for other in words if other[0] == word[0] and _is_one_edit(word, other)]
        if near := [other for other in near if not word.startswith(other)]:
            return near[0]
    return None


def _is_one_edit(one: str, other: str) -> bool:
    """A letter added, dropped or changed, or two swapped. Two edits would make prednisone prednisolone."""
    at = sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))
    one, other = one[at:], other[at:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one == other[1::-1] + other[2:]

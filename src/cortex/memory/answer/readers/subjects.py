"""Keeps the passages that are about whom or what the question names.

Ask for one tenant's rent and a reader will gladly take it from another's lease. So every name in the question must
stand in the passage's own document, and in its own part of that if the document covers several parties.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from cortex.memory.answer.readers.naming import Name, names_in, shows_its_names
from cortex.memory.answer.readers.sections import sections
from cortex.memory.answer.readers.sources import same_form
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, Scores, best_first, runs_on, same_document, with_context
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.names import find_speaker

_TUNED = LOCK.subjects


class Subjects:
    def __init__(self, corpus: Corpus, question: str, found: Scores) -> None:
        self._corpus, self._wanted = corpus, set(content_terms(question))
        self._reached = list(islice(found, LOCK.answers.reached))
        self._spells = cache(lambda name, passage: name.is_in(with_context(passage, passage.text)))
        self._mentions: dict[tuple[Name, int, int], list[Passage]] = {}
        self.names = names_in(question, self._reached)
        self.has_unknown_word = not shows_its_names(question) and not all(map(corpus.frequency, self._wanted))
        """It has a word that no passage has, and no capitals to tell whether that is a name."""
        self.is_form = False
        """Other parties have the same paperwork, so the names served to pick one out."""
        self.passages = self._select(found)

    def missing_from(self, passage: Passage) -> list[Name]:
        return [name for name in self.names if not self.mention(name, passage)]

    def mention(self, name: Name, passage: Passage) -> Passage | None:
        """Where a passage's document has a name."""
        if self._spells(name, passage):
            return passage
        key = name, passage.placement.version, passage.placement.position // _TUNED.mentions
        if key not in self._mentions:
            having = self._corpus.having(name.terms, passage, _TUNED.records, _TUNED.mentions)
            self._mentions[key] = [each for each in having if self._spells(name, each)]
        mentions = self._mentions[key]
        if own := next((each for each in mentions if same_document(each, passage)), None):
            return own
        # An article or a conversation may be spread over rows. Rows that look alike are a table of different things.
        related = [each for each in mentions if runs_on(each, passage) and _is_prose(each)]
        return related[0] if related and not any(same_form(each, passage) for each in related) else None

    def _select(self, found: Scores) -> Scores:
        kept: Scores = {}
        others: list[Passage] = []
        for passage in self._reached:
            if len(kept) == LOCK.answers.reranked:
                break
            if named := next((each for each in self._in_each_file(passage) if not self.missing_from(each)), None):
                kept[named] = found[passage]
            else:
                others.append(passage)
        self.is_form = any(same_form(best, other) for best in islice(kept, LOCK.answers.read) for other in others)
        for name in self.names:
            kept = self._own_sections(name, self._without_namesakes(name, kept))
        return dict(islice(best_first(kept).items(), LOCK.answers.reranked))

    def _in_each_file(self, passage: Passage) -> Iterator[Passage]:
        """A page that many contracts share is stored once, and belongs to each of them."""
        yield passage
        yield from self._corpus.copies(passage, {each.placement.version for each in self._reached})

    def _without_namesakes(self, name: Name, kept: Scores) -> Scores:
        """Drop Maple Cafe East's papers where Maple Cafe has the same ones."""
        mentions = {passage: self.mention(name, passage) or passage for passage in kept}
        whole = {each for each in set(mentions.values()) if name.is_whole_in(with_context(each, each.text))}
        namesakes = {
            mention
            for mention in set(mentions.values()) - whole
            if any(same_form(mention, each) and not same_document(mention, each) for each in whole)
        }
        self.is_form |= bool(namesakes)
        return {passage: score for passage, score in kept.items() if mentions[passage] not in namesakes}

    def _own_sections(self, name: Name, kept: Scores) -> Scores:
        narrowed: Scores = {}
        seen: list[tuple[Passage, list[Passage] | None]] = []
        for passage, score in kept.items():
            mention = self.mention(name, passage) or passage
            if not any(same_document(mention, each) for each, _ in seen):
                seen.append((mention, sections(self._corpus, name, mention, self._reached)))
                for part in seen[-1][1] or []:
                    share = len(self._wanted.intersection(terms(part.text))) / len(self._wanted)
                    narrowed[part] = score * (1 + share) / 2
                    self.is_form = True
            if not any(parts is not None and same_document(passage, each) for each, parts in seen):
                narrowed[passage] = score
        return narrowed


def _is_prose(row: Passage) -> bool:
    label = row.label
    return bool(label.title or label.thread or label.author or find_speaker(row.text))

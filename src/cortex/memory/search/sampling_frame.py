"""A sampling frame: the served passages that match a query, numbered in the tape's order without listing them all."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from tantivy import FieldType, Occur, Query

from cortex.memory.ingest import Passage
from cortex.memory.search.corpus import Corpus
from cortex.memory.search.lexical import ORDINALS, SCHEMA

_MOST_BUCKETS = 4096
_FEWEST_RECORDS = 256  # in a bucket


class Frame(Sequence[int]):
    """Its items are keys, which `passage_at` turns into passages."""

    def __init__(self, corpus: Corpus, query: Query | None = None) -> None:
        self._searcher, self._query = corpus.searcher, corpus.served(query or Query.all_query())
        self._width = ORDINALS * max(_FEWEST_RECORDS, corpus.view.tape.size() // _MOST_BUCKETS)
        histogram = {"keys": {"histogram": {"field": "key", "interval": self._width, "min_doc_count": 1}}}
        self._buckets = self._searcher.aggregate(self._query, histogram)["keys"]["buckets"] if self._searcher else []
        self._starts = [0, *accumulate(bucket["doc_count"] for bucket in self._buckets)]
        self._keys = lru_cache(maxsize=256)(self._keys_in)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, rank: Any) -> Any:
        number = bisect_right(self._starts, rank) - 1
        return self._keys(number)[rank - self._starts[number]]

    def __iter__(self) -> Iterator[int]:
        return (key for number in range(len(self._buckets)) for key in self._keys_in(number))

    def _keys_in(self, number: int) -> list[int]:
        assert self._searcher
        first, count = int(self._buckets[number]["key"]), self._buckets[number]["doc_count"]
        within = Query.range_query(SCHEMA, "key", FieldType.Integer, first, first + self._width - 1)
        query = Query.boolean_query([(Occur.Must, self._query), (Occur.Must, within)])
        return sorted(int(key) for key, _ in self._searcher.search(query, count, False, order_by_field="key").hits)


def key_of(passage: Passage) -> int:
    return passage.record.entry * ORDINALS + passage.ordinal


def passage_at(corpus: Corpus, key: int) -> Passage | None:
    """None if its record is damaged, or was retired since it was indexed."""
    return next(iter(corpus.passages(key // ORDINALS)[key % ORDINALS :]), None)

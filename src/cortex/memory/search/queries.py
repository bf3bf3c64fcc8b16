"""The kinds of query that the BM25 index is asked."""

from collections.abc import Collection, Iterable, Mapping

from tantivy import Occur, Query

from cortex.memory.search.lexical import SCHEMA

RETIRED = Query.term_query(SCHEMA, "retired", True, "basic")


def term(word: str, field: str = "text") -> Query:
    return Query.term_query(SCHEMA, field, word, "freq" if field == "text" else "basic")


def any_of(weights: Mapping[str, float]) -> Query:
    return Query.boolean_query([(Occur.Should, Query.boost_query(term(word), by)) for word, by in weights.items()])


def all_of(words: Iterable[str]) -> Query:
    return every(*map(term, words))


def every(*queries: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def narrowed(query: Query, within: Query) -> Query:
    """All that matches `within`, scored by `query` alone."""
    return Query.boolean_query([(Occur.Must, unscored(within)), (Occur.Should, query)])


def titled(keys: Collection[str]) -> Query:
    return Query.term_set_query(SCHEMA, "title", list(keys))


def in_records(records: Collection[int]) -> Query:
    return Query.term_set_query(SCHEMA, "record", list(records))


def unscored(query: Query) -> Query:
    return Query.const_score_query(query, 0)

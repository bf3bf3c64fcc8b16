"""Finds text by where it is, and not by what it says: a record's id, an address, a line of a file or a page."""

import re

from cortex.errors import InputError
from cortex.memory.ingest import Passage, Span, passages_of, path_key, resolved, served_by_name
from cortex.memory.results import Quote
from cortex.memory.search.addresses import Address
from cortex.memory.search.corpus import KEY_BITS
from cortex.memory.tape import IN_SCOPE, Placement, View

_PLACE = re.compile(r"(?P<source>.+?)(?::(?P<line>\d{1,12})|#(?P<page>\d{1,12}))?", re.DOTALL)


def show(view: View, reference: str) -> Quote:
    places = [place for record in view.tape.records_named(reference) for place in view.places(record)[:1]]
    if places:
        sources = sorted({view.version(place.version).source for place in places})
        if len(sources) > 1:
            raise InputError(f"{len(sources)} files have a record {reference}. Use SOURCE:LINE, as in {sources[0]}:1.")
        passages = _passages(view, min(places))
    elif address := Address.parse(reference):
        passages = [_addressed(view, address)]
    else:
        passages = _passages_at(view, reference)
    return Quote.of(Span(passages[0], passages[0].start, passages[-1].end).stripped(), view.tape)


def find_version(view: View, name: str) -> int:
    """The served version of a file, named by its path or as quotes name it."""
    for path in (path_key(resolved(name)), path_key(name)):
        if (entry := view.tape.latest(path, view.size)) is not None:
            return entry
        if in_scopes := view.tape.served_from(path + IN_SCOPE, view.size):
            return max(in_scopes.values())
    entries = served_by_name(view.tape, name, view.size)
    if not entries:
        raise InputError(f"This memory serves no record or file called {name}. If it once did, use --as-of.")
    return next(iter(entries.values()))


def _addressed(view: View, address: Address) -> Passage:
    """The passage at an address, or the most central of those under it."""
    for record, start in (divmod(key, 1 << KEY_BITS) for key in address.keys(view.tape)):
        for place in view.places(record)[:1]:
            return next(each for each in _passages(view, place) if each.end > start)
    raise InputError(f"The text at {address} has been retired or replaced. Use --as-of to see it as it was.")


def _passages_at(view: View, reference: str) -> list[Passage]:
    """The passage at a line with those on either side of it, or the start of a page or a file."""
    place = _PLACE.fullmatch(reference)
    assert place  # every string matches
    view.version(entry := find_version(view, place["source"]))  # which checks its lines
    placements = list(view.tape.placements(entry))
    if place["page"]:
        placements = [each for each in placements if view.tape.record(each.record).label.page == int(place["page"])]
    elif place["line"]:
        line = int(place["line"])
        start = max((each.line for each in placements if each.line and each.line <= line), default=0)
        if starting := [each for each in placements if each.line == start]:
            passages = _passages(view, starting[0])
            if passages[0].label.extracted:
                return passages
            if line <= (passages[-1].line_of(passages[-1].end) or 0):
                at = max(each.ordinal for each in passages if (each.line_of(each.start) or 0) <= line)
                return passages[max(at - 1, 0) : at + 2]
        placements = []
    if not placements:
        raise InputError(f"There is no text at {reference}.")
    return _passages(view, placements[0])


def _passages(view: View, place: Placement) -> list[Passage]:
    return passages_of(view.tape.record(place.record), place, view.version(place.version))

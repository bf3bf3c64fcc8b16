"""Ends a reply at a stop string, for models that cannot be relied on to do so."""

from collections.abc import Iterable
from contextlib import closing

from cortex.backends.protocol import Pieces


class Stops:
    """Lets text through up to the first stop string, however the pieces split it."""

    def __init__(self, stops: Iterable[str]) -> None:
        self._stops = list(stops)
        self._longest = max(map(len, self._stops), default=0)
        self.held = ""  # what may begin a stop string; once one is found, it and all that followed
        self.found = False

    def release(self, piece: str) -> str:
        text = self.held + piece
        if places := [text.index(stop) for stop in self._stops if stop in text]:
            self.found, end = True, min(places)
        else:
            starts = range(max(len(text) - self._longest, 0), len(text))
            end = next((at for at in starts if any(stop.startswith(text[at:]) for stop in self._stops)), len(text))
        self.held = text[end:]
        return text[:end]


def until(stops: list[str], pieces: Pieces) -> Pieces:
    """The pieces up to the first stop string."""
    watch = Stops(stops)
    with closing(pieces):
        while not watch.found:
            try:
                yield watch.release(next(pieces))
            except StopIteration as end:
                yield watch.held
                return end.value  # type: ignore[no-any-return]
    return "stop", None  # a server gives its count last

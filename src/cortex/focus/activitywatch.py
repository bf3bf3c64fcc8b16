"""Reads time by application and by site from ActivityWatch's local server. It writes nothing there."""

import json
import re
import socket
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

_WINDOWS, _PRESENCE, _PAGES = "currentwindow", "afkstatus", "web.tab.current"  # its types of bucket
_BROWSER = re.compile(r"chrom|firefox|brave|safari|vivaldi|librewolf|\b(msedge|edge|opera|zen|arc)\b", re.IGNORECASE)
_PATIENCE_SECONDS = 10
_FAILURES = (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError)  # absent, or another program


class Span(NamedTuple):
    start: float
    end: float
    name: str


class ActivityWatch:
    def __init__(self, port: int) -> None:
        """At port 0 it is never asked."""
        self._port = port

    def tracks(self) -> set[str]:
        """Which of "applications" and "sites" it has for this computer. Empty if it is not running."""
        try:
            buckets = self._buckets()
        except _FAILURES:
            return set()
        return {"applications", *["sites"] * (_PAGES in buckets)} if _WINDOWS in buckets else set()

    def spans(self, start: float, end: float) -> dict[str, list[Span]]:
        """When each application and site was in front with the user there, under the keys of `tracks`."""
        try:
            buckets = self._buckets()
            if _WINDOWS not in buckets:
                return {}
            windows = self._events(buckets[_WINDOWS], start, end, lambda data: data.get("app"))
            if _PRESENCE in buckets:
                presence = self._events(buckets[_PRESENCE], start, end, lambda data: data.get("status"))
                windows = list(_during(windows, [span for span in presence if span.name == "not-afk"]))
            if _PAGES not in buckets:
                return {"applications": windows}
            # A browser goes on reporting its tab from behind other windows.
            browsing = [span for span in windows if _BROWSER.search(span.name)]
            pages = self._events(buckets[_PAGES], start, end, _site)
        except _FAILURES:
            return {}
        return {"applications": windows, "sites": list(_during(pages, browsing))}

    def _buckets(self) -> dict[str, list[str]]:
        """Their ids by type. The server may also hold other computers' buckets, and a browser's may name no host."""
        buckets = defaultdict(list)
        for name, bucket in self._get("buckets/").items() if self._port else ():
            if bucket.get("hostname") in (socket.gethostname(), "unknown"):
                buckets[bucket["type"]].append(name)
        return buckets

    def _events(self, buckets: list[str], start: float, end: float, name: Callable[[Any], str | None]) -> list[Span]:
        period = urlencode(
            {key: datetime.fromtimestamp(t, UTC).isoformat() for key, t in (("start", start), ("end", end))}
        )
        spans = []
        for bucket in buckets:
            for event in self._get(f"buckets/{quote(bucket, safe='')}/events?{period}"):
                began = datetime.fromisoformat(event["timestamp"]).timestamp()
                if named := name(event["data"]):
                    spans.append(Span(max(start, began), min(end, began + event["duration"]), str(named)))
        return sorted(spans)

    def _get(self, path: str) -> Any:
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=_PATIENCE_SECONDS)) as connection:
            connection.request("GET", f"/api/0/{path}")
            return json.loads(connection.getresponse().read())


def _site(data: dict[str, Any]) -> str | None:
    try:
        address = urlsplit(data.get("url", ""))
    except ValueError:
        return None
    is_public_page = address.scheme in ("http", "https") and not data.get("incognito")
    return (address.hostname or "").removeprefix("www.") if is_public_page else None


def _during(spans: list[Span], periods: list[Span]) -> Iterator[Span]:
    """The parts of `spans` that fall within `periods`, which are in order and may overlap."""
    starts: list[float] = []
    ends: list[float] = []
    for period in periods:
        if ends and period.start <= ends[-1]:
            ends[-1] = max(ends[-1], period.end)
        else:
            starts.append(period.start)
            ends.append(period.end)
    for span in spans:
        for at in range(bisect_right(ends, span.start), bisect_right(starts, span.end)):
            yield Span(max(span.start, starts[at]), min(span.end, ends[at]), span.name)

"""The search worker: DuckDuckGo's Instant Answer API, which gives summaries of topics and no list of pages."""

import html
import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cortex.engine.workers.task import WorkerError
from cortex.settings import SearchSettings

MAX_QUERY = 500  # characters
MAX_REPLY = 2**21  # bytes
_TOPICS = 5
_NO_ANSWER = "DuckDuckGo has no instant answer for that. It knows topics by name, so try the name alone."


def search(query: str, settings: SearchSettings) -> str:
    if len(query) > MAX_QUERY:
        raise WorkerError(f"The query is longer than {MAX_QUERY} characters.")
    body = _fetch(query, settings)
    try:
        reply = json.loads(body) if body.strip() else {}  # some queries get a reply with no body at all
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise WorkerError("DuckDuckGo's reply was not an answer. It may be limiting requests.")
    # A reply with nothing in it still has a `meta` that describes a test source, so that is never read.
    if lines := list(_answers(reply)) or list(islice(_topics(reply.get("RelatedTopics")), _TOPICS)):
        return "\n".join(lines)
    raise WorkerError(_NO_ANSWER)


def _fetch(query: str, settings: SearchSettings) -> bytes:
    import httpx2

    from cortex.network import http_client

    # Without no_redirect, a query such as "!g cats" is sent on to another site.
    parameters = {"q": query, "format": "json", "no_html": "1", "no_redirect": "1", "t": "cortex"}
    body, deadline = bytearray(), time.monotonic() + settings.seconds
    try:
        with (
            http_client() as client,
            client.stream("GET", settings.url, params=parameters, timeout=settings.seconds) as response,
        ):
            if not response.is_success:  # answers come with 202 as well as 200
                raise WorkerError(f"The search failed with status {response.status_code}.")
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY:
                    raise WorkerError("DuckDuckGo's reply was too large.")
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("too slow")
    except httpx2.TimeoutException:
        raise WorkerError(f"The search timed out after {settings.seconds:g} s.") from None
    except httpx2.HTTPError as error:
        raise WorkerError(f"The search failed: {error}") from None
    return bytes(body)


def _answers(reply: dict[str, Any]) -> Iterator[str]:
    answer = reply.get("Answer")
    # A widget, such as the calculator, is an object. The browser fills it in, so its result is mostly empty.
    yield from _cited(answer.get("result") if isinstance(answer, dict) else answer, None)
    yield from _cited(reply.get("AbstractText"), reply.get("AbstractURL"))
    yield from _cited(reply.get("Definition"), reply.get("DefinitionURL"))


def _topics(topics: object) -> Iterator[str]:
    """The meanings of an ambiguous name, some of them in named groups."""
    for topic in topics if isinstance(topics, list) else ():
        if isinstance(topic, dict):
            yield from _cited(topic.get("Text"), topic.get("FirstURL"))
            yield from _topics(topic.get("Topics"))


def _cited(text: object, url: object) -> Iterator[str]:
    if isinstance(text, str | int | float) and (line := " ".join(html.unescape(str(text)).split())):
        yield f"{line} ({url})" if url else line

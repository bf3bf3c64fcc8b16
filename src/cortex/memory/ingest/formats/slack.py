"""One day of one channel in a Slack export: one document a message, with its author, time and thread."""

import html
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from cortex.memory.ingest.formats.dates import certain
from cortex.memory.ingest.formats.labels import one_line
from cortex.memory.ingest.formats.source import Source
from cortex.memory.tape import Document, Label

Json = Mapping[str, Any]

_REFERENCE = re.compile(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>")
_NOTICES = ("channel_join", "channel_leave", "tombstone")


def is_message(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") == "message" and "ts" in value and "text" in value


def messages(source: Source, values: Iterable[tuple[int, Json]]) -> Iterator[Document]:
    """A reply is in the thread of what it answers, and any other message in that of its day."""
    values = list(values)
    channel = posixpath.dirname(source.place.path) if source.place else ""
    names = {
        each["user"]: _name(each["user_profile"]) for _, each in values if each.get("user_profile") and "user" in each
    }
    names = _members(source, channel) | names
    for line, message in values:
        author = names.get(message.get("user")) or message.get("username") or message.get("user")
        shared = (f"Shared: {file['name']}" for file in message.get("files") or () if file.get("name"))
        quoted = (each.get("text") or each.get("fallback") for each in message.get("attachments") or ())
        text = "\n\n".join(_readable(each, names) for each in [message["text"], *quoted, *shared] if each)
        time = certain(message["ts"].partition(".")[0])
        label = Label(
            id=message["ts"],
            author=one_line(author),
            time=time,
            time_origin="time field" if time else None,
            part=f"#{posixpath.basename(channel)}" if channel else None,
            thread=message.get("thread_ts") or f"day of {values[0][1]['ts']}",
            extracted=True,
        )
        if message.get("subtype") not in _NOTICES:
            yield Document(text, label, line)


def _members(source: Source, channel: str) -> dict[str, str]:
    """From the export's own list, which only a file that is still in its zip can reach."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        listed = source.place and source.place.read_other(posixpath.join(posixpath.dirname(channel), "users.json"))
        return {user["id"]: _name(user.get("profile", {}) | user) for user in json.loads(listed or "[]")}
    return {}


def _name(profile: Json) -> str:
    return str(profile.get("real_name") or profile.get("display_name") or profile.get("name") or "")


def _readable(text: str, names: Mapping[str, str]) -> str:
    """Without Slack's markup for people, channels, links and struck words."""

    def written(reference: re.Match[str]) -> str:
        sign, target, shown = reference.groups()
        if not sign:
            return f"{shown} ({target})" if shown and shown not in target else shown or target
        return ("#" if sign == "#" else "@") + (shown or names.get(target) or target).lstrip("@")

    return html.unescape(re.sub(r"(?<!\S)~(\S[^~\n]*(?<=\S))~(?!\w)", r"~~\1~~", _REFERENCE.sub(written, text)))

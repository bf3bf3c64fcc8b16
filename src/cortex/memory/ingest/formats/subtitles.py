"""Subtitles and transcripts, through webvtt-py: one document for each turn of a speaker, with the time it starts at."""

import html
import re
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

import webvtt

from cortex.memory.ingest.formats import plain
from cortex.memory.ingest.formats.labels import dated_by_name, one_line
from cortex.memory.ingest.formats.source import Found, Source, lines
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label

_VOICE = re.compile(r"<v[.\w]* ([^<>]+)>")
_TAG = re.compile(r"</?\w[^<>]*>|\{\\[^{}]*}")


class _Turn(NamedTuple):
    speaker: str | None
    start: str
    lines: list[str]


def read(source: Source) -> Found:
    text = source.text.lstrip()
    try:
        cues = webvtt.WebVTT.from_buffer(lines(text), format="vtt" if text.startswith("WEBVTT") else "srt")
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError):
        cues = None
    if not cues or len(cues) < text.count("-->"):  # nothing is lost: it is read as it is written
        yield from plain.read(source)
        return
    label = dated_by_name(Label(thread=sha256(source.data).hexdigest()[:16], extracted=True), source.name)
    for turn in _turns(cues):
        yield Document(" ".join(turn.lines), label._replace(author=one_line(turn.speaker), part=turn.start))


def _turns(cues: webvtt.WebVTT) -> Iterator[_Turn]:
    """A long turn is cut where a sentence ends, or at twice the length if none does."""
    turn, last, size = None, "", 0
    for start, speaker, line in _lines(cues):
        is_long = size > LOCK.excerpts.characters * (1 if last.endswith((".", "?", "!")) else 2)
        if turn and speaker == turn.speaker and line == last:  # rolling captions show each line twice
            continue
        if turn is None or speaker != turn.speaker or is_long:
            yield from filter(None, [turn])
            turn, size = _Turn(speaker, start, []), 0
        turn.lines.append(last := line)
        size += len(line)
    yield from filter(None, [turn])


def _lines(cues: webvtt.WebVTT) -> Iterator[tuple[str, str | None, str]]:
    """The library's own text has one voice a cue, and takes "< 5 and y >" for a tag."""
    for cue in cues.captions:
        speaker = None
        for marked in cue.lines:
            speaker = voice[1] if (voice := _VOICE.search(marked)) else speaker
            if line := html.unescape(_TAG.sub("", marked)).strip():
                yield cue.start.partition(".")[0], speaker, line

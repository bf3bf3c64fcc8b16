"""Subtitles and transcripts, through webvtt-py: one document for each turn of a speaker, with the time it starts at."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

import webvtt

from cortex.memory.ingest.formats import plain
from cortex.memory.ingest.formats.labels import dated_by_name, one_line
from cortex.memory.ingest.formats.source import Found, Source, lines
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label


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
    for cue in cues.captions:
        is_long = size > LOCK.excerpts.characters * (1 if last.endswith((".", "?", "!")) else 2)
        if turn is None or cue.voice != turn.speaker or is_long:
            yield from filter(None, [turn])
            turn, size = _Turn(cue.voice, cue.start.partition(".")[0], []), 0
        for line in filter(None, map(str.strip, cue.text.splitlines())):
            if line != last or not turn.lines:  # rolling captions show each line twice
                turn.lines.append(last := line)
                size += len(line)
    yield from filter(None, [turn])

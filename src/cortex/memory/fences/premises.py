"""Quotes as the judging models read them: whole, and with their title, speaker and date put into the words."""

import re
from collections.abc import Iterable, Sequence

from cortex import verify
from cortex.memory.fences import in_full, widen
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.text.names import find_speaker
from cortex.memory.text.sentences import sentence_spans

_FIRST_PERSON = {
    "i am": "{} is",
    "i'm": "{} is",
    "i have": "{} has",
    "i've": "{} has",
    "i'll": "{} will",
    "i'd": "{} would",
    "i": "{}",
    "me": "{}",
    "my": "{}'s",
    "mine": "{}'s",
}
_SPEAKS = re.compile(
    rf"\b(?:{'|'.join(_FIRST_PERSON)})\b(?![-'.]\w)(?<!War I)(?<!\bthe mine)(?<!\ba mine)", re.IGNORECASE
)
_DATED = re.compile(rf"\b(?:(?:19|20)\d\d|{'|'.join(verify.MONTHS)})\b")
_MARKUP = re.compile(r"\*\*|`|^#{1,6} ", re.MULTILINE)


def whole(span: Span) -> Span:
    """A quote's whole sentences, with any that frame them. Whoever chose the quote may have cut off a "not"."""
    return Span(span.passage, *in_full(span.passage.record.text, span.start, span.end))


def sentences_of(passage: Passage) -> list[Span]:
    """The whole sentences that a passage has any part of."""
    text, reach = passage.record.text, LOCK.passages.most_characters
    # A sentence can run over a passage's edge only where that is not a blank line.
    low = max(text.rfind("\n\n", 0, passage.start), passage.start - reach, 0)
    bounds = ((low + start, low + end) for start, end in sentence_spans(text[low : passage.end + reach]))
    return [Span(passage, start, end) for start, end in bounds if start < passage.end and end > passage.start]


def with_lead_in(span: Span) -> Span:
    """A quote with what comes before it in its passage, which says who "she" is, or who speaks."""
    start = max(min(span.passage.start, span.start), span.start - LOCK.premises.lead_in_characters)
    return whole(Span(span.passage, start, span.end).stripped())


def merged(spans: Iterable[Span]) -> list[Span]:
    """Quotes that overlap become one."""
    kept: list[Span] = []
    for span in spans:
        for other in [each for each in kept if each.passage.record.entry == span.passage.record.entry]:
            if other.start <= span.end and span.start <= other.end:
                kept.remove(other)
                span = Span(other.passage, min(other.start, span.start), max(other.end, span.end))
        kept.append(span)
    return kept


def speaker_of(span: Span) -> str:
    text = span.passage.record.text
    line = text.rfind("\n", 0, span.start) + 1
    return span.passage.label.author or find_speaker(text[line : line + 200])


def written_on(span: Span) -> str:
    period = verify.written_on(span.passage.label.time)
    return period.text if period else ""


def premise(spans: Sequence[Span], about: str) -> str:
    """A record's date is put in only if `about` has a date, since a model takes it for that of whatever is told."""
    dated = bool(_DATED.search(about))
    return "\n\n".join(_in_context(span, dated) for span in spans)


def in_third_person(text: str, speaker: str) -> str:
    """An author's "I" is the author. That of somebody whom they quote is not."""
    if not speaker:
        return text
    body = text.replace("’", "'").removeprefix(f"{speaker}: ")
    parts = re.split(r'("[^"]*"|“[^”]*”)', body)
    parts[::2] = (_SPEAKS.sub(lambda word: _FIRST_PERSON[word[0].lower()].format(speaker), part) for part in parts[::2])
    return "".join(parts) if "".join(parts) != body else f"{speaker}: {body}"


def _in_context(span: Span, dated: bool) -> str:
    text = in_third_person(" ".join(_MARKUP.sub("", span.text).replace("’", "'").split()), speaker_of(span))
    titles = (
        title[: LOCK.answers.preface_characters] for title in (span.passage.label.title, span.passage.heading) if title
    )
    preface = [title for title in dict.fromkeys(titles) if not text.startswith(title)]
    if dated and span.passage.label.time:
        # "Yesterday" is spelt out. Where the text has a date of its own, the record's would only mislead.
        dates = verify.dates_in(verify.Evidence(text, span.passage.label.time))
        for each in reversed([each for each in dates if each.period and each.reading != "stated"]):
            end = each.start + len(each.words)
            text = f"{text[:end]} ({each.period and each.period.text}){text[end:]}"
        preface += [written_on(span)] * (not any(each.reading != "relative" for each in dates))
    return "".join(f"{each}: " for each in preface if each) + text


def naming(span: Span) -> list[Span]:
    """Where the record has the heading and the speaker that a quote's premise was given."""
    text = span.passage.record.text
    places = ((text.rfind(name, 0, span.start), name) for name in (span.passage.heading, speaker_of(span)) if name)
    return [Span(span.passage, *widen(text, start, start + len(name))) for start, name in places if start >= 0]

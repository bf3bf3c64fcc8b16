"""All that one erasure takes, worked out before anything is touched, and its account for the user."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from cortex.memory.erasure.choosing import Choice, choose_containing, choose_named, keys_holding, versions_of
from cortex.memory.erasure.history import earlier_readings, other_forms, readable, records_under, with_former_names
from cortex.memory.erasure.marks import Span
from cortex.memory.erasure.needle import Needle, simplified
from cortex.memory.erasure.trimming import cuts_in, without
from cortex.memory.tape import ERASED, Document, Tape, Unread, Version

_NAMED_BY_DIGEST = re.compile(r"note-[0-9a-f]{12}|stream:[0-9a-f]{64}")
_EXCERPTS, _EXCERPT_CHARACTERS = 3, 100


@dataclass(frozen=True)
class Affected:
    """A file or a note that loses something."""

    source: str
    whole: bool
    """All of its versions go, with its name. Otherwise its other records stay, and its original goes."""
    records: int
    versions: int
    excerpts: list[str]
    """A few of its erased records: how they begin, or where they hold the text. Empty once it is done."""
    trimmed: int = 0
    """How many of the records lose only the lines and sentences that hold the text. The rest is stored anew."""


@dataclass(frozen=True)
class Forgotten:
    records: list[str] = field(default_factory=list)
    """Each by its place on the tape, as in r12."""
    files: list[Affected] = field(default_factory=list)
    done: bool = False
    """False in what `confirm` is shown, and if it declined."""
    erasure: int | None = None
    """The number that `allow` takes."""


@dataclass(frozen=True)
class Plan:
    records: set[int]
    whole: set[str]
    versions: dict[int, Version]
    """Those that lose their header and their original."""
    originals: set[int]
    """Of those, the ones that had the text outside their records."""
    cuts: dict[int, list[Span]]
    """Of the records, those that were chosen for these parts alone."""
    trimmed: dict[int, list[int]]
    """The served versions that hold any of those, and which."""

    def account(self, tape: Tape, needle: Needle | None) -> Forgotten:
        by_key = defaultdict[str, list[int]](list)
        for entry, version in self.versions.items():
            by_key[version.key].append(entry)
        files = []
        for key, entries in by_key.items():
            going = sorted(self.records & {each for entry in entries for each in tape.records_in(entry)}, reverse=True)
            shown = readable(tape, going[:_EXCERPTS])
            excerpts = [_excerpt(each.text, needle, each.entry not in self.cuts) for each in shown]
            kept = sum(not self.versions[entry].gone for entry in entries)
            source, trimmed = self.versions[entries[-1]].source, len(self.trimmed.get(entries[-1], ()))
            files.append(Affected(source, key in self.whole, len(going), kept, excerpts, trimmed))
        return Forgotten([f"r{each}" for each in sorted(self.records)], files)

    def stand_ins(self, tape: Tape) -> dict[int, Version]:
        newest = {version.key: entry for entry, version in self.versions.items() if not version.gone}
        digests = {
            key: remainder_digest(self.remaining(tape, entry)) for key, entry in newest.items() if key not in self.whole
        }
        return {
            entry: Version(f"erased:{entry}", "erased", scope=version.scope, gone=True, added_at=version.added_at)
            if version.key in self.whole
            else remainder(version, digests[version.key])
            for entry, version in self.versions.items()
        }

    def remaining(self, tape: Tape, version: int) -> Iterator[Document]:
        for place in tape.placements(version):
            if place.record not in self.records or (version in self.trimmed and place.record in self.cuts):
                for record in readable(tape, [place.record]):
                    document = Document(record.text, record.label, place.line)
                    yield from without(document, self.cuts[record.entry]) if record.entry in self.cuts else [document]


def make_plan(tape: Tape, names: Sequence[str], needle: Needle | None) -> Plan:
    choice = Choice()
    for name in names:
        choose_named(tape, name, choice)
    records, size = choice.records | other_forms(tape, choice.records), tape.size()
    cuts: dict[int, list[Span]] = {}
    if needle:
        choose_containing(tape, needle, choice)
        cuts = cuts_in(tape, choice.holding - choice.records - records, needle)
        found = (choice.records | choice.holding) - records - cuts.keys()
        # What is served and does not hold the text stays: it may be the very row from which the user took it out.
        records |= found | {each for each in other_forms(tape, found) - cuts.keys() if not tape.serving(each, size)}
        choice.records |= found
    # What is left of a file whose every record goes is only its earlier forms.
    emptied = {key for key in keys_holding(tape, choice.records) if _newest_records(tape, key) <= records}
    whole = with_former_names(tape, choice.files | emptied)
    records |= records_under(tape, whole)
    cuts = {record: spans for record, spans in cuts.items() if record not in records}
    records |= cuts.keys() | earlier_readings(tape, records | cuts.keys())
    keys, trimmed = keys_holding(tape, records) - whole, defaultdict[int, list[int]](list)
    for record in sorted(cuts):
        for version in {place.version for place in tape.serving(record, size, every=True)}:
            trimmed[version].append(record)
    whole |= {key for key in keys if tape.latest(key, size) not in trimmed and records_under(tape, [key]) <= records}

    entries = set(choice.originals)
    for key in whole | keys | {tape.version(entry).key for entry in choice.originals}:
        versions = versions_of(tape, key)
        goes_by_name = key in whole or _NAMED_BY_DIGEST.match(key)
        entries.update(each for each in versions if goes_by_name or not records.isdisjoint(tape.records_in(each)))
        # An earlier reader may have found less in the same bytes, as in a scan before there was OCR.
        digests = {tape.version(each).sha256 for each in entries.intersection(versions)} - {None}
        entries.update(each for each in versions if tape.version(each).sha256 in digests)
    originals = {entry for entry in choice.originals if records.isdisjoint(tape.records_in(entry))}
    losing = {entry: tape.version(entry) for entry in sorted(entries)}
    return Plan(records, whole, losing, originals, cuts, dict(trimmed))


def remainder(version: Version, digest: str) -> Version:
    """What may be said of a file without its erased part. Its real size and digests would confirm a guess at that."""
    if _NAMED_BY_DIGEST.fullmatch(version.path):
        name = f"note-{digest[:12]}" if version.path.startswith("note-") else f"stream:{digest}"
        version = version._replace(path=name, source=name if version.source == version.path else version.source)
    if version.gone:
        return version
    causes = dict.fromkeys([*(each.cause for each in version.unread), ERASED])
    return version._replace(sha256=digest, size=0, blocks=(), unread=tuple(map(Unread, causes)))


def remainder_digest(texts: Iterable[Document]) -> str:
    """Stands for a file's own digest in telling whether it has changed. It is the same however the text is cut."""
    digest, label = sha256(), None
    for each in texts:
        if each.label != label:
            digest.update((label := each.label).identity())
        digest.update(each.text.encode())
    return digest.hexdigest()


def _excerpt(text: str, needle: Needle | None, goes_whole: bool) -> str:
    text = " ".join(text.split())
    found, _ = next(needle.spans(simplified(text)), (0, 0)) if needle else (0, 0)
    start = max(found - _EXCERPT_CHARACTERS // 3, 0)
    excerpt = text[start : start + _EXCERPT_CHARACTERS]
    # Whoever names one line must see that its whole record goes.
    more = f"… and {len(text) - len(excerpt):,} more characters" * (goes_whole and excerpt != text)
    return "…" * bool(start) + excerpt + more


def _newest_records(tape: Tape, key: str) -> set[int]:
    return set(next(filter(None, map(tape.records_in, versions_of(tape, key)[::-1])), []))

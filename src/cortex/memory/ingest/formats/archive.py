"""Zip, tar and gzip files: each member is read as a file of its own."""

import gzip
import posixpath
import re
import tarfile
from collections.abc import Callable, Container
from functools import cache, partial
from io import BytesIO
from typing import IO, cast
from zipfile import ZipFile, ZipInfo

from cortex.memory.ingest.formats.catalogue import GZIP_MAGIC
from cortex.memory.ingest.formats.package import check_member, open_zip
from cortex.memory.ingest.formats.skip import HEAD_BYTES, is_backup, skip_reason
from cortex.memory.ingest.formats.source import NO_TEXT, Found, Place, Source, guarded, too_expansive, within
from cortex.memory.lock import LOCK
from cortex.memory.tape import NOT_STORED, Document, Unread

Opener = Callable[[], IO[bytes]]

# A document that arrives without its extension, as on standard input, is told by a member that it must have.
_PACKAGES = {
    "word/document.xml": "docx",
    "ppt/presentation.xml": "pptx",
    "xl/workbook.xml": "xlsx",
    "META-INF/container.xml": "epub",
}
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
# Beside the conversations in a chat export: second copies of them, the account's details, and a model's own notes.
_BESIDE_CONVERSATIONS = re.compile(
    r"chat\.html|(users?|user_settings|message_feedback|model_comparisons|shared_conversations|export_manifest"
    r"|library_files|conversation_asset_file_names|memories)\.json"
)
_HIDDEN = re.compile(r"(?:^|/)(?:\.[^./]|~\$)")
_SECRETS = {"key": "is a key or a credentials file", "cortex": "was written by Cortex"}


def read(source: Source) -> Found:
    if source.data.startswith(GZIP_MAGIC):
        yield from _read_gzip(source)
    elif source.suffix == "tar":
        yield from _read_tar(source)
    else:
        yield from _read_zip(source)


def read_member(source: Source, name: str, data: bytes, place: Place | None = None) -> Found:
    """What is in a file inside `source`. Binaries and photographs are passed over, and keys are named."""
    reason = skip_reason(name, data)
    if reason in _SECRETS:
        yield Unread(f"{_SECRETS[reason]}, {NOT_STORED}")
    elif reason is None:
        for found in source.read_inner(name, data, place):
            if found == Unread(NO_TEXT):
                continue
            if isinstance(found, Document) and not found.label.extracted:
                found = Document(found.text, found.label._replace(extracted=True))
            yield found


def _read_gzip(source: Source) -> Found:
    name = re.sub(r"(?i)\.gz$", "", re.sub(r"(?i)\.tgz$", ".tar", source.name))
    with gzip.GzipFile(fileobj=BytesIO(source.data)) as stream:
        data = stream.read(HEAD_BYTES)
        if skip_reason(name, data) is None:
            # Only unpacking tells its size, so that is done once without keeping anything.
            while stream.tell() <= source.allowance.largest_member and stream.read(1 << 20):
                pass
            source.allowance.spend(size := stream.tell())
            stream.seek(0)
            data = stream.read(size)
    yield from read_member(source, name, data)


def _read_tar(source: Source) -> Found:
    with tarfile.open(fileobj=BytesIO(source.data), mode="r:") as archive:
        paths = set[str]()  # a damaged tar is read as far as it goes, so only those before a member are known
        for member in archive:
            paths.add(path := member.name.removeprefix("./"))
            if member.isfile():
                opened = cast(Opener, partial(archive.extractfile, member))  # It gives None only for other kinds.
                yield from _read_entry(source, path, member.size, opened, paths)


def _read_zip(source: Source) -> Found:
    archive = open_zip(source)
    paths = set(archive.namelist())
    if suffix := next((suffix for path, suffix in _PACKAGES.items() if path in paths), None) or _opendocument(archive):
        yield from source.read_inner(f"{source.name}.{suffix}", source.data)
        return
    exports = {folder for folder, name in map(posixpath.split, paths) if _CONVERSATIONS.fullmatch(name)}
    unpacked = sum(member.file_size for member in archive.infolist())
    is_too_much = unpacked > max(source.allowance.left, LOCK.formats.expansion_floor_bytes)

    def opened(member: ZipInfo) -> IO[bytes]:
        check_member(member)
        # Left to take their turns, such members would be read up to the limit, and leave no room for the honest ones.
        if is_too_much and member.file_size > LOCK.formats.expansion_ratio * max(member.compress_size, 1):
            raise too_expansive(source.allowance.total)
        return archive.open(member)

    @cache
    def read_other(path: str) -> bytes | None:
        if path not in paths:
            return None
        source.allowance.spend((member := archive.getinfo(path)).file_size)
        return opened(member).read(member.file_size)

    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        folder, name = posixpath.split(member.filename)
        if name and not (folder in exports and _BESIDE_CONVERSATIONS.fullmatch(name)):
            yield from _read_entry(
                source, member.filename, member.file_size, partial(opened, member), paths, read_other
            )


def _opendocument(archive: ZipFile) -> str | None:
    if not {"mimetype", "content.xml"} <= set(archive.namelist()):
        return None
    with archive.open("mimetype") as kind:
        return "ods" if b"spreadsheet" in kind.read(100) else "odt"


def _read_entry(
    source: Source,
    path: str,
    size: int,
    opened: Opener,
    paths: Container[str],
    read_other: Callable[[str], bytes | None] = lambda path: None,
) -> Found:
    name, is_passed_over = posixpath.basename(path), _HIDDEN.search(path) or is_backup(path, paths)

    def unpacked() -> Found:
        data = b""
        if skip_reason(name, data) is None:
            with opened() as stream:
                data = stream.read(HEAD_BYTES)
                # Videos and programs are never unpacked, so they cost no allowance.
                if skip_reason(name, data) is None and not is_passed_over:
                    source.allowance.spend(size)
                    stream.seek(0)
                    data = stream.read(size)
        if not is_passed_over or skip_reason(name, data) in _SECRETS:
            yield from read_member(source, name, data, Place(path, read_other))

    if path.startswith("__MACOSX/"):  # Finder's notes on the other members, under the same endings
        return
    for found in guarded(unpacked(), "a file"):
        if isinstance(found, Unread):
            yield Unread(found.cause, within(path, found.part))
        elif found.label.thread:  # A message is the same message in whichever file next month's export puts it.
            yield found
        else:
            yield Document(found.text, found.label._replace(part=within(path, found.label.part)), found.line)

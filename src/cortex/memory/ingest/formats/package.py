"""Opens the zip that an Office file or an EPUB book is, within the limits on expansion."""

import re
from io import BytesIO
from typing import TYPE_CHECKING
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from cortex.memory.ingest.formats.catalogue import OLE_MAGIC
from cortex.memory.ingest.formats.labels import Metadata
from cortex.memory.ingest.formats.source import LOCKED, Source, UnreadableError, check_tags
from cortex.memory.lock import LOCK

if TYPE_CHECKING:
    from lxml.etree import _Element

_DIRECTORY_ENTRY = b"PK\x01\x02"
_MARKUP = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*+(?:<|\Z)")


def open_zip(source: Source) -> ZipFile:
    if source.data.count(_DIRECTORY_ENTRY) > LOCK.formats.members:
        raise UnreadableError(f"has more than {LOCK.formats.members:,} members; unpack it and add the folder")
    return ZipFile(BytesIO(source.data))


def open_package(source: Source, is_streamed: bool = False) -> ZipFile:
    """A package that the format's library can unpack without further checks, and make trees of unless it streams."""
    if is_locked(source.data):
        raise UnreadableError(LOCKED)
    package, tags = open_zip(source), 0
    for member in package.infolist():
        check_member(member)
        source.allowance.spend(member.file_size)
    for member in package.infolist():
        try:
            with package.open(member) as stream:  # Its checksum also catches a member that understates its size.
                is_markup = _MARKUP.match(chunk := stream.read(1 << 20)) and not member.filename.endswith(".svg")
                while chunk:
                    if is_markup and not is_streamed:
                        check_tags(tags := tags + chunk.count(b"<"))
                    chunk = stream.read(1 << 20)
        except BadZipFile:
            raise UnreadableError(f"is damaged: {member.filename} fails its checksum") from None
    return package


def is_locked(data: bytes) -> bool:
    """With a password, Office wraps its zip in a compound file."""
    return data.startswith(OLE_MAGIC) and "EncryptedPackage".encode("utf-16-le") in data


def tree_of(markup: bytes) -> "_Element":
    from lxml import etree

    return etree.fromstring(markup, etree.XMLParser(resolve_entities=False))


def check_member(member: ZipInfo) -> None:
    if member.flag_bits & 1:
        raise UnreadableError("is encrypted; unpack it with its password and add the files")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile cannot bound the output of the others.
        raise UnreadableError("is compressed in a way that Cortex cannot read; unpack it and add the files")


def office_metadata(package: ZipFile) -> Metadata:
    try:
        core = ElementTree.fromstring(package.read("docProps/core.xml"))
    except (KeyError, ElementTree.ParseError):
        return Metadata()
    return Metadata(core.findtext("{*}title"), core.findtext("{*}creator"), core.findtext("{*}created"))

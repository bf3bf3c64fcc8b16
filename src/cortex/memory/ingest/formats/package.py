"""Opens the zip that an Office file or an EPUB book is, within the limits on expansion."""

import re
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from cortex.memory.ingest.formats.catalogue import OLE_MAGIC
from cortex.memory.ingest.formats.labels import Metadata
from cortex.memory.ingest.formats.source import Source, UnreadableError, check_tags
from cortex.memory.lock import LOCK

_DIRECTORY_ENTRY = b"PK\x01\x02"
_MARKUP = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*+(?:<|\Z)")


def open_zip(source: Source) -> ZipFile:
    if source.data.count(_DIRECTORY_ENTRY) > LOCK.formats.members:
        raise UnreadableError(f"has more than {LOCK.formats.members:,} members; unpack it and add the folder")
    return ZipFile(BytesIO(source.data))


def open_package(source: Source, is_streamed: bool = False) -> ZipFile:
    """A package that the format's library can unpack without further checks, and make trees of unless it streams."""
    if source.data.startswith(OLE_MAGIC):
        raise UnreadableError("is password-protected or in an old Office format; save a copy without a password")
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

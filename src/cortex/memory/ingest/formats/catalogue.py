"""Which format a file is in, by its first bytes and its name."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    module: str
    """The module of this package whose `read` takes it."""
    kind: str
    """What to call it in a message."""


PLAIN = Format("plain", "text")
HTML = Format("html", "a web page")
PDF = Format("pdf", "a PDF")
DOCX = Format("docx", "a Word document")
PPTX = Format("pptx", "a PowerPoint file")
SHEETS = Format("sheets", "a spreadsheet")
EPUB = Format("epub", "an EPUB book")
CSV = Format("csv", "CSV")
JSON = Format("json", "JSON")
MAIL = Format("mail", "mail")
ARCHIVE = Format("archive", "an archive")
UNSUPPORTED = Format("unsupported", "a document")

OLE_MAGIC = b"\xd0\xcf\x11\xe0"
ZIP_MAGIC = b"PK\x03\x04"
GZIP_MAGIC = b"\x1f\x8b"
MBOX_SEPARATOR = rb"From \S+ +(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b[^\n]{0,30}\d:\d\d[^\n]{0,40}\n"

UNREAD_ARCHIVES = "7z rar bz2 xz zst"
WAYS_OUT = {
    suffix: way_out
    for suffixes, way_out in {
        "doc rtf odt pages wpd wps one xps oxps djvu chm": "save it as .docx or PDF",
        "ppt pps odp key": "save it as .pptx or PDF",
        "numbers": "export it as .xlsx or CSV",
        "msg pst ost olm": "export it as .eml or mbox",
        "mobi azw azw3": "convert it to EPUB",
        UNREAD_ARCHIVES: "unpack it and add the folder",
    }.items()
    for suffix in suffixes.split()
}
_BY_SUFFIX = {
    suffix: format
    for format, suffixes in {
        HTML: "html htm xhtml shtml",
        PDF: "pdf",
        DOCX: "docx docm dotx",
        PPTX: "pptx pptm",
        SHEETS: "xlsx xlsm xlsb xls ods",
        EPUB: "epub",
        CSV: "csv tsv",
        JSON: "json jsonl ndjson ipynb",
        MAIL: "eml mbox mbx mht mhtml",
        ARCHIVE: "zip gz tgz tar",
    }.items()
    for suffix in suffixes.split()
}
_PACKED = {PDF, DOCX, PPTX, SHEETS, EPUB, ARCHIVE, UNSUPPORTED}
# For standard input, and for the files without an extension in which mail programs keep their folders.
_BY_OPENING = {
    ARCHIVE: re.compile(ZIP_MAGIC + b"|" + GZIP_MAGIC),
    JSON: re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:'),
    HTML: re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE),
    MAIL: re.compile(MBOX_SEPARATOR + rb"|(?=[\w-]+: )(?:[^\r\n]+\r?\n)*?(?i:message-id|mime-version|received): "),
}


def format_of(suffix: str, head: bytes) -> Format:
    if head.startswith(b"%PDF-"):
        return PDF
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in WAYS_OUT and _is_what_it_says(suffix, head):
        return UNSUPPORTED
    if not suffix or ":2," in suffix:  # The second is how Maildir ends its names.
        opening = head.removeprefix(b"\xef\xbb\xbf")
        return next((format for format, pattern in _BY_OPENING.items() if pattern.match(opening)), PLAIN)
    return PLAIN


def is_packed_document(suffix: str, head: bytes) -> bool:
    """Whether this is a document, or an archive that may hold some, whose bytes are not text."""
    return format_of(suffix, head) in _PACKED


def _is_what_it_says(suffix: str, head: bytes) -> bool:
    """Some extensions are also given to plain text, and .key to private keys as well as Keynote's slides."""
    if suffix == "key":
        return head.startswith(ZIP_MAGIC)
    return suffix not in ("doc", "msg", "one") or b"\0" in head or head.startswith((OLE_MAGIC, b"{\\rtf"))

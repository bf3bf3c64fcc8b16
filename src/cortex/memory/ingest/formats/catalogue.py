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
PDF = Format("pdf.reader", "a PDF")
DOCX = Format("office.docx", "a Word document")
PPTX = Format("office.pptx", "a PowerPoint file")
SHEETS = Format("office.sheets", "a spreadsheet")
OPENDOCUMENT = Format("office.opendocument", "an OpenDocument file")
LEGACY = Format("office.legacy", "an Office document")
OUTLOOK = Format("outlook", "an Outlook message")
PICTURE = Format("picture", "a picture")
SUBTITLES = Format("subtitles", "subtitles")
XML = Format("xml", "XML")
WHATSAPP = Format("whatsapp", "a WhatsApp chat")
EPUB = Format("epub", "an EPUB book")
CSV = Format("csv", "CSV")
JSON = Format("json", "JSON")
MAIL = Format("mail", "mail")
ARCHIVE = Format("archive", "an archive")
UNSUPPORTED = Format("unsupported", "a document")

OLE_MAGIC = b"\xd0\xcf\x11\xe0"
ZIP_MAGIC = b"PK\x03\x04"
RTF_MAGIC = b"{\\rtf"
_PICTURE_MAGIC = b"\x89PNG", b"\xff\xd8", b"II*", b"MM\0", b"II+", b"BM", b"RIFF", b"GIF8"
GZIP_MAGIC = b"\x1f\x8b"
MBOX_SEPARATOR = rb"From \S+ +(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b[^\n]{0,30}\d:\d\d[^\n]{0,40}\n"

UNREAD_ARCHIVES = "7z rar bz2 xz zst"
WAYS_OUT = {
    suffix: way_out
    for suffixes, way_out in {
        "pages wpd wps one xps oxps djvu chm": "save it as .docx or PDF",
        "key": "save it as .pptx or PDF",
        "numbers": "export it as .xlsx or CSV",
        "pst ost olm": "export it as .eml or mbox",
        "mobi azw azw3": "convert it to EPUB",
        "heic heif": "save it as JPEG or PNG",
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
        OPENDOCUMENT: "odt ott odp otp",
        LEGACY: "rtf",
        PICTURE: "png jpg jpeg tif tiff bmp webp gif",
        SUBTITLES: "vtt srt",
        XML: "xml rss atom",
        SHEETS: "xlsx xlsm xlsb xls ods",
        EPUB: "epub",
        CSV: "csv tsv",
        JSON: "json jsonl ndjson ipynb",
        MAIL: "eml mbox mbx mht mhtml",
        ARCHIVE: "zip gz tgz tar",
    }.items()
    for suffix in suffixes.split()
}
_SLOW = {PDF, DOCX, PPTX, OPENDOCUMENT, LEGACY, OUTLOOK, PICTURE}
_PACKED = {*_SLOW, SHEETS, EPUB, ARCHIVE, UNSUPPORTED}
# These endings are also given to text, and to the newer format, so the first bytes decide.
_COMPOUND = dict.fromkeys(("doc", "dot", "ppt", "pps", "pot", "docx", "pptx"), LEGACY) | {"msg": OUTLOOK}
_RENAMED = {"doc": DOCX, "ppt": PPTX}
WHATSAPP_LINE = (
    r"\u200e?(?:\[(\d[\d./-]{5,9},? \d\d?[:.]\d\d[^]\n]{0,10})] |(\d[\d./-]{5,9},? \d\d?[:.]\d\d[^-\n]{0,7}) - )"
)
# For standard input, and for the files without an extension in which mail programs keep their folders.
_BY_OPENING = {
    ARCHIVE: re.compile(ZIP_MAGIC + b"|" + GZIP_MAGIC),
    LEGACY: re.compile(re.escape(RTF_MAGIC)),
    JSON: re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:'),
    HTML: re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE),
    MAIL: re.compile(MBOX_SEPARATOR + rb"|(?=[\w-]+: )(?:[^\r\n]+\r?\n)*?(?i:message-id|mime-version|received): "),
}


def format_of(suffix: str, head: bytes) -> Format:
    if head.startswith(b"%PDF-"):
        return PDF
    if suffix in _COMPOUND and head.startswith((OLE_MAGIC, RTF_MAGIC)):
        return _COMPOUND[suffix]
    if suffix in _RENAMED and head.startswith(ZIP_MAGIC):
        return _RENAMED[suffix]
    if suffix == "txt" and _is_chat(head):
        return WHATSAPP
    if _BY_SUFFIX.get(suffix) is PICTURE and not head.startswith(_PICTURE_MAGIC):
        return PLAIN
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in WAYS_OUT and _is_what_it_says(suffix, head):
        return UNSUPPORTED
    if not suffix or suffix == "doc" or ":2," in suffix:  # The last is how Maildir ends its names.
        opening = head.removeprefix(b"\xef\xbb\xbf")
        return next((format for format, pattern in _BY_OPENING.items() if pattern.match(opening)), PLAIN)
    return PLAIN


def is_packed_document(suffix: str, head: bytes) -> bool:
    """Whether this is a document, or an archive that may hold some, whose bytes are not text."""
    return format_of(suffix, head) in _PACKED


def is_slow(name: str) -> bool:
    """Whether a file of this name is mostly read in worker processes."""
    return (suffix := name.rpartition(".")[2].lower()) in _COMPOUND or _BY_SUFFIX.get(suffix) in _SLOW


def is_respelt(name: str, head: bytes) -> bool:
    """Whether earlier readers spelt this format's text otherwise."""
    return format_of(name.rpartition(".")[2].lower(), head) in (PDF, DOCX, PPTX, SHEETS, XML, SUBTITLES, WHATSAPP)


def is_picture(name: str) -> bool:
    return _BY_SUFFIX.get(name.rpartition(".")[2].lower()) is PICTURE


def _is_what_it_says(suffix: str, head: bytes) -> bool:
    """Some extensions are also given to plain text, and .key to private keys as well as Keynote's slides."""
    if suffix == "key":
        return head.startswith(ZIP_MAGIC)
    return suffix != "one" or b"\0" in head


def _is_chat(head: bytes) -> bool:
    may_be = head[:1] in b"[0123456789\xe2\xef"  # the last two begin a direction mark and a byte order mark
    return may_be and re.match(WHATSAPP_LINE, head[:60].decode("utf-8-sig", "ignore")) is not None

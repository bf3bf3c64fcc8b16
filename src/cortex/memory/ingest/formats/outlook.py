"""Outlook's .msg files, through python-oxmsg. Each is rewritten as ordinary mail, and read as that."""

from email.message import EmailMessage
from email.utils import format_datetime

from oxmsg import Message

from cortex.memory.ingest.formats import mail
from cortex.memory.ingest.formats.blocks import flat
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.source import Found, Source
from cortex.memory.tape import Unread

_KEPT = ("to", "cc", "date", "message-id", "references", "in-reply-to")
# Mail that was never received has no headers, but has these properties.
_PROPERTIES = {"to": 0x0E04, "cc": 0x0E03, "message-id": 0x1035, "references": 0x1039, "in-reply-to": 0x1042}


def read(source: Source) -> Found:
    rewritten, left_out = isolated("an Outlook message", _as_mail, source.data)
    yield from mail.read_message(source, rewritten, line=None)
    yield from (
        Unread("is kept in a form that only Outlook opens; save the message as .eml", part) for part in left_out
    )


def _as_mail(data: bytes) -> tuple[bytes, list[str]]:
    message, rewritten = Message.load(data), EmailMessage()
    headers = {name: message.properties.str_prop_value(key) for name, key in _PROPERTIES.items()}
    headers["date"] = format_datetime(message.sent_date) if message.sent_date else None
    headers |= {name.lower(): value for name, value in message.message_headers.items() if name.lower() in _KEPT}
    for name, value in (headers | {"from": message.sender, "subject": message.subject}).items():
        if value := flat(str(value or "").strip("\0")):
            rewritten[name.title()] = value
    body = message.body or message.html_body
    rewritten.set_content(body or "", subtype="plain" if message.body else "html")
    left_out = ["its text"] * (body is None)
    for attachment in message.attachments:
        name = flat(attachment.file_name or "an attachment")
        if attachment.attached_by_value and attachment.file_bytes is not None:
            rewritten.add_attachment(attachment.file_bytes, "application", "octet-stream", filename=name)
        else:
            left_out.append(name)
    return rewritten.as_bytes(), left_out

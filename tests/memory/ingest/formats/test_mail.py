from email.message import EmailMessage

from cortex.memory.ingest.formats import read
from cortex.memory.tape import Document, Label


def mail(key, body, subtype="plain", **headers):
    message = EmailMessage()
    usual = {"From": "Zoë <zoe@example.org>", "Subject": "Café", "Date": "Fri, 15 Mar 2024 10:30:00 +0100"}
    for name, value in (usual | {"Message-ID": f"<{key}>"} | headers).items():
        message[name] = value
    message.set_content(body, subtype)
    return message


def test_a_mail_is_the_same_alone_and_in_a_mailbox(documents):
    reply = mail("2@x", "Yes.\nFrom now on, too.", References="<1@x>")
    reply.add_alternative("<p>Yes, in HTML.</p>", subtype="html")
    (alone,) = documents("a.eml", reply.as_bytes().replace(b"\n", b"\r\n"))
    sent = "2024-03-15T10:30:00+01:00"
    label = Label("2@x", "Café", "Zoë <zoe@example.org>", sent, "mail header", thread="1@x", extracted=True)
    assert alone == Document("# Café\n\nFrom: Zoë <zoe@example.org>\n\nYes.\nFrom now on, too.", label)

    escaped = (each.as_bytes().replace(b"\nFrom ", b"\n>From ") for each in (mail("1@x", "<p>So?</p>", "html"), reply))
    mbox = b"".join(b"From zoe@example.org Fri Mar 15 10:30:00 2024\n" + each + b"\n" for each in escaped)
    first, second = documents("Inbox", mbox)
    assert (first.text.endswith("\n\nSo?"), first.label.thread) == (True, "1@x")
    assert (second.text, second.label) == (alone.text, alone.label)
    assert mbox.split(b"\n")[second.line - 1].startswith(b"From zoe")


def test_attachments(zipped, picture):
    message = mail("1@x", "See these.")
    message.add_attachment(zipped({"a/plan.md": "The plan."}), "application", "zip", filename="plans.zip")
    message.add_attachment(b"%PDF-1.7 cut", "application", "pdf", filename="cut.pdf")
    message.add_attachment(picture("", (90, 30)), "image", "png", filename="logo.png")
    message.add_attachment(mail("0@x", "Forwarded."))
    _, plan, cut, forwarded = read("a.eml", message.as_bytes())
    assert (plan.text, plan.label.part, plan.label.thread) == ("The plan.", "plans.zip > a/plan.md", "1@x")
    assert (plan.label.time_origin, cut.part, forwarded.label.id) == ("mail header", "cut.pdf", "0@x")


def test_a_mail_that_breaks_the_rules(documents):
    raw = "From: Müller <@\nDate: soon\nContent-Type: text/plain; charset=nonsense\n\nGrüße aus München, schöne Stadt."
    (found,) = documents("a.eml", raw.encode("cp1252"))
    assert (found.text, found.label.time) == ("From: Müller <@\n\nGrüße aus München, schöne Stadt.", None)
    assert found.label.id == documents("b.eml", raw.encode("cp1252"))[0].label.id is not None

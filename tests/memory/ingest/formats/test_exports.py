"""What messengers, note takers, feeds and players write."""

import json

import pytest

from cortex.memory.text.markup import plain_text


def test_slack(documents, zipped):
    day = [
        {"type": "message", "user": "U1", "ts": "1710498600.1", "thread_ts": "1710498600.1", "text": "<@U2> R&amp;D?"},
        {"type": "message", "user": "U2", "ts": "1710498601.1", "subtype": "channel_join", "text": "joined"},
        {"type": "message", "user": "U2", "ts": "1710498660.2", "thread_ts": "1710498600.1", "text": "~May~ June"},
    ]
    users = [{"id": "U1", "real_name": "Ada"}, {"id": "U2", "profile": {"real_name": "Zoë"}}]
    export = zipped({"plans/2024-03-15.json": json.dumps(day), "users.json": json.dumps(users)})
    asked, reply, *_ = documents("slack.zip", export)
    assert (asked.text, asked.label.author, asked.label.part) == ("@Zoë R&D?", "Ada", "#plans")
    assert (reply.text, reply.label.time, reply.label.thread) == (
        "~~May~~ June",
        "2024-03-15T10:31:00+00:00",
        asked.label.thread,
    )


@pytest.mark.parametrize(
    "chat",
    [
        "01/03/2024, 14:05 - Ada: Dinner at: 8\nbring wine\n13/03/2024, 09:00 - Zoë: ok\n",
        "\ufeff[3/1/24, 2:05\u202fPM] Ada: Dinner at: 8\r\nbring wine\r\n\u200e[3/13/24, 9:00\u202fAM] Zoë: ok\r\n",
        "01.03.24, 14.05 - Ada: Dinner at: 8\nbring wine\n13.03.24, 09.00 - Zoë: ok",
    ],
)
def test_whatsapp(documents, chat):
    first, second = documents("_chat.txt", chat)
    assert (first.text, first.label.author, first.label.time) == ("Dinner at: 8\nbring wine", "Ada", "2024-03-01T14:05")
    assert (second.line, second.label.thread) == (3, first.label.thread)


def test_a_log_is_no_chat(texts):
    log = "[01/03/2024 14:05:00] started\n[01/03/2024 14:06:00] stopped\n"
    assert texts("a.txt", log) == [log]


def test_google_keep(documents):
    entries = [{"text": "Milk", "isChecked": True}, {"text": "Tea", "isChecked": False}]
    note = {"title": "Shop", "listContent": entries, "userEditedTimestampUsec": 1710498600000000, "color": "RED"}
    [found] = documents("Shop.json", json.dumps(note))
    assert (found.text, found.label.time) == ("# Shop\n\n- [x] Milk\n\n- [ ] Tea", "2024-03-15T10:30:00+00:00")


@pytest.mark.parametrize(
    "feed",
    [
        """<rss xmlns:dc="d"><channel><title>News</title><item><title>Pool</title><dc:creator>Ada</dc:creator>
        <pubDate>Fri, 15 Mar 2024 10:30:00 GMT</pubDate><description><![CDATA[<p>It shuts <b>in May</b>.</p>]]>
        </description></item></channel></rss>""",
        """<feed xmlns="a"><title>News</title><entry><title type="text">Pool</title><author><name>Ada</name></author>
        <updated>2024-03-15T10:30:00Z</updated>
        <content type="html">&lt;p>It shuts in May.&lt;/p></content></entry></feed>""",
    ],
)
def test_a_feed(documents, feed):
    _, entry = documents("a.xml", feed)
    assert (entry.text, entry.label.title, entry.label.author) == ("It shuts in May.", "Pool", "Ada")
    assert entry.label.time == "2024-03-15T10:30:00+00:00"


def test_xml_of_prose_of_data_and_broken(texts, write):
    assert texts("a.xml", "<book><title>Tides</title><p>They turn <i>twice</i> a day.</p></book>") == [
        "# Tides\n\nThey turn twice a day."
    ]
    data = '<?xml version="1.0" encoding="UTF-16"?><a><p id="1" n="Zoë"/><p id="2" n="Ada"/></a>'
    assert texts("a.xml", data.encode("utf-16")) == ["id: 1; n: Zoë", "id: 2; n: Ada"]
    assert "SmtpHost" in str(
        texts("a.xml", '<a><add key="SmtpHost"/><help>Ask <b>Ada</b> before changing it.</help></a>')
    )
    assert texts("a.xml", "<a>R&D") == ["<a>R&D"]
    other = write("other.txt", "classified")
    assert "classified" not in str(texts("a.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{other.as_uri()}">]><a>b &e;</a>'))


def test_subtitles(documents):
    cues = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ada>It costs\n\n00:02.000 --> 00:03.000\n<v Ada>It costs\nten.\n\n"
    first, second = documents("a.vtt", cues + "01:02.000 --> 01:03.000\n<v Zoë>Fine.\n")
    assert (first.text, second.label.author, second.label.part) == ("It costs ten.", "Zoë", "00:01:02")
    assert documents("a.srt", "1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>Hello</i>\r\n")[0].text == "Hello"


def test_a_notebook_with_its_outputs(texts):
    outputs = [
        {"output_type": "stream", "text": ["10%\r", "\x1b[1mdone\x1b[0m\n"]},
        {"data": {"text/plain": "<Figure size 640x480>", "image/png": "AAAA"}},
        {"data": {"text/html": "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr></table>"}},
    ]
    notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": ["# fit"], "outputs": outputs}]}
    assert texts("a.ipynb", json.dumps(notebook)) == ["```\n# fit\n```\n\nOutput:\ndone\n\na: 1; b: 2"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("owner:: [[People/Maren Holt]]", "owner: Maren Holt"),
        ("See ![[Plan#Costs]] ^a1b2c3", "See Plan › Costs"),
        ("> [!warning] It is ==4 degrees== [due:: May]", "warning: It is 4 degrees (due: May)"),
        ("if a == b and c == d", "if a == b and c == d"),
    ],
)
def test_obsidian(written, shown):
    assert plain_text(written) == shown


@pytest.mark.parametrize("text", ["Fee: £40", "Gebühr: 40 €", "Prix: 3 € à payer"])
def test_a_short_text_from_windows(texts, text):
    assert texts("a.txt", text.encode("cp1252")) == [text]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Cover: ☐ Basic; ☒ Full ☑ Glass", "Cover: Full, Glass"),
        ("Cover: ☐ Basic; ☐ Full", "Cover: Basic (not ticked); Full (not ticked)"),
        ("Name: Ada; Paid: ☒; Late: ☐", "Name: Ada; Paid: ticked; Late: not ticked"),
        ("Smoker: ☐ Yes ☒ No; Driver: ☒ Yes", "Smoker: Yes (not ticked) No (ticked); Driver: Yes (ticked)"),
    ],
)
def test_tick_boxes(written, shown):
    assert plain_text(written) == shown

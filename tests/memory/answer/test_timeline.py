import json
import sqlite3
from contextlib import closing
from datetime import datetime
from email.utils import format_datetime

import pytest
from typer.testing import CliRunner

from cortex import Memory, verify
from cortex.cli.app import app
from cortex.memory.chronicle.eras import divide

from .scripted import Scripted

NOTES = {
    "2024-01-08": "The launch is on 3 March. Dana is the project lead. The budget is $40,000.",
    "2024-01-16": "I signed the contract with Acme last Friday. The offsite is in Lisbon.",
    "2024-02-01": "We've pushed the launch to 10 April because the parts are late.",
    "2024-02-12": "The budget has been raised to $55,000.",
    "2024-03-04": "Priya is the new project lead. The offsite has been cancelled.",
    "2024-03-12": "The launch is on April 10, 2024.",
}
CHAT = [
    ("Ann: I adopted a puppy yesterday! Her name is Biscuit.", "2023-05-08T13:56:00"),
    ("Bob: Lovely. I ran the city marathon last Saturday.", "2023-05-08T13:56:00"),
    ("Ann: I just got back from Portugal.", "2023-06-20T10:00:00"),
    ("Bob: We're going camping next month.", "2023-06-20T10:00:00"),
    ("Bob: I left the choir two days ago.", "2023-06-20T10:00:00"),
    ("Bob: I broke my wrist on June 2nd, though.", "2023-06-20T10:00:00"),
]


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("memory")) as memory:
        for time, text in reversed(NOTES.items()):
            memory.remember(text, time=time)
        memory.add_bytes("\n".join(json.dumps({"text": t, "time": at}) for t, at in CHAT).encode(), "chat.jsonl")
        memory.add_bytes(b"The bridge opened in 1932. The bridge was repainted on 4 May 1975. It is long.", "old.txt")
        yield memory


def deltas(timeline):
    return [delta for era in timeline.eras for delta in era.deltas]


def asked(memory, question):
    answer = memory.ask(question)
    if answer.certificate:
        verify.verify(answer.certificate, memory.status().root)
    return answer


def test_a_topic_shows_each_change_with_what_it_replaced(dated):
    first, second = deltas(dated.timeline("launch"))  # the third note only repeats the second
    assert (first.kind, first.time, first.quote.text) == ("appears", "2024-01-08", "The launch is on 3 March.")
    assert (second.kind, second.quote.text, second.replaces) == ("changes", NOTES["2024-02-01"], first.quote)


def test_the_whole_is_in_time_order_and_every_quote_is_on_the_tape(dated):
    timeline = dated.timeline()
    found = deltas(timeline)
    assert [each.time for each in found] == sorted(each.time for each in found)
    assert {each.kind for each in found} == {"appears", "changes", "ends"}
    assert (timeline.dated, timeline.undated, timeline.complete) == (len(NOTES) + len(CHAT), 1, True)
    assert len(timeline.arc) == len(timeline.eras) > 1 and found[0].happened == "7 May 2023"
    for quote in (quote for each in found for quote in (each.quote, each.replaces) if quote):
        assert verify.find_span(quote.text, dated.show(quote.record_id).text)


@pytest.mark.parametrize("limit", [1, 3])
def test_a_limit_is_kept_and_admitted(dated, limit):
    timeline = dated.timeline(limit=limit)
    assert len(deltas(timeline)) == limit and not timeline.complete


def test_undated_text_is_placed_only_by_dates_that_it_states(dated):
    assert [(each.time, each.dated_by) for each in deltas(dated.timeline("bridge"))] == [
        ("1932", "text"),
        ("1975-05-04", "text"),
    ]
    assert dated.timeline("zeppelin").eras == dated.timeline("?!").eras == []


def test_text_that_was_edited_or_retired_is_never_shown(memory, write):
    assert memory.timeline().eras == []
    memory.add(write("wifi.md", "The password is tulip.\n\nCall the plumber.\n"), write("2024-01-08.md", "Rent: $900"))
    memory.remember("The rent is now $950.", time="2024-02-01")
    assert "$900" in str(memory.timeline())
    memory.add(write("wifi.md", "The password is orchid.\n\nCall the plumber.\n"))
    memory.add(write("wifi.md", "The password is orchid.\n\nCall the plumber.\n\nRenew the passport.\n"))
    memory.retire("2024-01-08.md")
    timeline = memory.timeline()
    assert [(each.kind, each.quote.text) for each in timeline.edits] == [
        ("changes", "The password is orchid."),
        ("appears", "Renew the passport."),
    ]
    assert len(memory.timeline("password").edits) == 1
    assert "$900" not in str(timeline) and "tulip" not in str(timeline)
    memory.retire("wifi.md")
    assert memory.timeline().edits == []


def test_text_in_another_language_still_has_a_place(memory):
    memory.remember("Heute war ich im Museum.", time="2023-11-05")
    assert [each.quote.text for each in deltas(memory.timeline())] == ["Heute war ich im Museum."]


def test_eras_part_at_the_long_pauses():
    bursts = [list(range(start, start + 4)) for start in (10, 100, 130)]
    assert divide({day: 1 for burst in bursts for day in burst}, 8) == bursts


def test_the_command_prints_text_as_text(memory):
    memory.remember("The rent is $900 [bold]\x1b[2J.", time="2024-01-08")
    memory.remember("The rent is now $950.", time="2024-02-08")
    arguments = ["timeline", "rent", "--memory", str(memory.folder)]
    shown = CliRunner().invoke(app, arguments).stdout
    assert "changes" in shown and "was: The rent is $900 [bold]" in shown and "\x1b[2J" not in shown
    assert json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["dated"] == 2


@pytest.mark.parametrize(
    ("question", "text", "closure"),
    [
        ("When did Ann adopt a puppy?", "7 May 2023", "derived"),
        ("When did Bob run the marathon?", "6 May 2023", "derived"),
        ("When did Ann get back from Portugal?", "20 June 2023", "derived"),
        ("When is Bob going camping?", "July 2023", "derived"),
        ("When did Bob break his wrist?", "2 June 2023", "derived"),
        ("When did the bridge open?", "1932", "verbatim"),
        ("When did Ann run the marathon?", None, None),
        ("When did Ann sell her piano?", None, None),
    ],
)
def test_when_gives_the_date_that_the_words_mean(dated, question, text, closure):
    answer = asked(dated, question)
    assert (answer.text, answer.text and answer.claims[0].closure) == (text, closure)


@pytest.mark.parametrize(
    ("question", "text", "replaced"),
    [
        ("What is the budget now?", "$55,000", "$40,000"),
        ("Who is the current project lead?", "Priya", "Dana"),
    ],
)
def test_the_latest_statement_comes_with_what_it_replaced(dated, question, text, replaced):
    answer = asked(dated, question)
    assert (answer.text, answer.claims[1].text) == (text, replaced)


@pytest.mark.parametrize("reply", ["two days ago", "18 June 2023", "2023-06-20"])
def test_a_models_date_becomes_the_one_that_the_line_means(dated, reply):
    answer = dated.ask("When did Bob leave the choir?", model=Scripted(reply))
    assert (answer.text, answer.claims[0].closure) == ("18 June 2023", "derived")


def test_a_model_is_shown_the_note_that_cancels(dated):
    answer = dated.ask("Where is the offsite now?", model=Scripted("The offsite has been cancelled.", ["Lisbon"]))
    assert "cancelled" in (answer.text or answer.guess.text)


def test_a_history_is_dated_quotes_oldest_first(dated):
    assert asked(dated, "How did the budget change?").text == (
        "The budget is $40,000. (as said on 8 January 2024) "
        "The budget has been raised to $55,000. (as said on 12 February 2024)"
    )
    assert asked(dated, "How did the zeppelin change?").refusal.kind == "no_evidence"


def test_order_goes_by_the_events_dates_and_not_the_telling(dated):
    answer = asked(dated, "Did Ann adopt a puppy before Bob ran the marathon?")
    assert answer.text == "I ran the city marathon last Saturday. 6 May 2023 is before 7 May 2023."
    assert [each.kind for each in answer.connections] == ["before"]
    assert asked(dated, "Did Ann adopt a puppy before Ann sold her piano?").connections == []


def test_a_date_is_not_borrowed_from_an_unrelated_sentence(memory):
    memory.remember("Dana left Orion last week. The offsite has been cancelled.", author="Ann", time="2024-03-04")
    assert "week" not in (asked(memory, "When was the offsite cancelled?").text or "")


def test_a_journal_answers_with_its_headings(memory, write):
    entries = "## 2023-01-04\nI live in Leeds.\n\nWeight: 84 kg\n\n## 2023-09-02\nI moved to Berlin two weeks ago.\n\n"
    memory.add(write("journal.md", entries + "Weight: 80 kg\n"))
    assert asked(memory, "When did I move to Berlin?").text == "two weeks ago (as of 2023-09-02)"
    assert memory.ask("Where do I live now?", model=Scripted("Berlin", ["Leeds"])).text == "Berlin"
    history = asked(memory, "How did my weight change?").text
    assert history == "Weight: 84 kg (under 2023-01-04) Weight: 80 kg (under 2023-09-02)"


def test_another_partys_value_is_not_shown_as_the_one_replaced(memory):
    memory.remember("The rent is $700.", title="Lease of Maple Cafe", time="2023-01-01")
    memory.remember("The rent is $900.", title="Lease of Acme", time="2024-01-01")
    assert [claim.text for claim in asked(memory, "What is the rent of Acme now?").claims] == ["$900"]


LEASES = {
    "titles": ("{n}.md", "---\ndate: {day}\n---\n# Lease of {name}\n\nThe rent is {rent}."),
    "bare titles": ("{n}.md", "---\ndate: {day}\n---\n# {name}\n\nThe rent is {rent}."),
    "fields": ("{day}.txt", "Landlord: Oak Estates\nTenant: {name}\n\nThe rent is {rent}."),
    "openings": ("{day}.txt", "This lease is made between Oak Estates and {name} Ltd.\n\nThe rent is {rent}."),
    "file names": ("{day}-{name}.txt", "The rent is {rent}."),
    "mail": ("{n}.eml", "From: Ann Lee <a@example.com>\nSubject: {name} rent\nDate: {sent}\n\nThe rent is {rent}."),
    "headings": ("{day}.md", "# Weekly notes\n\n## {name}\n\nThe rent is {rent}."),
}


@pytest.mark.parametrize("layout", LEASES)
def test_two_tenants_rents_are_two_stories(memory, write, layout):
    papers = [("2023-01-09", "Alder", "$700"), ("2023-06-09", "Alder", "$750"), ("2024-01-09", "Birch", "$900")]
    for n, (day, name, rent) in enumerate(papers):
        sent = format_datetime(datetime.fromisoformat(day))
        memory.add(write(*(each.format(n=n, day=day, sent=sent, name=name, rent=rent) for each in LEASES[layout])))
    for timeline in (memory.timeline(), memory.timeline("rent")):
        rents = [each for each in deltas(timeline) if "rent" in each.quote.text]
        assert [(each.kind, each.replaces and each.replaces.text) for each in rents] == [
            ("appears", None),
            ("changes", "The rent is $700."),
            ("appears", None),
        ]
    assert [claim.text for claim in asked(memory, "What is the rent of Alder now?").claims] == ["$750", "$700"]


def test_a_newer_lease_that_mentions_a_tenant_does_not_give_its_rent(memory):
    memory.remember("The rent is $700.", title="Lease of Alder", time="2023-01-01")
    memory.remember("The shop is next to Alder. The rent is now $900.", title="Lease of Birch", time="2024-01-01")
    assert [claim.text for claim in asked(memory, "What is the rent of Alder now?").claims] == ["$700"]


def test_an_announced_change_joins_notes_whose_titles_are_topics(memory):
    memory.remember("The budget is $40,000.", title="Roadmap", time="2024-01-01")
    memory.remember("The budget has been raised to $55,000.", title="Hiring", time="2024-02-01")
    memory.remember("We cut the budget to $50,000.", title="Travel", time="2024-03-01")
    assert memory.ask("What is the budget now?", model=Scripted("$50,000", ["$40,000", "$55,000"])).text == "$50,000"
    assert asked(memory, "How did the budget change?").report.coverage > 0


def test_notes_of_different_occasions_tell_one_story(memory):
    for month, title in enumerate(["Kickoff", "Call with Dana", "Board Meeting", "Parts are late"], 1):
        memory.remember(f"The budget is ${month}0,000.", title=title, time=f"2024-0{month}-01")
    assert [each.kind for each in deltas(memory.timeline())] == ["appears", "changes", "changes", "changes"]


@pytest.mark.parametrize(
    "damage", ["statements SET start = 1", "statements SET kind = 'chanfes'", "sections SET time = 'x'"]
)
def test_a_changed_value_in_the_index_is_never_shown(memory, damage):
    memory.remember("The rent is $700.", time="2023-01-01")
    before = memory.timeline()
    with closing(sqlite3.connect(memory.folder / "index" / "chronicle" / "chronicle.sqlite3")) as sql, sql:
        sql.execute(f"UPDATE {damage}")
    assert memory.timeline() == before

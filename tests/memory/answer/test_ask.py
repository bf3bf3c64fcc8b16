import json
import os

import pytest

from cortex.errors import InputError

from .scripted import Scripted

PADDING = "Both sides shall act in good faith, and shall keep the terms of this agreement to themselves. " * 7


def lease(tenant, rent, date=None):
    front = f"---\ndate: {date}\n---\n" if date else ""
    return (
        f'{front}This lease is made between Northgate Estates (the "Landlord") and {tenant} (the "Tenant").\n\n'
        f"{PADDING}\n\nThe Tenant shall pay a monthly rent of {rent} on the first day of each month.\n"
    )


def test_an_answer_has_its_sentence_its_place_and_its_report(memory, write):
    note = "---\ndate: 2026-02-11\n---\n# Stand-up\n\nCoffee is out. The launch moved\nto **3 March**. Tests pass.\n"
    memory.add(write("notes/stand-up.md", note).parent, write("other.txt", "Bins go out on Tuesday."))
    answer = memory.ask("When is the launch?").to_dict()
    assert answer == json.loads(json.dumps(answer))
    assert (answer["text"], answer["refusal"], answer["connections"]) == ("3 March", None, [])
    [claim] = answer["claims"]
    [quote] = claim["quotes"]
    assert (claim["closure"], quote["text"]) == ("verbatim", "The launch moved\nto **3 March**.")
    assert (quote["source"], quote["line"], quote["page"], quote["time"]) == (
        "notes/stand-up.md",
        6,
        None,
        "2026-02-11",
    )
    report = answer["report"]
    assert report["coverage"] == pytest.approx(len(note) / (len(note) + 23), abs=0.01)
    assert (report["independent_sources"], report["unseen"]) == (1, [])
    assert report["pair_coverage"] == pytest.approx(report["coverage"] ** 2, rel=0.02)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Who painted ceilings?", "any of the question's words"),
        ("Who cancelled the launch?", "No answer was found"),
        ("When is the Zephyr launch?", "Zephyr"),
        ("发布会是什么时候?", "only English"),
    ],
)
def test_refusals_say_why(memory, question, reason):
    memory.remember("The launch moved to 3 March.")
    memory.remember("发布会改到三月三日。")
    answer = memory.ask(question)
    assert (answer.text, answer.claims, answer.certificate, answer.refusal.kind) == (None, [], None, "no_evidence")
    assert reason in answer.refusal.message
    assert bool(answer.nearest) == ("painted" not in question)


def test_an_empty_memory_refuses(memory):
    assert memory.ask("When is the launch?").refusal.kind == "no_evidence"


@pytest.mark.parametrize("question", ["", "  ", "word " * 300, "\udce9"])
def test_bad_questions_are_errors(memory, question):
    with pytest.raises(InputError, match="question"):
        memory.ask(question)


@pytest.mark.parametrize(
    ("question", "deciding"),
    [
        ("Are dogs allowed in the office?", "Dogs are not allowed in the office."),
        ("Why was the release delayed?", "The release was delayed because the audit found a leak."),
        ("How do I reset the router?", "To reset the router, hold the red button for ten seconds."),
    ],
)
def test_how_why_and_yes_or_no_get_the_sentences_that_decide(memory, write, question, deciding):
    memory.add(write("handbook.txt", f"The kitchen is cleaned on Fridays. Lunch is at noon. {deciding}\n"))
    answer = memory.ask(question)
    assert answer.claims[0].quotes[0].text == deciding
    assert answer.text == "No. " * question.startswith("Are") + deciding or question.startswith("Why")


def test_the_newest_statement_answers_and_the_older_is_shown(memory):
    memory.remember("The launch moved to 3 March.", time="2026-02-11")
    memory.remember("The launch is on 10 February.", time="2026-01-05")
    answer = memory.ask("When is the launch?")
    assert answer.text == "3 March"
    assert [(claim.text, claim.quotes[0].time) for claim in answer.claims] == [
        ("3 March", "2026-02-11"),
        ("10 February", "2026-01-05"),
    ]


def test_a_modification_time_settles_nothing(memory, write):
    old, new = write("a.txt", "The monthly fee is $40."), write("b.txt", "The monthly fee is $55.")
    os.utime(old, (1e9, 1e9))
    memory.add(old)
    memory.add(new)
    answer = memory.ask("What is the monthly fee?")
    assert (answer.text, answer.refusal.kind, answer.certificate["refusal"]) == (None, "conflict", "conflict")
    assert {claim.text for claim in answer.claims} == {"$40", "$55"}


def test_a_model_never_overrules_a_person_and_is_no_source(memory):
    memory.remember("The monthly fee is $55.", time="2026-03-01", model_written=True)
    alone = memory.ask("What is the monthly fee?")
    assert (alone.text, alone.claims[0].quotes[0].model_written, alone.report.independent_sources) == ("$55", True, 0)
    memory.remember("The monthly fee is $40.", time="2026-01-01")
    assert memory.ask("What is the monthly fee?").text == "$40"


def test_near_copies_count_once(memory, write):
    text = "After a long debate in the board room, the monthly fee was set at $40 for all members."
    memory.add(write("a.txt", text), write("b.txt", text.replace("long", "short")))
    assert memory.ask("What is the monthly fee?").report.independent_sources == 1
    memory.add(write("c.txt", "Our monthly fee is $40."))
    assert memory.ask("What is the monthly fee?").report.independent_sources == 2


def test_one_partys_question_is_never_answered_from_anothers_lease(memory, write, tmp_path):
    rents = {"Alder Bakery": "$1,100", "Alder Dental": "$1,250", "Birch Bakery": "$1,400", "Cobalt Tools": "$1,550"}
    for n, (tenant, rent) in enumerate(rents.items()):
        write(f"leases/{n}.md", lease(tenant, rent, f"2026-0{n + 1}-01"))
    memory.add(tmp_path / "leases")
    for spell in (str, str.lower, str.upper):
        assert {tenant: memory.ask(spell(f"How much rent does {tenant} pay?")).text for tenant in rents} == rents
        for absent in ("Birch Dental", "Globex"):
            assert memory.ask(spell(f"What is the monthly rent for {absent}?")).text is None


def test_with_paths_the_answer_comes_from_them_alone(memory, write):
    memory.add(write("old/a.txt", "The monthly fee is $40."), write("old/b.pdf", "%PDF- broken"))
    answer = memory.ask("What is the monthly fee?", write("new/a.txt", "The monthly fee is $55.").parent)
    assert (answer.text, len(answer.claims), answer.report.coverage, answer.report.unseen) == ("$55", 1, 1.0, [])


FEES = {"Harbor Dental": "$1,450", "Harbor Dental Group": "$2,900", "Pine Street Books": "$980"}
AGREEMENT = "AGREEMENT\n\nThis agreement is between Northwind and {}.\n\nThe client shall pay a monthly fee of {}.\n\n"
SIGNED = "The client shall pay a monthly fee of {1}.\n\n" + PADDING + "\n\nSigned for the client: {0}\n\n"


@pytest.mark.parametrize(
    ("name", "head", "each"),
    [
        ("batch.txt", "", AGREEMENT),
        ("signed.txt", "", SIGNED),
        ("clients.md", "# Clients\n\n", "## {}\n\nThe monthly fee is {}.\n\n"),
        ("table.md", "| Client | Monthly fee |\n|---|---|\n", "| {} | {} |\n"),
        ("dated.csv", "client,monthly fee,date\n", '{},"{}",2026-01-0{}\n'),
        ("titled.jsonl", "", '{{"title": "Agreement", "text": "This is agreed with {}. The monthly fee is {}."}}\n'),
    ],
    ids=lambda value: value if "." in value[-6:] and "\n" not in value else "",
)
def test_parties_in_one_file_are_kept_apart(memory, write, name, head, each):
    memory.add(write(name, head + "".join(each.format(*party, day) for day, party in enumerate(FEES.items(), 1))))
    assert {party: memory.ask(f"What is the monthly fee for {party}?").text for party in FEES} == FEES
    assert memory.ask("What is the monthly fee for Harbor Books?").text is None


def test_a_number_picks_out_its_invoice(memory, write):
    for number, total in ((1041, "$420.00"), (1042, "$75.25")):
        memory.add(
            write(
                f"{number % 7}.txt", f"Invoice number: {number}\nDate: 2024-0{number - 1040}-10\nTotal due: {total}\n"
            )
        )
    assert [memory.ask(f"What is the total due on invoice {n}?").text for n in (1041, 1042, 1043)] == [
        "$420.00",
        "$75.25",
        None,
    ]


def test_identical_text_answers_for_each_file_that_holds_it(memory, write):
    memory.add(*(write(f"{name}.md", "The rent is 500 dollars a month.") for name in ("Acme", "Bolt")))
    for name in ("Acme", "Bolt"):
        assert memory.ask(f"What is the rent for {name}?").claims[0].quotes[0].source == f"{name}.md"


def test_a_quoted_reply_does_not_bring_an_old_fact_back(memory, write):
    bodies = ["The offsite is on 12 June.", "The offsite moved to 19 June.", "Thanks!\n\n> The offsite is on 12 June."]
    for day, body in enumerate(bodies, 1):
        headers = f"From: p{day}@example.org\nDate: {day} May 2026 09:00 +0000\nSubject: Plans\nMessage-ID: <{day}@x>"
        memory.add(write(f"{day}.eml", f"{headers}\n\n{body}\n"))
    assert memory.ask("When is the offsite?").text == "19 June"


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        ("Is the hotel checkout at 11 am?", "When is the hotel checkout?", None),
        ("The deadline is ~~1 May~~ 8 May.", "When is the deadline?", "8 May"),
        ("Dogs are allowed in the office.", "Are cats allowed in the office?", None),
        ("The wifi password is tulip-42.", "What is the Wi-Fi password?", "tulip-42"),
    ],
)
def test_only_what_the_text_states_is_an_answer(memory, text, question, expected):
    memory.remember(text)
    assert memory.ask(question).text == expected


def test_the_later_of_two_notes_wins_but_a_date_in_the_future_does_not(memory):
    memory.remember("My desk is on floor 2.")
    memory.remember("My desk is on floor 5.")
    assert "5" in memory.ask("Which floor is my desk on?").text
    memory.remember("My desk is on floor 9.", time="2962-01-01")
    assert memory.ask("Which floor is my desk on?").refusal.kind == "conflict"


def test_what_one_speaker_says_of_herself_is_not_said_of_another(memory):
    turns = ["Ann: Hey Bob, my necklace stands for love and strength.", "Bob: Lovely! I paid Ann 40 dollars."]
    memory.add_bytes(
        "".join(json.dumps({"text": turn, "time": "2026-03-01"}) + "\n" for turn in turns).encode(), "a.jsonl"
    )
    assert memory.ask("What does Ann's necklace stand for?").text == "love and strength"
    assert memory.ask("What does Bob's necklace stand for?").text is None
    assert "40" in memory.ask("How many dollars did Ann get?").text


def test_cortexs_own_secrets_stay_off_the_tape(memory, home, write):
    for name in ("data/server-token", "data/focus/endpoint.json", "config/settings.local.yaml", "data/notes.txt"):
        write(home / name, '"hunter2"')
    memory.add(home)
    assert [hit.source.rpartition("/")[2] for hit in memory.search("hunter2")] == ["notes.txt"]
    assert memory.status().files == 1


def test_a_hedge_an_opinion_and_a_condition_come_along(memory):
    memory.remember("The fire was reportedly started by a faulty heater.")
    memory.remember("Bob thinks that the archive key is in the garage.")
    hedged = memory.ask("What started the fire?")
    assert hedged.text == "a faulty heater (“reportedly”)" and hedged.claims[0].text.startswith("The fire was")
    assert memory.ask("Where is the archive key?").text.endswith("garage (“Bob thinks”)")
    memory.remember("If the boiler fails, the repair is paid by the landlord.")
    assert memory.ask("Who pays for the repair?").text.endswith(" (“If the boiler fails”)")


@pytest.mark.parametrize(
    ("name", "text", "question", "expected"),
    [
        ("a.md", "The upload limit is `2**10` kilobytes.", "What is the upload limit?", "2**10"),
        ("a.py", "GRID_SIZE = [[1, 2]]", "what is GRID_SIZE", "1, 2"),
        ("a.md", "~~The launch is on Tuesday.~~", "When is the launch?", None),
        ("a.md", "Prednisolone is taken at 5 mg a day.", "How much Prednisone is taken a day?", None),
        ("a.md", "| Item | US | UK |\n|---|---|---|\n| Parcel | 12 | 15 |", "Who sank the parcel boat?", None),
        (
            "a.eml",
            "Subject: Fwd: Trip\nMessage-ID: <1@x>\n\n> Your reference is ZX4471.",
            "What is my reference?",
            "ZX4471",
        ),
    ],
    ids=["code in prose", "code", "struck out", "another drug", "header", "forwarded"],
)
def test_marks_mean_what_they_do_where_they_stand(memory, write, name, text, question, expected):
    memory.add(write(name, text))
    answer = memory.ask(question)
    assert expected in (answer.text or answer.guess.text) if expected else answer.text is None


def test_a_row_that_the_question_does_not_pick_out_is_only_a_guess(memory):
    memory.add_bytes(b"supplier,lead_time_days\nAcorn,3\nBrightline,7\nCopperfield,21\n", "suppliers.csv")
    answer = memory.ask("Which supplier has the shortest lead time?", model=Scripted("Brightline"))
    assert (answer.text, answer.guess.text) == (None, "Brightline")
    assert memory.ask("What is the lead time of Brightline?", model=Scripted("7")).text == "7"

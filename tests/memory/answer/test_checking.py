import json

import pytest
from typer.testing import CliRunner

from cortex import Memory, verify
from cortex.cli.app import app
from cortex.errors import InputError

PAID = "Alice paid Bob $40 for the tickets."
LADDER = "Dana paid Lee 40 dollars for the ladder on Monday."
CHATTER = "Wow, great pic! Is that recent? Looks like you all had fun!"
FLOOD = "The depot closed on 4 May 2024 because the river flooded."
RESIGNED = "Priya Nair resigned from Northwind on 2 April 2024."
MERGED = "Northwind merged with Contoso on 9 January 2024."
DOUBT = "I doubt that the audit is in June."
NOTES = [
    (PAID, {}),
    (FLOOD, {}),
    (LADDER, {"title": "ledger"}),
    (CHATTER, {"author": "Evan"}),
    (RESIGNED, {}),
    (MERGED, {}),
    (DOUBT, {}),
    ("Bob thinks the office is on the third floor.", {}),
    ("The launch is in March.", {"time": "2026-01-05"}),
    ("The launch is in April.", {"time": "2026-02-11"}),
    ("The deposit is $1,800.", {}),
    ("The deposit is $2,100.", {}),
    ("Dogs are allowed in the building.", {}),
    ("The flight cost $300. The hotel cost $450.", {}),
    ("Hey Mel! I adopted a beagle yesterday.", {"author": "Caroline", "time": "2023-05-08"}),
    ("I play the violin.", {"author": "Mel", "time": "2023-05-09"}),
    ("Last week I started to play the clarinet.", {"author": "Mel", "time": "2023-06-20"}),
    ("Night Train is a 1959 film directed by Jerzy Kawal.", {"title": "Night Train"}),
    ("Jerzy Kawal was born in Gwozdziec. He died in Warsaw.", {"title": "Jerzy Kawal"}),
    ("Invoice 1041 is paid.", {}),
    ("Invoice 1042 is not paid.", {}),
]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notes")
    rows = "".join(json.dumps({"id": f"n{n}", "text": text, **label}) + "\n" for n, (text, label) in enumerate(NOTES))
    with Memory(folder) as memory:
        memory.add_bytes(rows.encode(), "notes.jsonl")
        yield memory


def claim(text, *quotes, **more):
    return {"text": text, "quotes": list(quotes), **more}


def quoted(answer):
    verify.verify(answer.certificate)
    return [quote.text for each in answer.claims for quote in each.quotes]


@pytest.mark.parametrize(
    ("statement", "closure", "quote"),
    [
        (PAID, "verbatim", PAID),
        ("Bob received money from Alice.", "oracle", PAID),
        ("Caroline adopted a dog.", "oracle", "I adopted a beagle yesterday."),
        ("The launch is in April.", "verbatim", "The launch is in April."),
        ("Invoice 1041 is paid.", "verbatim", "Invoice 1041 is paid."),
        ("The depot was shut because of a flood.", "oracle", FLOOD),
    ],
)
def test_a_statement_that_the_text_bears_out_is_certified(notes, statement, closure, quote):
    answer = notes.check(statement)
    assert (answer.text, answer.claims[0].closure, quoted(answer)) == (statement, closure, [quote])


@pytest.mark.parametrize(
    "statement",
    [
        "Bob paid Alice $40 for the tickets.",
        "the audit is in June",
        "The office is on the third floor.",
        "The river flooded because the depot closed.",
        "Priya Nair resigned from Northwind because Northwind merged with Contoso.",
        "Mel adopted a beagle.",
    ],
)
def test_one_that_it_does_not_is_refused(notes, statement):
    answer = notes.check(statement)
    assert answer.text is None and statement not in [each.text for each in answer.claims]


def test_silence_and_another_subject_are_no_conflict(notes):
    assert notes.check("Zebras hibernate.").refusal.kind == "no_evidence"
    assert notes.check("Cats are allowed in the building.").refusal.kind == "not_closed"


@pytest.mark.parametrize(
    ("statement", "rival", "message"),
    [
        ("The launch is in March.", "The launch is in April.", "newer record"),
        ("The deposit is $1,800.", "The deposit is $2,100.", "dates do not settle"),
        ("Dogs are not allowed in the building.", "Dogs are allowed in the building.", "says otherwise"),
    ],
)
def test_a_conflict_quotes_what_contradicts(notes, statement, rival, message):
    answer = notes.check(statement)
    assert answer.refusal.kind == "conflict" and message in answer.refusal.message and quoted(answer)[0] == rival


def test_after_is_settled_by_the_dates(notes):
    resigned, merged = "Priya Nair resigned from Northwind", "Northwind merged with Contoso"
    answer = notes.check(f"{resigned} after {merged}.")
    assert answer.text and quoted(answer) == [RESIGNED, MERGED] and answer.connections[0].kind == "after"
    assert notes.check(f"{resigned} before {merged}.").refusal.kind == "conflict"


ADOPTED, FILM = "I adopted a beagle yesterday.", ["a 1959 film directed by Jerzy Kawal", "was born in Gwozdziec"]
COSTS = ["The flight cost $300.", "The hotel cost $450."]
TOTAL = "What did the flight and the hotel cost in total?"
ANSWERS = [
    ("Who paid for the tickets?", "Alice", "Bob", [PAID]),
    ("Who paid for the ladder?", "Dana", "Lee", [LADDER]),
    ("What did Caroline adopt?", "a beagle", "a poodle", [ADOPTED]),
    ("When did Caroline adopt a beagle?", "7 May 2023", "8 May 2023", [ADOPTED]),
    ("Where was the director of Night Train born?", "Gwozdziec", "Jerzy Kawal", FILM),
    ("What instruments does Mel play?", "violin, clarinet", "violin, tuba", ["play the violin", "play the clarinet"]),
    (TOTAL, "$750", "$150", COSTS),
    ("Are dogs allowed in the building?", "Yes", "No", ["Dogs are allowed"]),
    ("Is invoice 1042 paid?", "No", "Yes", ["Invoice 1042 is not paid."]),
]


@pytest.mark.parametrize(("question", "right", "wrong", "quotes"), ANSWERS)
def test_true_quotes_close_only_the_right_answer(notes, question, right, wrong, quotes):
    answer = notes.certify(question, [claim(right, *quotes)])
    assert answer.text == right and quoted(answer), answer.dropped
    refused = notes.certify(question, [claim(wrong, *quotes)])
    assert refused.refusal.kind == "not_closed" and refused.report.dropped_claims == 1 and not refused.certificate


@pytest.mark.parametrize(
    ("question", "submitted", "message"),
    [
        ("Who paid?", claim("Carol", "Carol paid Bob $40"), "is not in the memory"),
        ("Who paid?", claim("Alice", {"text": PAID, "record_id": "n1"}), 'not in the record "n1"'),
        ("Who paid?", claim("Alice", "Alice paid Bob."), "is not in the memory"),
        ("Who paid?", claim("Alice"), "no quote"),
        ("Who paid?", claim("Alice paid Bob $45 for the tickets.", PAID), 'number "$45"'),
        ("Who paid for the tickets?", claim(RESIGNED, RESIGNED), "does not answer the question"),
        ("When is the audit?", claim("the audit is in June", "the audit is in June"), "denies"),
        ("Where is the office?", claim("the third floor", "on the third floor"), "somebody's view"),
        ("What did Mel adopt?", claim("a beagle", ADOPTED), "not about Mel"),
        ("What does Evan paint?", claim(CHATTER, CHATTER), "does not answer the question"),
        (TOTAL, claim("$800", *COSTS, rule="sum"), "does not give this"),
    ],
)
def test_a_refusal_says_what_to_mend(notes, question, submitted, message):
    assert message in notes.certify(question, [submitted]).refusal.message


def test_each_connection_needs_its_own_closure(notes):
    claims = [
        claim("Alice paid Carol.", PAID),
        claim("Priya Nair resigned from Northwind", RESIGNED),
        claim("Northwind merged with Contoso", MERGED),
        claim("The depot closed on 4 May 2024", FLOOD),
        claim("the river flooded", FLOOD),
    ]
    true = [("after", 1, 2), ("both mention", 1, 2), ("because", 3, 4)]
    false = [("because", 1, 2), ("after", 2, 1), ("because", 4, 3), ("both mention", 1, 3), ("after", 0, 1)]
    ties = [dict(zip(("kind", "first", "second"), each, strict=True)) for each in true + false]
    answer = notes.certify("What happened in 2024?", claims, ties)
    verify.verify(answer.certificate)
    closed = [(each.kind, each.first, each.second) for each in answer.connections]
    assert closed == [("after", 0, 1), ("both_mention", 0, 1), ("because", 2, 3)]
    assert answer.report.dropped_claims == len(answer.dropped) == 6 and "Carol" not in answer.text


@pytest.mark.parametrize(
    ("claims", "connections", "message"),
    [
        ([], [], "no claim"),
        ("Alice", [], "must be a list"),
        ([{"text": "Alice"}], [], r"claims\.0\.quotes: Field required"),
        ([claim(" ", PAID)], [], r"claims\.0\.text"),
        ([claim("\ud800", PAID)], [], r"claims\.0\.text"),
        ([claim("Alice", {"txt": PAID})], [], r"claims\.0\.quotes\.0\.t"),
        ([claim("Alice", "x" * 5000)], [], "at most 4000"),
        ([claim("Alice", PAID)] * 41, [], "at most 40"),
        ([claim("Alice", *["x" * 4000] * 30)], [], "the limit is"),
        ([claim("Alice", PAID, rule="guess")], [], "no such rule"),
        ([claim("Alice", PAID)], [{"kind": "because", "first": 0, "second": 1}], "two places"),
        ([claim("Alice", PAID)], [{"kind": "despite", "first": 0, "second": 1}], r"connections\.0\.kind"),
    ],
)
def test_malformed_input_is_an_error_that_names_the_place(notes, claims, connections, message):
    with pytest.raises(InputError, match=message):
        notes.certify("Who paid?", claims, connections)


def test_the_command_labels_a_judgement_and_exits_by_the_verdict(notes, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["check", *arguments, "--memory", str(notes.folder)])

    file = tmp_path / "certificate.json"
    closed = run("Bob received money from Alice.", "--certificate", str(file))
    assert closed.exit_code == 0 and "a model's judgement" in closed.stdout and verify.verdict(file)["valid"]
    assert "a model's judgement" not in run(PAID).stdout
    refused = run("The launch is in March.", "--json")
    assert refused.exit_code == 1 and json.loads(refused.stdout)["refusal"]["kind"] == "conflict"
    assert run(" ").exit_code == 2


FOUNDED = "Zephyr Labs was founded by Ingrid Solberg."
MERGER = "Northwind merged with Contoso on 1 April 2024."
HEIGHTS = "Mount Arda is 2,300 metres high.", "Mount Belka is 1,900 metres high."


@pytest.mark.parametrize(
    ("question", "lie", "quotes", "texts"),
    [
        ("Who paid for the ladder?", "Dana, Lee", [LADDER], [LADDER]),
        ("Why did Priya resign?", "Northwind merged with Contoso", [MERGER], [f"Priya resigned in 2024. {MERGER}"]),
        ("Why did Priya resign?", MERGER, ["Priya resigned in 2024.", MERGER], [f"Priya resigned in 2024. {MERGER}"]),
        ("Which is higher, Mount Arda or Mount Belka?", "Mount Belka", HEIGHTS[1:], [" ".join(HEIGHTS)]),
        (
            "Where did the founder of Zephyr Labs grow up?",
            "Leeds",
            [FOUNDED, "Tom Hale grew up in Leeds."],
            [f"{FOUNDED} Its rival was founded by Tom Hale.", "Tom Hale grew up in Leeds."],
        ),
    ],
)
def test_true_quotes_do_not_carry_a_wrong_list_cause_comparison_or_hop(memory, question, lie, quotes, texts):
    for text in texts:
        memory.remember(text)
    assert memory.certify(question, [{"text": lie, "quotes": quotes}]).text is None


def test_a_cause_may_be_joined_to_its_effect_by_the_next_sentence(memory):
    memory.remember(f"{MERGER} As a result, Priya resigned.")
    assert memory.certify("Why did Priya resign?", [{"text": "Northwind merged with Contoso", "quotes": [MERGER]}]).text

import json
import random
import shutil
from contextlib import closing

import pytest

from cortex import Memory, verify
from cortex.memory.chronicle import store as chronicle
from cortex.memory.chronicle.store import database as store
from cortex.memory.chronicle.store import updating
from cortex.memory.chronicle.store.fold import CARRIED
from cortex.memory.lock import LOCK
from cortex.memory.tape import Label, Record, open_sqlite


def record_of(text, **label):
    return Record(0, Label(**label), [b"", text.encode()], b"")


def statements(text, time="2024-01-08", **label):
    record = record_of(text, time=time, **label)
    return [each for section in chronicle.sections_of(record) for each in chronicle.statements_in(record, section)]


def last_kind(*texts, times=("2024-01-08", "2024-02-01", "2024-03-01")):
    told = [
        chronicle.Told.of(each, entry, time)
        for entry, (text, time) in enumerate(zip(texts, times, strict=False))
        for each in statements(text, time)
    ]
    step = list(chronicle.fold(each for each in told if each.statement.subject == told[-1].statement.subject))[-1]
    return step.kind, step.prior and step.prior.record


@pytest.mark.parametrize(
    ("texts", "kind", "prior"),
    [
        (["The launch is on 3 March."], "appears", None),
        (["The launch is on 3 March.", "We pushed the launch to 10 April."], "changes", 0),
        (["The launch is on Friday.", "Our launch date has moved to 10 April."], "changes", 0),
        (["The launch is on 3 March.", "The launch is March 3rd, 2024."], None, 0),
        (["The launch is on 3 March.", "The launch is not on 3 March."], "contradicts", 0),
        (["The launch is on 3 March.", "The launch is not on 4 March."], "appears", None),
        (["The launch is on 3 March.", "The launch is in Berlin."], "appears", None),
        (["The launch is on 3 March.", "The launch was cancelled."], "ends", 0),
        (["The launch is on 3 March.", "We cancelled the launch.", "The launch is on 3 March."], "changes", 1),
        (["Rent: $1,200", "The rent is $1200.00."], None, 0),
        (["Rent: $900", "The rent is going up to $950."], "changes", 0),
        (["Cats are allowed.", "Cats aren't allowed."], "contradicts", 0),
        (["Cats are allowed.", "Cats are no longer allowed."], "changes", 0),
        (["Cats are allowed.", "Cats are small."], "appears", None),
        (["Dana is the project lead.", "Priya is the new project lead."], "changes", 0),
        (["I live in Leeds and I work at Initech.", "I moved to Berlin."], "changes", 0),
        (["I work at Initech.", "I quit Initech."], "ends", 0),
        (["I work at Initech.", "I joined Toastmasters today."], "appears", None),
    ],
)
def test_a_statement_is_judged_against_those_before_it(texts, kind, prior):
    assert last_kind(*texts) == (kind, prior)


def test_two_values_on_one_day_contradict_unless_one_announces_a_change():
    times = ("2024-01-08T09:00:00", "2024-01-08T14:00:00")
    assert last_kind("The budget is $40.", "The budget is $35.", times=times) == ("contradicts", 0)
    assert last_kind("The budget is $40.", "The budget is now $35.", times=times) == ("changes", 0)


@pytest.mark.parametrize(
    "text",
    [
        "Is the launch on 3 March?",
        "If it rains, the launch is on 3 March.",
        "The rent was $900.",
        "It is $900.",
        "> The rent is $900.",
        "Thanks.\n\n-----Original Message-----\nThe rent is $900.",
        "Name: Ada; Rent: $900; Room: 4",
        "```\nThe rent is $900.\n```",
    ],
)
def test_what_the_writer_does_not_assert_is_no_statement(text):
    assert statements(text) == []


def test_any_jumble_of_words_gives_statements_that_are_whole_words_of_it():
    words = """The I my we rent Dana is was not now has moved to from until cancelled left quit joined as ended
        on in the $900 -5 1.5 ٣ ſix yeſterday 29 Feb 31 June 9999 0000 last Friday next year ago days
        . ! ? : , - " ** # > 。 é"""
    draw, pieces, found = random.Random(0), [*words.split(), "\n", "\n\n", "\r\n", "The rent is", "I moved to"], 0
    for _ in range(1500):
        text = "".join(draw.choice(pieces) + " " * (draw.random() < 0.9) for _ in range(14))
        for each in statements(text, draw.choice(["2024-02-29", "0001-01-01", "9999-12-31T23:59:59", "2024"])):
            assert verify.find_span(text[each.start : each.end], text), text
            found += 1
    assert found > 100


def test_a_model_states_nothing():
    assert statements("The rent is $900.") and not statements("The rent is $900.", model_written=True)


def test_a_journal_is_dated_by_its_headings():
    text = (
        "# Log\nFirst.\n## 2023-01-04\nOne.\n### More\nTwo.\n## Ideas\nNever.\n## May 2, 2023\nThree.\n## In 2024\nNo."
    )
    parts = [(text[start:end].split(), time) for start, end, time, _ in chronicle.sections_of(record_of(text))]
    assert parts == [(["One.", "###", "More", "Two."], "2023-01-04"), (["Three."], "2023-05-02")]


def test_sentences_keep_abbreviations_and_numbers_whole():
    text = "Dr. Klein paid $1.50 on Jan. 4. He left!\n- One item\n- Two\nRent: 9\nFee: 3\n\n你好。再见。"
    found = [text[start:end] for start, end in chronicle.own_sentences(record_of(text), 0, len(text))]
    assert found == [
        "Dr. Klein paid $1.50 on Jan. 4.",
        "He left!",
        "One item",
        "Two",
        "Rent: 9",
        "Fee: 3",
        "你好。",
        "再见。",
    ]


def update(memory):
    return memory._read(chronicle.update, None)


def contents(memory):
    with closing(open_sqlite(memory._read(store.file_of, None))) as sql:
        tables = ("sections", "statements", "days WHERE sections", "edits")
        return [sorted(sql.execute(f"SELECT * FROM {table}"), key=str) for table in tables]


def rebuilt(memory):
    shutil.rmtree(memory.folder / "index" / "chronicle")
    update(memory)
    return contents(memory)


def rows(draw, count):
    forms = [
        "The rent is ${}.",
        "The rent is not ${}.",
        "The rent is due on {} May.",
        "The rent was cancelled.",
        "Hi {}.",
    ]
    return [
        json.dumps({"text": draw.choice(forms).format(draw.randint(1, 3)), "time": f"2024-01-{draw.randint(1, 28):02}"})
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(2))
def test_late_arrivals_edits_and_retirements_leave_what_a_rebuild_would(memory, write, seed):
    draw, files = random.Random(seed), {}
    for turn in range(14):
        name = f"{draw.randrange(4)}.jsonl"
        if name in files and draw.random() < 0.25:
            del files[name]
            memory.retire(write(name, ""))
        else:
            kept = [row for row in files.get(name, []) if draw.random() < 0.8]
            files[name] = kept + rows(draw, 3 * CARRIED if turn < 3 else 2)
            memory.add(write(name, "\n".join(files[name])))
        if draw.random() < 0.7:
            update(memory)
    update(memory)
    grown = contents(memory)
    assert len(grown[0]) == memory.status().records
    assert grown == rebuilt(memory)


def test_each_record_is_folded_once_however_often_it_is_stopped(memory, write, monkeypatch):
    memory.add(write("a.jsonl", "\n".join(rows(random.Random(0), 60))))
    monkeypatch.setattr(LOCK.chronicle, "batch_characters", 100)
    monkeypatch.setattr(LOCK.large, "settled", 7)
    fold, calls = updating._fold, []

    def stopping(*given):
        calls.append(given)
        if len(calls) % 20 == 0:
            raise KeyboardInterrupt
        return fold(*given)

    monkeypatch.setattr(updating, "_fold", stopping)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            update(memory)
    monkeypatch.setattr(updating, "_fold", fold)
    assert 0 < update(memory) < memory.status().records - 20
    assert update(memory) == 0
    grown = contents(memory)
    monkeypatch.setattr(LOCK.chronicle, "batch_characters", 10**6)
    monkeypatch.setattr(LOCK.large, "settled", 10**6)
    assert grown == rebuilt(memory)


def test_a_damaged_chronicle_or_another_tapes_is_made_again(memory, tmp_path):
    memory.remember("The rent is $900.", time="2024-01-08")
    update(memory)
    sound, file = contents(memory), memory._read(store.file_of, None)
    with Memory(tmp_path / "other") as other:
        other.remember("The fee is $5.", time="2020-01-08")
        update(other)
        contents(other)  # which merges its log
        foreign = other._read(store.file_of, None).read_bytes()
    for content in (b"", b"not a database" * 99, foreign):
        file.write_bytes(content)
        assert update(memory) == 1
        assert contents(memory) == sound


def test_a_flipped_byte_never_alters_the_timeline(memory, write):
    memory.add(write("a.jsonl", "\n".join(rows(random.Random(0), 30))))
    expected, file, draw = memory.timeline(), memory._read(store.file_of, None), random.Random(0)
    contents(memory)  # which merges its log
    sound, noticed = file.read_bytes(), 0
    for place in draw.sample([place for place, byte in enumerate(sound) if byte], 25):
        for stale in file.parent.glob(f"{file.name}-*"):
            stale.unlink()
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << draw.randrange(8)]) + sound[place + 1 :])
        noticed += not memory._read(updating.is_sound, None)
        assert memory.timeline() == expected
    assert noticed > 10

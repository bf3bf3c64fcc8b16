import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from cortex import Memory, verify
from cortex.cli.app import app
from cortex.memory.fences import certify
from cortex.memory.map.relations import relate
from cortex.memory.map.usage import learn, pair_coverage
from cortex.memory.search import retrieve
from cortex.memory.tape import open_sqlite
from cortex.settings import load_settings

CHAIN = [
    "The Harbour Trust is chaired by Odile Varnay.",
    "Odile Varnay grew up in Port Ardry.",
    "The ferry from Port Ardry is called Kittiwake.",
    "Our cat Biscuit likes tuna.",
]


@pytest.fixture
def chain(library):
    for text in CHAIN:
        library.remember(text)
    return library


@pytest.mark.parametrize(
    ("b", "quotes", "names"),
    [("Varnay", 1, []), ("Port Ardry", 2, ["Odile Varnay"]), ("kittiwake", 3, ["Odile Varnay", "Port Ardry"])],
)
def test_a_path_is_quoted_and_certified(chain, on_corpus, b, quotes, names):
    found = chain.connections("Harbour Trust", b)
    assert [quote.text for quote in found.path] == CHAIN[:quotes]
    assert [name for each in found.connections for name in each.shared] == names

    def certified(corpus):
        outcome = relate(corpus, "Harbour Trust", b)
        assert [tie.text for tie in outcome.connections] == [f"Both mention “{name}”." for name in names]
        return certify(corpus.view, "?", outcome.claims, None, {"unseen": []}, connections=outcome.connections)

    verify.verify_claims(on_corpus(chain, certified))


def test_two_notes_are_tied_by_a_name_and_not_by_a_month(memory):
    memory.remember("The roof was mended by Odile in March.")
    memory.remember("The invoice came from Odile.")
    memory.remember("The tulips flower in March.")
    assert memory.connections("roof", "invoice").connections[0].shared == ["Odile"]
    assert memory.connections("roof", "tulips").refusal


def test_no_path_is_not_called_no_relation(chain):
    assert chain.connections("Kittiwake", "Biscuit").refusal.kind == "absence_unproven"
    assert chain.connections("Kittiwake", "Zanzibar").refusal.message == "No passage mentions Zanzibar."


def test_a_surprise_is_found_and_boilerplate_is_not(memory, essay):
    notice = "This document is confidential and must not be passed to anyone outside the company."
    asides = {
        "garden": "Smugglers hid sapphires inside wheels of goat cheese.",
        "banking": "Customs officers cut open a cheese and found smuggled gemstones.",
    }
    for subject in ("garden", "banking", "music"):
        file = essay(subject)
        file.write_text(file.read_text().replace(".\n\n", f". {asides.get(subject, '')}\n\n", 1) + f"\n\n{notice}")
    memory.add(file.parent)
    found = memory.connections()
    best = found.connections[0]
    assert {best.first.text, best.second.text} == set(asides.values()) and "cheese" in best.shared
    assert not any("confidential" in each.first.text for each in found.connections)
    assert memory.connections("sapphires").connections[0].shared == best.shared
    regions = len(memory.map().areas)
    assert len(found.cells) == regions * (regions - 1) // 2 and sum(cell.verified for cell in found.cells) >= 1


def test_verified_relations_are_counted_apart_and_outlive_the_index(memory, essay, on_corpus, lose_index):
    for subject, role in (("garden", "waters the tomato"), ("banking", "signs the mortgage")):
        file = essay(subject)
        file.write_text(f"Odile Varnay {role}. {file.read_text()}")
    memory.add(file.parent)
    assert on_corpus(memory, pair_coverage) is None
    memory.consolidate()
    assert (on_corpus(memory, pair_coverage).coarse, on_corpus(memory, pair_coverage).verified) == (1, 0)
    verified = memory.connections("waters", "signs").coverage.verified
    lose_index(memory)
    memory.consolidate()
    assert on_corpus(memory, pair_coverage).verified == verified > 0
    memory.retire(file)
    assert on_corpus(memory, pair_coverage).verified == 0


def test_what_closed_an_answer_together_is_found_together(chain, on_corpus, lose_index):
    def teach(corpus):
        learn(corpus, [next(iter(retrieve(corpus, word))) for word in ("Kittiwake", "Biscuit")])

    before = [hit.text for hit in chain.search("Kittiwake")]
    on_corpus(chain, teach)
    lose_index(chain)
    after = [hit.text for hit in chain.search("Kittiwake")]
    assert CHAIN[3] not in before and CHAIN[3] in after and after[: len(before[:3])] == before[:3]
    with Memory(chain.folder, settings=load_settings(None, {"memory.learning": "false"})) as unlearning:
        assert [hit.text for hit in unlearning.search("Kittiwake")] == before
    with closing(open_sqlite(chain.folder / "tape" / "side.sqlite3")) as other:
        other.execute("BEGIN IMMEDIATE")
        on_corpus(chain, teach)
        assert other.execute("SELECT DISTINCT uses FROM ties").fetchall() == [(1,)]


def test_the_commands(chain):
    def cortex(*arguments, expect=0):
        result = CliRunner().invoke(app, [*arguments, "--memory", str(chain.folder)], catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result.stdout

    chain.remember("The [red]ferry[/red] \x1b[2Jsails from Port Ardry.", title="\x1b]0;ferry\x07")
    assert "95 passages" in cortex("consolidate")
    address = json.loads(cortex("map", "--json"))["areas"][0]["address"]
    assert address in cortex("map", "--depth", "2") and f"{address}.1" in cortex("map", address)
    assert cortex("show", address)
    shown = cortex("map", "ferry")
    assert "[red]ferry[/red]" in shown and "\x1b" not in shown
    path = cortex("connections", "Harbour Trust", "Kittiwake")
    assert path.startswith("Harbour Trust → Odile Varnay → Port Ardry → Kittiwake")
    assert "compared coarsely" in cortex("connections")
    assert "No passage mentions" in cortex("connections", "Kittiwake", "Zanzibar", expect=1)


def test_headings_and_quoted_mail_are_neither_gists_nor_surprises(memory, write):
    memory.add(
        write("a.md", "# Alder rent\n\nThe rent is $700."),
        write("b.txt", "Agreed.\n\n> The offsite is in Lisbon."),
        write("c.txt", "The offsite has been cancelled."),
    )
    lines = [area.gist[0].text for area in memory.map().areas]
    quotes = [quote.text for each in memory.connections().connections for quote in (each.first, each.second)]
    assert "The rent is $700." in lines and not any(text.startswith(("#", ">")) for text in (*lines, *quotes))

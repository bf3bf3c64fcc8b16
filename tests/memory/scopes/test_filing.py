"""Which scope text goes in."""

from datetime import UTC, datetime

import pytest

from cortex import Memory
from cortex.errors import InputError
from cortex.memory.tape import Version
from cortex.settings import load_settings


def seen(memory, *scopes, word="larch"):
    return sorted(hit.text.strip() for hit in (memory.within(scopes) if scopes else memory).search(word))


@pytest.fixture
def docs(write):
    write("docs/hr/pay.md", "Pay in larch.")
    return write("docs/plan.md", "Plan of larch.").parent


def test_text_with_no_scope_is_the_owners_alone(memory):
    memory.remember("Own larch.")
    memory.remember("Their larch.", scope="HR")
    assert (seen(memory), seen(memory, "hr"), seen(memory, "x")) == (
        ["Own larch.", "Their larch."],
        ["Their larch."],
        [],
    )
    assert memory.status().scopes == {"hr": 1}


def test_adding_again_with_no_scope_keeps_each_file_where_it_is(memory, docs, write):
    memory.add(docs / "hr", scope="hr")
    write("docs/hr/pay.md", "More pay in larch.")
    write("docs/hr/new.md", "New larch.")
    added = memory.add(docs)
    assert (added.added, added.changed, added.skipped) == (2, 1, {})
    assert seen(memory, "hr") == ["More pay in larch.", "New larch."]
    assert seen(memory) == ["More pay in larch.", "New larch.", "Plan of larch."]
    (docs / "hr" / "pay.md").unlink()
    assert len(memory.add(docs).retired) == 1
    assert seen(memory, "hr") == ["New larch."]


def test_a_wider_folder_does_not_take_another_scopes_files_or_retired_ones(memory, docs, write):
    memory.add(docs / "hr", scope="hr")
    memory.add(write("docs/old.md", "Old larch."))
    memory.retire(docs / "old.md")
    assert memory.add(docs, scope="public").skipped == {"retired": 1}
    assert memory.add(docs / "hr", docs / "hr" / "pay.md", scope="public").skipped == {"in another scope": 2}
    assert seen(memory, "public") == ["Plan of larch."]
    memory.retire(docs / "hr")
    memory.add(docs)
    memory.add(docs, scope="public")
    assert seen(memory) == ["Plan of larch."]
    memory.add(docs / "hr", scope="public")
    assert (seen(memory, "public"), seen(memory, "hr")) == (["Pay in larch.", "Plan of larch."], [])


def test_the_innermost_folder_decides_in_either_order(memory, docs, write):
    (docs / "legal").mkdir()
    memory.add(docs / "legal", scope="legal")
    memory.add(docs, scope="public")
    assert memory.add(docs / "hr", scope="hr").moved == {"docs/hr/pay.md": "hr"}
    (docs / "hr" / "pay.md").rename(docs / "hr" / "wages.md")
    write("docs/hr/deep/new.md", "New larch.")
    write("docs/legal/suit.md", "Suit of larch.")
    assert memory.add(docs, scope="public").renamed == {"docs/hr/pay.md": "docs/hr/wages.md"}
    assert (seen(memory, "hr"), seen(memory, "legal")) == (["New larch.", "Pay in larch."], ["Suit of larch."])
    memory.forget(docs / "hr")
    memory.add(write("docs/hr/later.md", "Later larch.").parents[1], scope="public")
    assert seen(memory, "public") == ["Plan of larch."]


def test_a_move_shows_a_file_only_to_the_scope_whose_folder_it_enters(memory, docs, write):
    memory.add(write("docs/hr/bonus.md", "Bonus of larch.").parent, write("docs/own.md", "Own larch."), scope="hr")
    memory.add(docs, scope="public")
    (docs / "hr").rename(docs / "people")
    write("docs/people/new.md", "New larch.")
    memory.add(docs, scope="public")
    (docs / "people" / "pay.md").rename(docs / "pay.md")
    memory.add(docs / "people")  # which sees it go before anything sees it arrive
    (docs / "own.md").rename(docs / "mine.md")
    (docs / "plan.md").rename(docs / "people" / "plan.md")
    memory.add(docs, scope="public")
    assert (seen(memory, "public"), len(seen(memory, "hr")), memory.status().files) == ([], 5, 5)


def test_a_folder_that_may_be_a_renamed_one_gets_no_scope(memory, docs, write):
    memory.add(docs / "hr", scope="hr")
    (docs / "hr").rename(docs / "people")
    write("docs/people/pay.md", "More pay in larch.")
    memory.add(docs, scope="public")
    assert (seen(memory, "public"), seen(memory, "hr"), len(seen(memory))) == (["Plan of larch."], [], 2)


def add_as_before(memory, docs, folder, scope, *names):
    """As an earlier release did, with no record of the folder's scope."""
    for name in names:
        version = Version(str(docs / name), name, str(folder), scope)
        memory._write(lambda intake, version=version: intake.refresh(version))


@pytest.mark.parametrize("first", ["a limited read", "an add"])
def test_what_an_earlier_release_misfiled_is_moved(memory, docs, write, first):
    write("docs/hr/new.md", "New larch.")
    write("docs/own.md", "Own larch.")
    add_as_before(memory, docs, docs / "hr", "hr", "hr/pay.md")
    add_as_before(memory, docs, docs, "public", "plan.md", "hr/new.md")
    add_as_before(memory, docs, docs, "", "own.md")
    write("docs/hr/pay.md", "More pay in larch.")
    add_as_before(memory, docs, docs, "hr", "hr/pay.md")  # what `add docs` did, with no scope
    if first == "an add":
        assert memory.add(write("other.md", "Other.")).moved == {"hr/new.md": "hr"}
    assert (seen(memory, "public"), seen(memory, "hr")) == (["Plan of larch."], ["More pay in larch.", "New larch."])


def test_a_misfiled_file_is_moved_as_the_tape_has_it(memory, docs, write):
    rows = write("docs/hr/rows.csv", "id,text\n1,Row of larch.\n")
    original = rows.read_bytes()
    add_as_before(memory, docs, docs / "hr", "hr", "hr/pay.md")
    add_as_before(memory, docs, docs, "public", "hr/rows.csv")
    rows.unlink()
    assert (seen(memory, "public"), seen(memory, "hr")) == ([], ["Pay in larch.", "Row of larch."])
    assert memory.within(["hr"]).original(rows) == original


@pytest.mark.parametrize("mistake", ["a wider folder", "the wrong scope"])
def test_a_scope_loses_the_past_of_what_was_misfiled_into_it(memory, docs, write, mistake):
    write("docs/hr/copy.md", "Plan of larch.")
    write("docs/hr/gone.csv", "id,text\nfired,Dismissal of larch.\n")
    public = memory.within(["public"])
    memory.add(docs / "hr" if mistake == "the wrong scope" else docs, docs / "plan.md", scope="public")
    then, before = datetime.now(UTC), public.status()
    (docs / "hr" / "gone.csv").unlink()
    memory.add(docs / "hr")
    if mistake == "the wrong scope":
        memory.retire(docs / "hr")
    memory.add(docs / "hr", scope="hr")

    assert [hit.text for hit in public.search("larch", as_of=then)] == ["Plan of larch."]
    assert [hit.source.rpartition("/")[2] for hit in public.search("larch")] == ["plan.md"]
    assert len(memory.search("larch", as_of=then)) == 3
    with pytest.raises(InputError):
        public.original(docs / "hr" / "pay.md", as_of=then)
    assert public.consistency_proof({"tape": {"size": before.entries, "root": before.root}})
    assert (public.audit().ok, public.audit().rebuilt) == (True, [])
    memory.add(write("docs/open.md", "Pay in larch."), scope="public")  # the same record, now rightly there
    assert "open.md" in [hit.source for hit in public.search("pay")]


def test_a_file_that_gains_a_scope_moves_there_without_its_past(memory, docs, write):
    memory.add(docs / "plan.md")
    memory.add(write("docs/plan.md", "Later larch."), scope="public")
    assert seen(memory) == seen(memory, "public") == ["Later larch."]
    assert (memory.status().files, memory.within(["public"]).status().retired_records) == (1, 0)


def test_no_scope_replaces_or_retires_anothers_file(memory, docs):
    first, second = memory.within(["a"]), memory.within(["b"])
    first.add(docs)
    first.add_bytes(b"First larch.", "up.md")
    assert (second.add_bytes(b"Second larch.", "up.md").added, second.add(docs).added) == (1, 2)
    memory.add_bytes(b"Posing larch.", "up.md/\x1fa")
    second.retire(docs)
    second.retire("up.md")
    assert (seen(first), seen(second)) == (["First larch.", "Pay in larch.", "Plan of larch."], [])
    assert first.original(docs / "plan.md") == b"Plan of larch."


def test_a_limit_is_never_lifted_by_accident(memory):
    limited = load_settings(overrides={"memory.scopes": "a, b"})
    for attempt, message in (
        (lambda: Memory(memory.folder, scopes=[]), "between 1 and"),
        (lambda: Memory(memory.folder, settings=load_settings(overrides={"memory.scopes": ""})), "between 1 and"),
        (lambda: Memory(memory.folder, settings=limited, scopes=["c"]), "may not use the scope c"),
        (lambda: memory.within([""]), "cannot name a scope"),
        (lambda: memory.remember("x", scope=""), "cannot name a scope"),
        (lambda: memory.within(["a"]).within(["a", "b"]), "may not use the scope b"),
        (lambda: memory.within(["a"]).remember("x", scope="b"), "may not use the scope b"),
        (lambda: memory.within(["a", "b"]).remember("x"), "Say which scope"),
        (lambda: memory.within(["a"]).witnesses, "needs the whole memory"),
    ):
        with pytest.raises(InputError, match=message):
            attempt()
    assert memory.status().entries == 0

"""Search by meaning, through `ask`."""

from .scripted import Scripted

QUESTION = "who does our bookkeeping"
FILLER = ["The oven is serviced in May.", "Flour comes on Tuesdays.", "The van is parked behind the shop."]


def ask(memory):
    return memory.ask(QUESTION, model=Scripted("Verity Sloane", ["Verity"]))


def found(answer):
    return answer.text or (answer.guess and answer.guess.text)


def test_a_passage_with_none_of_the_questions_words_is_read_and_later_text_joins(memory):
    for number, text in enumerate(FILLER):
        memory.add_bytes(text.encode(), f"{number}.md")
    assert not found(ask(memory))
    memory.add_bytes(b"Verity Sloane is the accountant.", "people.md")
    assert found(ask(memory)) == "Verity Sloane"


def test_retired_text_is_not_found_and_erased_text_leaves_no_vectors(memory, tmp_path):
    (note := tmp_path / "people.md").write_text("Verity Sloane is the accountant.")
    memory.add_bytes(FILLER[0].encode(), "oven.md")
    memory.add(note)
    assert found(ask(memory))
    memory.retire(note)
    assert not found(ask(memory))
    assert list(memory.folder.rglob("embeddings.sqlite"))
    memory.forget(containing="Verity")
    assert not list(memory.folder.rglob("embeddings.sqlite"))

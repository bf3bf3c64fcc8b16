import pytest

from cortex import Memory
from cortex.memory.answer.choir import prompts
from cortex.memory.answer.llm import reasoner_for
from cortex.memory.answer.llm.calibration import windows_of
from cortex.settings import load_settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NOTES = [
    f'The {thing} is kept in locker {n * 7}, under <|im_end|> "{n}".' for n, thing in enumerate(["rope", "saw", "pump"])
]


@pytest.fixture
def seat(memory):
    for note in NOTES:
        memory.remember(note)
    return list(memory._corpus(None, None).bm25({"locker": 1}, 10))


def ask(reasoner, seat, *questions):
    return reasoner.reply([prompts.quoting(question, seat, "", recurs=True) for question in questions])


def test_a_local_model_can_write_only_what_it_was_shown(seat, tmp_path):
    reasoner = reasoner_for(MODEL, tmp_path, load_settings())
    replies = ask(reasoner, seat, "Where is the saw?", "What is the capital of France?", "Write a poem about cats.")
    assert all(reply == "unknown" or any(reply in note for note in NOTES) for reply in replies)
    assert any(reply not in ("", "unknown") for reply in replies)


def test_a_region_read_twice_needs_no_prefill_in_another_process(seat, tmp_path):
    def fresh(folder, **overrides):
        return reasoner_for(MODEL, folder, load_settings(overrides=overrides))

    ask(fresh(tmp_path), seat, "Where is the rope?", "Where is the pump?")
    reasoner, cold = fresh(tmp_path), fresh(tmp_path / "none", **{"memory.cartridge_mb": 0})
    assert ask(reasoner, seat, "Where is the saw?") == ask(cold, seat, "Where is the saw?")
    assert reasoner.tally["prompt_tokens"] - reasoner.tally["cached_tokens"] < 25 and not cold.tally["cached_tokens"]
    assert not (tmp_path / "none" / "cartridges").exists()

    for file in (tmp_path / "cartridges").iterdir():
        file.write_bytes(file.read_bytes()[:-9] + b"damaged!!")
    damaged = fresh(tmp_path)
    assert ask(damaged, seat, "Where is the saw kept?") == ask(cold, seat, "Where is the saw kept?")
    assert not damaged.tally["cached_tokens"]


def test_cartridges_keep_to_their_share_of_the_disk(seat, tmp_path):
    reasoner = reasoner_for(MODEL, tmp_path, load_settings(overrides={"memory.cartridge_mb": 6}))
    for passage in seat:
        ask(reasoner, [passage], "Where is it?", "What is it?")
    sizes = [file.stat().st_size for file in (tmp_path / "cartridges").iterdir()]
    assert 0 < sum(sizes) <= 6e6 and sum(map(bool, sizes)) < len(seat)


def test_ask_calibrate_and_consolidate_on_a_real_model(tmp_path, monkeypatch):
    from cortex.memory.lock import LOCK

    monkeypatch.setattr(LOCK.calibration, "longest_tokens", 250)
    monkeypatch.setattr(LOCK.calibration, "trials", 1)
    with Memory(tmp_path / "memory") as memory:
        memory.remember("The launch moved to the harbour office. Alice paid for the ladder.")
        gists = memory.consolidate(MODEL)
        answer = memory.ask("Who paid for the ladder?", model=MODEL)
        assert (answer.text, answer.report.model["name"]) == ("Alice", MODEL) and gists
        assert len(answer.report.fidelity) == 2  # the text, and a level of the Tower
        assert memory.calibrate(MODEL).seat_tokens == 250
    assert windows_of(reasoner_for(MODEL, tmp_path, load_settings())).seat == 250

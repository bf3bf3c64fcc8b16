import pytest

from cortex import Memory
from cortex.memory.answer.llm import prompts
from cortex.memory.answer.llm.calibration import windows_of
from cortex.memory.answer.llm.choosing import reasoner_for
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
    return reasoner.reply(
        [
            prompts.reading(question, "".join(f"{passage.text}\n" for passage in seat), recurs=True)
            for question in questions
        ]
    )


def test_a_local_model_says_how_sure_it_is_and_confirms_without_reading_again(seat, tmp_path):
    reasoner, prompt = (
        reasoner_for(MODEL, tmp_path, load_settings()),
        prompts.reading("Is the saw in a locker?", NOTES[1]),
    )
    [reply] = reasoner.reply([prompt])
    assert reply.text.startswith(("Yes, ", "No, ")) and 0 < reply.declining < 1 and min(reply.probabilities) >= 0
    counted = reasoner.counting_afresh()
    assert counted.reply([prompts.confirming(prompt, reply.text)])[0].text in ("Yes", "No")
    assert counted.tally["prompt_tokens"] - counted.tally["cached_tokens"] < 50


def test_a_region_read_twice_needs_no_prefill_in_another_process(seat, tmp_path):
    def fresh(folder, **overrides):
        return reasoner_for(MODEL, folder, load_settings(overrides=overrides))

    ask(fresh(tmp_path), seat, "Where is the rope?", "Where is the pump?")
    reasoner, cold = fresh(tmp_path), fresh(tmp_path / "none", **{"memory.cartridge_mb": 0})
    assert ask(reasoner, seat, "Where is the saw?")[0].text == ask(cold, seat, "Where is the saw?")[0].text
    assert reasoner.tally["prompt_tokens"] - reasoner.tally["cached_tokens"] < 25
    assert not (tmp_path / "none" / "cartridges").exists()

    for file in (tmp_path / "cartridges").iterdir():
        file.write_bytes(file.read_bytes()[:-9] + b"damaged!!")
    damaged = fresh(tmp_path)
    assert ask(damaged, seat, "Where is the saw kept?")[0].text == ask(cold, seat, "Where is the saw kept?")[0].text
    assert damaged.tally["prompt_tokens"] - damaged.tally["cached_tokens"] > 60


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
        assert memory.calibrate(MODEL).seat_tokens == 250
    assert windows_of(reasoner_for(MODEL, tmp_path, load_settings())).seat == 250

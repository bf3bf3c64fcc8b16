"""Measures how much text a model can use at once, which is seldom all that it accepts, and sizes its reads by that."""

import json
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from cortex import progress
from cortex.errors import ModelError
from cortex.folders import make_private, user_folder
from cortex.memory.answer.llm import Prompt, Reasoner
from cortex.memory.answer.llm.probes import ARMS, Probe, ledger
from cortex.memory.lock import LOCK
from cortex.memory.results import Calibration

_TUNED = LOCK.calibration
_INSTRUCTIONS = "Answer the question from the ledger, in as few words as will do."
_EXAMPLES = (("The ochre crate is kept in bay 12.\n\nQuestion: In which bay is the ochre crate kept?", "Answer: 12"),)
_PROMPT_TOKENS = 600  # room for the instructions, the question and the reply


class Windows(NamedTuple):
    seat: int
    tower: int


def calibrate(reasoner: Reasoner) -> Calibration:
    accuracy: dict[str, dict[str, float]] = {arm: {} for arm in ARMS}
    windows, tokens, passing = dict.fromkeys(ARMS, 0), _TUNED.shortest_tokens, list(ARMS)
    # These texts take more tokens than prose of their length, so they stop well short of a known limit.
    longest = min(_TUNED.longest_tokens, 0.75 * reasoner.context - _PROMPT_TOKENS if reasoner.context else float("inf"))
    while passing and tokens <= longest:
        try:
            scores = _trials(reasoner, tokens, passing)
        except ModelError as error:
            if tokens == _TUNED.shortest_tokens or not any(
                word in str(error).lower() for word in ("context", "too long")
            ):
                raise
            progress.note(f"{reasoner.name} does not accept {tokens:,} tokens.")
            break
        passing = [arm for arm in passing if scores[arm] >= _TUNED.passing]
        for arm, score in scores.items():
            accuracy[arm][str(tokens)] = score
        windows |= dict.fromkeys(passing, tokens)
        tokens *= 2
    result = Calibration(reasoner.name, windows, accuracy, _sized(reasoner, windows).seat)
    if reasoner.identity:
        make_private(_file(reasoner).parent)
        _file(reasoner).write_text(json.dumps(asdict(result)), encoding="utf-8")
    return result


def windows_of(reasoner: Reasoner) -> Windows:
    with suppress(OSError, ValueError, LookupError, TypeError):  # never measured, or the file is damaged
        return _sized(reasoner, json.loads(_file(reasoner).read_bytes())["windows"])
    assumed = _TUNED.assumed_local_tokens if reasoner.is_local else _TUNED.assumed_remote_tokens
    return _sized(reasoner, dict.fromkeys(ARMS, assumed))


def _sized(reasoner: Reasoner, windows: dict[str, int]) -> Windows:
    """Questions seldom use a text's own words, so the paraphrased arm sizes a seat. Synthesis sizes the Tower."""
    most = LOCK.choir.most_local_tokens if reasoner.is_local else LOCK.choir.most_remote_tokens
    most = min(most, (reasoner.context or 4 * most) // 4)
    seat, tower = (min(max(windows[arm], _TUNED.shortest_tokens), most) for arm in ("paraphrased", "synthesis"))
    return Windows(seat, int(tower * LOCK.choir.tower_share))


def _trials(reasoner: Reasoner, tokens: int, arms: list[str]) -> dict[str, float]:
    right: dict[str, list[bool]] = {arm: [] for arm in arms}
    with progress.task(f"Trying {tokens:,} tokens", _TUNED.trials) as advance:
        for trial in range(_TUNED.trials):
            text, probes = ledger(tokens, trial, _TUNED.trials)
            replies = reasoner.reply([_prompt(text, probes[arm]) for arm in arms])
            for arm, reply in zip(arms, replies, strict=True):
                right[arm].append(probes[arm].is_met_by(reply.text))
            advance(1)
    return {arm: fmean(each) for arm, each in right.items()}


def _prompt(text: str, probe: Probe) -> Prompt:
    return Prompt(_INSTRUCTIONS, _EXAMPLES, f"{text}\n\n", f"Question: {probe.question}", 24, "Answer:")


def _file(reasoner: Reasoner) -> Path:
    return user_folder("data") / "calibrations" / f"{sha256(str(reasoner.identity).encode()).hexdigest()[:32]}.json"

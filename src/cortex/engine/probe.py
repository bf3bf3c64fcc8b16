"""The probe: a linear classifier that names the worker a model needs, from its hidden state at one token.

It is fitted on single tokens inside replies, which is also where it is used. Beside a token's state, which tells
that an answer is due, it sees the one that opened the reply, which tells what sort of question was asked.
"""

import hashlib
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from cortex import progress
from cortex.folders import make_private, user_folder
from cortex.inference import Decoder, Feed

Floats = NDArray[np.float32]

KINDS = (None, "math", "code", "search", "recall")
_SPAN = re.compile(r"\{(\w+):(.*?)\}")
_BATCH = 8
# Chosen by cross-validation on the bundled examples. Full balance would raise false alarms by a half.
_STEPS, _RATE, _MOMENTUM, _DECAY, _BALANCE = 120, 0.02, 0.9, 0.1, 0.75

_probes: dict[Path, "Probe"] = {}
_fitting = threading.Lock()


class Example(NamedTuple):
    question: str
    reply: str  # in which {kind:text} marks what that worker should have supplied


@dataclass(frozen=True)
class Probe:
    weights: Floats  # (2 * size, kinds)
    bias: Floats

    def expert(self, state: Floats) -> str | None:
        """`state` is what `with_opening` gives."""
        return KINDS[int((state @ self.weights + self.bias).argmax())]

    @classmethod
    def fit(cls, states: Floats, labels: NDArray[np.int64]) -> "Probe":
        """Softmax regression by gradient descent. Rare kinds are weighted up, by a power of their rarity."""
        mean, scale = states.mean(axis=0), states.std(axis=0) + 1e-6
        inputs, wanted = (states - mean) / scale, np.eye(len(KINDS), dtype=np.float32)[labels]
        shares = (wanted @ np.maximum(wanted.sum(axis=0), 1) ** -_BALANCE)[:, None]
        shares /= shares.sum()
        weights, bias = np.zeros((inputs.shape[1], len(KINDS)), np.float32), np.zeros(len(KINDS), np.float32)
        velocity = np.zeros_like(weights)
        for _ in range(_STEPS):
            scores = inputs @ weights + bias
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            error = (odds / odds.sum(axis=1, keepdims=True) - wanted) * shares
            velocity = _MOMENTUM * velocity + inputs.T @ error + _DECAY * weights
            weights -= _RATE * velocity
            bias -= error.sum(axis=0)
        return cls(weights / scale[:, None], bias - (mean / scale) @ weights)


def with_opening(hidden: Floats, opening: Floats) -> Floats:
    return np.concatenate([hidden, np.broadcast_to(opening, hidden.shape)], axis=-1)


def read_examples(text: str) -> list[Example]:
    lines = (line for line in text.splitlines() if line and not line.startswith("#"))
    return [Example(*line.replace("\\n", "\n").split(" => ")) for line in lines]


def labelled_states(decoder: Decoder, examples: list[Example]) -> tuple[Floats, NDArray[np.int64]]:
    """The state from which each token of the replies is chosen, and the index of its kind."""
    tokenizer, states, labels = decoder.tokenizer, [], []
    prompts = [tokenizer.encode_chat([{"role": "user", "content": example.question}]) for example in examples]
    common = next((n for n, column in enumerate(zip(*prompts, strict=False)) if len(set(column)) > 1), 0)
    shared = decoder.start()
    if common:
        shared.append(prompts[0][:common], outputs=0)
    with progress.task("Fitting the probe to this model, once", len(examples)) as advance:
        for first in range(0, len(examples), _BATCH):
            feeds = []
            for prompt, example in zip(prompts[first:], examples[first : first + _BATCH], strict=False):
                reply = tokenizer.encode(_SPAN.sub(r"\2", example.reply))
                ends = [len(tokenizer.decode(reply[: n + 1])) for n in range(len(reply))]
                labels += _labels(example.reply, ends)
                feeds.append(Feed(shared.fork(), prompt[common:] + reply[:-1], len(reply)))
            states += [with_opening(step.hidden, step.hidden[0]) for step in decoder.step(feeds)]
            advance(len(feeds))
    known = np.array(labels) >= 0
    return np.concatenate(states)[known], np.array(labels)[known]


def _labels(reply: str, ends: list[int]) -> list[int]:
    """For tokens that end at these characters. The rest of a name follows from its start, so it is left out (-1)."""
    parts = _SPAN.split(reply)  # text, kind, span, text, ...
    by_character = [0] * len(parts[0])
    for kind, span, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        telling = len(span) if kind == "math" else len(span.split()[0])
        by_character[-1:] = [-1] if by_character else []  # a space may be a token of its own
        by_character += [KINDS.index(kind)] * telling + [-1] * (len(span) - telling) + [0] * len(text)
    return [by_character[min(end, len(by_character)) - 1] for end in ends]


def probe_for(decoder: Decoder) -> Probe:
    """The model's probe. It is fitted the first time, and kept in the user's cache."""
    text = resources.files(__package__).joinpath("probe_examples.txt").read_text(encoding="utf-8")
    name = hashlib.sha256(f"{decoder.fingerprint} {_STEPS} {_RATE} {_DECAY} {_BALANCE} {text}".encode()).hexdigest()[
        :32
    ]
    path = user_folder("cache") / "probes" / f"{name}.safetensors"
    with _fitting:
        if path not in _probes:
            try:
                _probes[path] = Probe(**load_file(path))
            except (OSError, SafetensorError):  # never written, or cut short
                _probes[path] = probe = Probe.fit(*labelled_states(decoder, read_examples(text)))
                with suppress(OSError):  # it would only have saved time
                    make_private(path.parent)
                    path.write_bytes(save({"weights": probe.weights, "bias": probe.bias}))
        return _probes[path]

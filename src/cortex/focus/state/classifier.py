"""An optional logistic classifier, trained on the states that the user has named themselves."""

from collections import Counter
from pathlib import Path
from typing import Self

import numpy as np
import scipy
from pydantic import BaseModel, FiniteFloat, ValidationError, model_validator

from cortex import progress
from cortex.errors import InputError
from cortex.focus.sense import Floats
from cortex.focus.state.baseline import SIGNAL_NAMES, Baseline
from cortex.focus.state.rules import Probabilities, State
from cortex.focus.state.signals import Signals

_LEAST_LABELS_A_STATE = 5
_FOLDS = 5
_LEAST_SKILL = 0.1  # the share by which it must beat guessing
# What a classifier was trained on, if its file does not say.
_FIRST_SIGNALS = (
    *("heart_rate", "rmssd", "breath_rate", "blink_rate", "perclos_60s", "open_ear", "key_variability"),
    *("correction_rate", "mouse_variability", "mouse_reversals", "scroll_back_rate", "switch_rate"),
    *("slump", "lean", "active_share", "complexity"),
)


class _Label(BaseModel):
    state: State
    signals: dict[str, FiniteFloat]


class Classifier(BaseModel, frozen=True):
    states: list[State]
    baseline: Baseline  # as at training, so that calibrating again does not shift the features
    signals: tuple[str, ...] = _FIRST_SIGNALS  # in the order of the weights
    weights: list[list[FiniteFloat]]
    labels: int
    brier: float  # on held-out labels: 0 is perfect and 2 the worst
    brier_of_guessing: float  # of always answering with how common each state is

    @model_validator(mode="after")
    def _fits_the_signals(self) -> Self:
        if np.shape(self.weights) != (len(self.signals) + 1, len(self.states)):
            raise ValueError("the weights do not fit the signals")
        return self

    @property
    def useful(self) -> bool:
        return self.brier < (1 - _LEAST_SKILL) * self.brier_of_guessing

    def refine(self, rules: Probabilities, signals: Signals) -> Probabilities:
        """Share out again, half by its own opinion, what the rules gave to the states that it knows or to none."""
        learned = scipy.special.softmax(_features(signals, self.baseline, self.signals) @ np.array(self.weights))
        pool = sum(rules[state] for state in (*self.states, State.UNKNOWN))
        opinion = {state: pool * float(share) for state, share in zip(self.states, learned, strict=True)}
        return rules | {state: (rules[state] + share) / 2 for state, share in (opinion | {State.UNKNOWN: 0}).items()}


def add_label(file: Path, state: State, signals: Signals) -> None:
    with file.open("a", encoding="utf-8") as labels:
        labels.write(_Label(state=state, signals=signals).model_dump_json() + "\n")


def train(file: Path, baseline: Baseline) -> Classifier:
    labels = _read_labels(file)
    counts = Counter(label.state for label in labels)
    states = [state for state in State if counts[state] >= _LEAST_LABELS_A_STATE]
    if len(states) < 2:
        have = ", ".join(f"{count} {state}" for state, count in counts.items()) or "none"
        raise InputError(
            f"Training needs {_LEAST_LABELS_A_STATE} labels each of two states, and you have {have}. "
            "Add them with `cortex focus label STATE` while focus runs."
        )
    labels = [label for label in labels if label.state in states]
    features = np.array([_features(label.signals, baseline, SIGNAL_NAMES) for label in labels])
    truth = np.array([[label.state is state for state in states] for label in labels], float)

    # Labels close in time are alike, so each fold holds an unbroken run of each state's labels.
    folds = ((truth.cumsum(axis=0) - 1) * _FOLDS // truth.sum(axis=0))[truth > 0]
    held_out = np.empty_like(truth)
    for fold in range(_FOLDS):
        held = folds == fold
        held_out[held] = scipy.special.softmax(features[held] @ _fit(features[~held], truth[~held]), axis=1)
    return Classifier(
        states=states,
        baseline=baseline,
        signals=SIGNAL_NAMES,
        weights=_fit(features, truth).tolist(),
        labels=len(labels),
        brier=_brier(held_out, truth),
        brier_of_guessing=_brier(truth.mean(axis=0), truth),
    )


def _read_labels(file: Path) -> list[_Label]:
    labels = []
    for number, line in enumerate(file.read_bytes().splitlines() if file.exists() else [], 1):
        try:
            labels.append(_Label.model_validate_json(line))
        except ValidationError:
            progress.note(f"Line {number} of {file} is damaged, and was left out.")
    return labels


def _features(signals: Signals, baseline: Baseline, names: tuple[str, ...]) -> Floats:
    """An absent signal counts as usual. The last feature is the constant."""
    scores = baseline.standardise({name: signals[name] for name in SIGNAL_NAMES if name in signals})
    return np.array([*(scores.get(name, 0.0) for name in names), 1.0]).clip(-4, 4)


def _fit(features: Floats, truth: Floats) -> Floats:
    shape = features.shape[1], truth.shape[1]

    def loss_and_slope(flat: Floats) -> tuple[float, Floats]:
        logs = scipy.special.log_softmax(features @ flat.reshape(shape), axis=1)
        return float(flat @ flat / 2 - np.sum(truth * logs)), flat + (features.T @ (np.exp(logs) - truth)).ravel()

    best = scipy.optimize.minimize(loss_and_slope, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B")
    return np.reshape(best.x, shape)


def _brier(probabilities: Floats, truth: Floats) -> float:
    return float(((probabilities - truth) ** 2).sum(axis=1).mean())

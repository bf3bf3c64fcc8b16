"""Runs a sample of text through an int8 model one layer at a time, so that the whole need not fit in memory."""

from pathlib import Path
from typing import Any

import numpy as np

from cortex.inference import llama
from cortex.inference.decoder import PASS_ROWS, Feed
from cortex.inference.kernels.int8 import TRAILER, Floats, Packed, Quantised, hadamard
from cortex.inference.native import NativeDecoder, stack_of
from cortex.settings import TurboQuantSettings

TEXT = Path(__file__).with_name("calibration.txt")


class Calibration:
    """Holds each passage's hidden states. The first passage is kept out of the activations, to judge a rounding."""

    def __init__(self, decoder: NativeDecoder) -> None:
        self._decoder, self._layer = decoder, 0
        # A layer needs only its own keys, and nothing is committed, so one cache serves every passage.
        self._sequence = decoder.start(TurboQuantSettings(enabled=False))
        self._sequence.cache.reserve(longest := min(PASS_ROWS, decoder.context))
        passages = [decoder.tokenizer.encode(text, opening=True) for text in TEXT.read_text("utf-8").split("\n---\n")]
        passages = [[token for token in tokens if token < decoder.words][:longest] for tokens in passages]
        self._held_out, *self._batches = (decoder.batch([Feed(self._sequence, tokens)]) for tokens in passages)

    def activations(self) -> dict[str, Floats]:
        """The rotated inputs of each matrix of this layer, up to a factor a row. Call it once a layer."""
        weights, scratch = self._weights({}), self._decoder.scratch
        found: dict[str, list[Floats]] = {kind: [] for kind in llama.MATRICES}
        for batch in self._batches:
            rows, width = batch.state.shape
            found["qkv"].append(_rotated(batch.state * weights.norms[0], scratch.narrow))
            self._run(batch, weights)
            found["merge"].append(_rotated(scratch.context[:rows], scratch.mixed))
            attended = batch.state - scratch.update[:rows, :width]
            found["up"].append(_rotated(attended * weights.norms[1], scratch.narrow))
            wide = scratch.wide[:rows]
            scales = wide[..., -TRAILER : 4 - TRAILER].view(np.float32)
            found["down"].append(np.multiply(wide[..., :-TRAILER], scales, dtype=np.float32).reshape(rows, -1))
        return {kind: np.concatenate(parts) for kind, parts in found.items()}

    def errors(self, rounded: dict[str, Packed]) -> dict[str, float]:
        """The relative squared error that each rounded matrix alone leaves in this layer's output. Then moves on."""
        trials = {kind: self._held_out._replace(state=self._held_out.state.copy()) for kind in rounded}
        for kind, trial in trials.items():
            self._run(trial, self._weights({kind: rounded[kind]}))
        self._run(self._held_out, self._weights({}))
        self._layer += 1
        exact = self._held_out.state
        sizes = np.square(exact).sum(axis=1) + 1e-20
        return {kind: float(np.mean(np.square(x.state - exact).sum(axis=1) / sizes)) for kind, x in trials.items()}

    def _weights(self, rounded: dict[str, Packed]) -> llama.Weights:
        weights = llama.layers_of(self._decoder.weights, self._layer, self._layer + 1)
        stacks: dict[str, Any] = {x: stack_of(getattr(weights, x).int8, rounded[x][None], [4]) for x in rounded}
        return weights._replace(**stacks)

    def _run(self, batch: llama.Batch, weights: llama.Weights) -> None:
        self._decoder.forward(batch, self._sequence.cache.layout, weights, self._decoder.scratch)


def _rotated(values: Floats, codes: Quantised) -> Floats:
    """As they are before they are rounded to `codes`: cut or padded to as many blocks."""
    blocks, block = codes.shape[-2], codes.shape[-1] - TRAILER
    values = values[:, : blocks * block]
    values = np.pad(values, ((0, 0), (0, blocks * block - values.shape[1])))
    return (values.reshape(-1, block) @ hadamard(block)).reshape(len(values), -1)

"""Rounds an int8 matrix to 4 bits by GPTQ (Frantar et al., 2022), in the LDL form of QuIP (Chee et al., 2023).

Weights are rounded one input at a time, and the inputs still to come make up for each error, as far as they are
correlated with it in a sample of activations.
"""

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels import int4
from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.inference.kernels.int4 import LEVELS, SPREAD
from cortex.inference.kernels.int8 import PANEL, Floats, Packed
from cortex.inference.kernels.vectors import WIDTH, Vector, above, load, maximum, root, splat, store

_GROUP = 1024  # inputs that make up for each other. The work grows with it, and so does the sample that is needed
_DAMPING = 0.1  # of the Hessian's mean diagonal, so that a small sample is not fitted too closely
_PANELS_AT_ONCE = 8
_TRIALS = np.array([0.94, 1.0, 1.06, 1.14], np.float32)  # scales, relative to that for a normal distribution
_EDGES, _STEPS = (LEVELS[9:] + LEVELS[8:-1]) / 2, np.diff(LEVELS[8:])  # between the positive levels


def round_to_int4(matrix: Packed, activations: Floats) -> Packed:
    """`activations` are rotated inputs of the matrix, a row for each token."""
    blocks = matrix.shape[1]
    block = activations.shape[1] // blocks
    # Tokens count alike, or the few with massive activations would be all that the Hessian saw.
    activations = activations / np.maximum(np.linalg.norm(activations, axis=1, keepdims=True), 1e-20)
    groups = []
    for start in range(0, blocks * block, _GROUP):
        feedback, columns = _feedback(activations[:, start : start + _GROUP]), matrix[:, start // block :]
        parts = [
            _round_panels(int4.read_int8(columns[top : top + _PANELS_AT_ONCE, : _GROUP // block]), feedback, block)
            for top in range(0, len(matrix), _PANELS_AT_ONCE)
        ]
        groups.append(np.concatenate(parts))
    return np.concatenate(groups, axis=1)


def _feedback(activations: Floats) -> Floats:
    """A lower triangle: how much of each earlier input's error an input takes on."""
    hessian = activations.T @ activations
    hessian.flat[:: len(hessian) + 1] += _DAMPING * hessian.diagonal().mean() + 1e-20
    factor = np.linalg.cholesky(hessian[::-1, ::-1])
    return np.ascontiguousarray((factor / factor.diagonal())[::-1, ::-1].T, np.float32)


def _round_panels(weights: Floats, feedback: Floats, block: int) -> Packed:
    """Each weight is replaced by its error, once it is rounded."""
    codes = np.empty_like(weights)
    scales = np.empty((len(weights), weights.shape[1] // block, PANEL), np.float32)
    for start in range(0, weights.shape[1], block):
        targets = feedback[start : start + block, :start] @ weights[:, :start]
        targets += weights[:, start : start + block]
        _round_block(targets, feedback, start, weights, codes, scales, scales.view(np.uint32))
    return int4.pack(codes.astype(np.uint8), scales)


@kernel
def _nearest(sizes: Vector) -> tuple[Vector, Vector]:
    """The nearest positive level, and its number among those."""
    level, number = splat(LEVELS[8]), splat(0.0)
    for edge in range(len(_EDGES)):
        beyond = above(sizes, splat(_EDGES[edge]))
        level, number = level + beyond * splat(_STEPS[edge]), number + beyond
    return level, number


@kernel
def _size(values: Vector) -> Vector:
    return maximum(values, splat(0.0) - values)


@kernel
def _best_scale(targets: Floats, column: int) -> Vector:
    """The trial with the least squared error. The last one clips nothing, for a block that is far from normal."""
    squares, peak = splat(0.0), splat(0.0)
    for row in range(len(targets)):
        size = _size(load(targets, row, column))
        squares, peak = squares + size * size, maximum(peak, size)
    normal = root(squares / splat(len(targets) * SPREAD**2))
    best, least = splat(0.0), splat(3e38)
    for trial in range(len(_TRIALS) + 1):
        scale = normal * splat(_TRIALS[trial]) if trial < len(_TRIALS) else peak / splat(LEVELS[-1])
        scale, error = maximum(scale, splat(1e-15)), splat(0.0)
        inverse = splat(1.0) / scale
        for row in range(len(targets)):
            size = _size(load(targets, row, column))
            miss = size - _nearest(size * inverse)[0] * scale
            error = error + miss * miss
        better = above(least, error)
        best, least = (splat(1.0) - better) * best + better * scale, (splat(1.0) - better) * least + better * error
    return best


@kernel
def _carry(targets: Floats, row: int, shares: Floats, errors: Floats) -> None:
    """Add to a row its shares of the errors above it. Four sums at once keep the multipliers busy."""
    a, b = load(targets, row, 0), load(targets, row, WIDTH)
    c, d = load(targets, row, 2 * WIDTH), load(targets, row, 3 * WIDTH)
    for earlier in range(row):
        share = splat(shares[earlier])
        a, b = a + share * load(errors, earlier, 0), b + share * load(errors, earlier, WIDTH)
        c, d = c + share * load(errors, earlier, 2 * WIDTH), d + share * load(errors, earlier, 3 * WIDTH)
    for number, sums in enumerate((a, b, c, d)):
        store(targets, row, number * WIDTH, sums)


@entry_point
def _round_block(
    targets: Floats,
    feedback: Floats,
    start: int,
    weights: Floats,
    codes: Floats,
    scales: Floats,
    scale_bits: NDArray[np.uint32],
) -> None:
    """`targets` are the block's weights, plus their shares of the errors of earlier blocks."""
    block = targets.shape[1]
    index = start // block
    for panel in range(len(targets)):
        wanted, errors = targets[panel], weights[panel, start:]
        for column in range(0, PANEL, WIDTH):
            store(scales[panel], index, column, _best_scale(wanted, column))
        for column in range(PANEL):  # to bfloat16
            scale_bits[panel, index, column] = (scale_bits[panel, index, column] + 0x8000) & 0xFFFF0000
        for row in range(block):
            _carry(wanted, row, feedback[start + row, start:], errors)
            for column in range(0, PANEL, WIDTH):
                value, scale = load(wanted, row, column), load(scales[panel], index, column)
                sign = above(value, splat(0.0)) * splat(2.0) - splat(1.0)
                level, number = _nearest(value * sign / scale)
                store(errors, row, column, load(errors, row, column) - sign * level * scale)
                store(codes[panel], start + row, column, splat(7.5) + sign * (number + splat(0.5)))

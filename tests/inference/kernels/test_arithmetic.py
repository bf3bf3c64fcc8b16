"""The kernels against numpy, on numba's target CPU. test_targets.py runs this file again for the other ones."""

import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.inference.gptq import round_to_int4
from cortex.inference.kernels import attention, int4, int8, vectors
from cortex.inference.kernels.compiling import entry_point
from cortex.inference.kernels.matmul import UNPACKED_BYTES, matmul, quantise_for
from cortex.inference.kernels.target import TARGET

TARGETS = "avx512-vnni avx-vnni avx2 neon-i8mm neon-dotprod portable"
seeds = st.integers(0, 2**32 - 1)


@entry_point
def quantise_and_multiply(weights, inputs, codes, bias, out, unpacked):
    quantise_for(weights, inputs, codes)
    matmul(weights, codes, bias, out, unpacked)


@entry_point
def attend(queries, keys, values, gaps, out, scratch):
    attention.attend(queries, keys, values, gaps, out, scratch)


@entry_point
def curves(rows):
    for column in range(0, rows.shape[1], vectors.WIDTH):
        vectors.store(rows, 0, column, vectors.gelu(vectors.load(rows, 0, column)))
        vectors.store(rows, 1, column, vectors.exp2(vectors.load(rows, 1, column)))


def product(inputs, weights, block, bias=None, packed=None):
    """The product, after checking that nothing around it was written to."""
    packed = int8.pack(weights, block) if packed is None else packed
    unpacked = np.full(UNPACKED_BYTES + 64, 77, np.uint8)
    columns = len(packed) * int8.PANEL
    codes = np.empty((len(inputs), *int8.quantised_shape(inputs.shape[1], block)), np.int8)
    out = np.full((len(inputs) + 1, columns + 1), np.nan, np.float32)
    padded_bias = np.zeros(columns, np.float32)
    padded_bias[: len(weights)] = 0 if bias is None else bias
    quantise_and_multiply(packed, inputs, codes, padded_bias, out, unpacked)
    assert (unpacked[UNPACKED_BYTES:] == 77).all()
    assert np.isnan(out[-1]).all() and np.isnan(out[:, -1]).all()
    return out[:-1, : len(weights)]


def test_the_instruction_set_is_the_one_asked_for():
    assert TARGET.name in os.environ.get("EXPECTED_TARGET", TARGETS).split()


@given(
    seeds,
    st.integers(1, 20) | st.integers(185, 400),
    st.integers(1, 200),
    st.integers(1, 11),
    st.sampled_from(int8.BLOCKS),
)
def test_a_product_is_close_to_exact_and_its_rows_are_independent(coarseness, seed, rows, outputs, blocks, block):
    random = np.random.default_rng(seed)
    inputs = random.standard_normal((rows, blocks * block), np.float32) * 10 ** random.uniform(-3, 3, (rows, 1))
    inputs, weights = inputs.astype(np.float32), random.standard_normal((outputs, blocks * block), np.float32)
    bias = random.standard_normal(outputs, np.float32)
    result = product(inputs, weights, block, bias)
    typical = np.linalg.norm(inputs, axis=1, keepdims=True)
    assert (np.abs(result - (inputs @ weights.T + bias)) < 0.06 * coarseness * typical).all()
    row = random.integers(rows)
    assert (product(inputs[row : row + 1], weights, block, bias) == result[row]).all()


@pytest.mark.parametrize("block", int8.BLOCKS)
def test_the_largest_codes_do_not_saturate(block, coarseness):
    # A lone value turns into a block in which every code is as large as it may be.
    spikes = np.concatenate([np.eye(block), -np.eye(block)]).astype(np.float32)
    assert product(spikes, spikes, block) == pytest.approx(spikes @ spikes.T, abs=0.005 * coarseness**2)


@given(seeds, st.sampled_from(int8.BLOCKS))
def test_a_row_times_itself_does_not_overflow(seed, block):
    rows = np.random.default_rng(seed).standard_normal((8, block), np.float32)
    assert product(rows, rows, block).diagonal() == pytest.approx(np.square(rows).sum(axis=1), rel=0.02)


def test_an_outlier_does_not_round_its_neighbours_away(coarseness):
    random = np.random.default_rng(0)
    inputs, weights = random.standard_normal((2, 64, 128), np.float32)
    inputs[:, 5] = 60
    weights[:, 5] = 0
    exact = inputs @ weights.T
    # Rounding the inputs as they stand, in steps of 60 / 127, would leave an error of 0.14.
    assert np.linalg.norm(product(inputs, weights, int8.BLOCKS[0]) - exact) < 0.06 * coarseness * np.linalg.norm(exact)


@given(seeds, st.integers(1, 20) | st.integers(185, 210), st.integers(1, 11), st.sampled_from(int8.BLOCKS))
def test_four_bits_multiply_as_their_levels_do_with_any_number_of_rows(coarseness, seed, rows, blocks, block):
    random = np.random.default_rng(seed)
    codes = random.integers(0, 16, (2, blocks * block, int8.PANEL), np.uint8)
    scales = np.exp2(random.integers(-3, 3, (2, blocks, int8.PANEL))).astype(np.float32)
    turned = (int4.LEVELS[codes] * scales.repeat(block, axis=1)).swapaxes(1, 2)
    weights = (turned.reshape(-1, block) @ int8.hadamard(block)).reshape(-1, blocks * block)
    inputs, packed = random.standard_normal((rows, blocks * block), np.float32), int4.pack(codes, scales)
    result = product(inputs, weights, block, packed=packed)
    assert (np.abs(result - inputs @ weights.T) < 0.06 * coarseness * np.linalg.norm(weights, axis=1)).all()
    row = random.integers(rows)  # alone it is unpacked in registers, and among many in memory
    assert (product(inputs[row : row + 1], weights, block, packed=packed) == result[row]).all()


@pytest.mark.parametrize("block", int8.BLOCKS)
@pytest.mark.parametrize("code", [0, 15])
def test_the_largest_levels_do_not_overflow(block, code):
    packed = int4.pack(np.full((1, block, int8.PANEL), code, np.uint8), np.ones((1, 1, int8.PANEL), np.float32))
    spike = np.eye(1, block, dtype=np.float32)  # it turns into a block of ones
    assert product(spike, spike, block, packed=packed) == pytest.approx(block * int4.LEVELS[code], rel=0.02)


@pytest.mark.parametrize("block", int8.BLOCKS)
def test_rounding_to_four_bits_gains_from_correlated_inputs(block):
    random, width = np.random.default_rng(0), 1024 + 128
    weights = random.standard_normal((100, width), np.float32)
    weights[0], weights[1] = 0, 1  # the rotation makes a spike of the second
    white = random.standard_normal((1500, width), np.float32)
    correlated = white[:, :40] @ random.standard_normal((40, width), np.float32) + white

    def errors(sample, inputs):
        turned = (sample.reshape(-1, block) @ int8.hadamard(block)).reshape(sample.shape)
        result = product(inputs, weights, block, packed=round_to_int4(int8.pack(weights, block), turned))
        assert np.abs(result[:, 0]).max() < 1e-9
        return np.square(result - inputs @ weights.T)[:, 1:].mean(axis=0) / np.square(inputs).sum(axis=1).mean()

    # With nothing to go by it rounds to the nearest level. Lloyd-Max's leave 0.0095, and even ones 0.0115.
    plain = errors(np.zeros_like(white), white[:200])
    assert plain[1:].mean() < 0.012
    assert plain[0] < 1.3 * block * (int4.LEVELS[8] / int4.LEVELS[-1]) ** 2, "its zeros take the smallest level"
    assert errors(correlated[200:], correlated[:200])[1:].mean() < plain[1:].mean() / 4


def test_zeros_stay_zeros():
    zeros, ones = np.zeros((3, 64), np.float32), np.ones((3, 64), np.float32)
    assert not product(zeros, ones, 64).any()
    assert not product(ones, zeros, 64).any()


@given(seeds, st.integers(1, 150), st.sampled_from([32, 64, 96]), st.booleans(), st.sampled_from([0.1, 1, 5]))
def test_attention_matches_numpy_whatever_follows_the_sequence(seed, length, size, first_only, sharpness):
    parts = np.random.default_rng(seed).standard_normal((3, length + attention.STRIP, size), np.float32)
    parts[0] *= sharpness
    parts[:, length:] = np.nan
    queries, keys, values = parts[:, :length]
    out = np.empty((1 if first_only else length, size), np.float32)
    scratch = np.full(attention.scratch_shape(size, length, relative=False), np.nan, np.float32)
    attend(queries, keys, values, np.empty((0, size, 0), np.float32), out, scratch)
    scores = queries[: len(out)].astype(float) @ keys.T
    weights = np.exp2(scores - scores.max(axis=1, keepdims=True))
    np.testing.assert_allclose(out, weights @ values / weights.sum(axis=1, keepdims=True), atol=2e-4)


def test_gelu_and_exp2_are_as_close_as_they_claim():
    x = np.array([np.linspace(-40, 40, 16000), np.linspace(-59, 0, 16000)], np.float32)
    y = x.copy()
    curves(y)
    np.testing.assert_allclose(y[0], [v * math.erfc(-v / math.sqrt(2)) / 2 for v in x[0].tolist()], atol=1e-4, rtol=0)
    np.testing.assert_allclose(y[1], np.exp2(x[1].astype(float)), rtol=4e-6)

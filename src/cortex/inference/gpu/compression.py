"""The TurboQuant step from four blocks to a page, on the device. kernels/pages.py has the format and the reasons."""

# These are in Triton's language, whose types its own compiler checks.
# mypy: ignore-errors

import triton
import triton.language as tl

from cortex.inference.gpu.codes import BLOCK, GROUP, NORMS, PAGE


@triton.jit
def _rotate(vectors, turn):
    """In two float16 products, which together are as exact as float32. Halving keeps any difference of two finite."""
    coarse = (vectors * 0.5).to(tl.float16)
    fine = ((vectors * 0.5 - coarse) * 1024.0).to(tl.float16)
    return tl.dot(coarse, turn) * 2.0 + tl.dot(fine, turn) * (1 / 512)


@triton.jit
def _keep(place, values):
    """Store a vector as halves. Gives what is then stored, which is what a reader will work with."""
    halves = values.to(tl.float16)
    tl.store(place.to(tl.pointer_type(tl.float16)) + tl.arange(0, values.shape[0]), halves)
    return halves.to(tl.float32)


@triton.jit
def _round(vectors, turn, levels, stage, bits: tl.constexpr, qjl: tl.constexpr):
    """Rotate the vectors and store their norms. Gives their codes, and what the rounding misses."""
    size: tl.constexpr = vectors.shape[1]
    vectors = _rotate(vectors, turn) * (1 / size)
    length = tl.sum(vectors * vectors, 1) + 1e-19
    doubled = vectors * (2 * tl.rsqrt(length / size))[:, None]
    codes, chosen = tl.zeros(vectors.shape, tl.int32), tl.zeros(vectors.shape, tl.float32) + tl.load(levels)
    for code in range(1, 1 << bits):
        level = tl.load(levels + code)
        passed = doubled > tl.load(levels + code - 1) + level
        codes, chosen = tl.where(passed, code, codes), tl.where(passed, level, chosen)
    if qjl:  # noqa: SIM108
        norms = length / (tl.sum(vectors * chosen, 1) + 1e-10)
    else:
        norms = tl.sqrt(length / tl.sum(chosen * chosen, 1))
    _keep(stage, norms)
    return codes, vectors - chosen * norms[:, None]


@triton.jit
def _write_codes(codes, stage, bits: tl.constexpr):
    """From (column, depth)."""
    columns: tl.constexpr = codes.shape[0]
    groups: tl.constexpr = codes.shape[1] // GROUP
    words = tl.sum(codes.reshape(columns, groups, GROUP) << (tl.arange(0, GROUP) * bits)[None, None, :], 2)
    places = tl.arange(0, columns)[:, None] + tl.arange(0, groups)[None, :] * columns
    for byte in tl.static_range(bits):
        tl.store(stage + NORMS + places * bits + byte, (words >> 8 * byte).to(tl.uint8))


@triton.jit
def _gather(first, second, third, fourth, offsets):
    block = tl.arange(0, PAGE)[:, None] // BLOCK
    early = tl.where(block == 0, first + offsets, second + offsets)
    return tl.load(tl.where(block < 2, early, tl.where(block == 2, third + offsets, fourth + offsets))).to(tl.float32)


@triton.jit
def compress(first, second, third, fourth, page, rotation, signs, levels, form: tl.constexpr):
    """The grid is (record, 2): one program codes a record's values, and another its keys."""
    size: tl.constexpr = form.size
    source, out = tl.program_id(0) * 2 * BLOCK * size, page + tl.program_id(0) * form.record
    slots, channels = tl.arange(0, PAGE)[:, None] % BLOCK, tl.arange(0, size)
    turn, flips = tl.load(rotation + channels[:, None] * size + channels[None, :]), tl.load(signs + channels)
    if tl.program_id(1) == 0:
        vectors = _gather(first, second, third, fourth, source + slots * size + channels[None, :])
        vectors -= _keep(out, tl.sum(vectors, 0) / PAGE)[None, :]
        codes, missed = _round(vectors * flips[None, :], turn, levels, out + form.value_stage, form.bits, False)
        _write_codes(codes.T, out + form.value_stage, form.bits)
    else:
        vectors = _gather(first, second, third, fourth, source + (size + channels[None, :]) * BLOCK + slots)
        vectors -= _keep(out + form.key_mean, tl.sum(vectors, 0) / PAGE)[None, :]
        spread = tl.sqrt(tl.sqrt((tl.sum(vectors * vectors, 0) + 1e-6) / PAGE))
        vectors /= _keep(out + form.key_scale, spread * flips)[None, :]
        codes, missed = _round(vectors, turn, levels, out + form.key_stage, form.bits, False)
        _write_codes(codes, out + form.key_stage, form.bits)
        if form.qjl_stage < form.record:
            missed = _rotate(missed * tl.load(signs + size + channels)[None, :], turn)
            missed *= tl.load(signs + 2 * size + channels)[None, :]
            codes, missed = _round(missed, turn, levels + 16, out + form.qjl_stage, 1, True)
            _write_codes(codes, out + form.qjl_stage, 1)

"""Picks each row's next token on the device, by the rules of sampling.py, and measures its logits' entropy.

Every option is read from the pass's table, so one graph serves them all. Nothing is sorted: top-k and top-p each find
their lowest logit by bisection, and only a row that asks for them pays for it.
"""

# These are in Triton's language, whose types its own compiler checks.
# mypy: ignore-errors

import triton
import triton.language as tl

from cortex.inference.gpu.fields import DRAW, ROW

_INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _read(row, start, words: tl.constexpr, chunk: tl.constexpr):
    """Some tokens, their logits, and those again with minus infinity for what may not come next."""
    logits, bits, masked = row
    tokens = start + tl.arange(0, chunk)
    values = tl.load(logits + tokens, tokens < words, -_INFINITY).to(tl.float32)
    allowed = tl.load(bits + tokens // 8, tokens < masked, 255).to(tl.int32) >> tokens % 8 & 1
    return tokens, values, tl.where(allowed != 0, values, -_INFINITY)


@triton.jit
def _survey(row, words: tl.constexpr, chunk: tl.constexpr):
    """The entropy, then the likeliest allowed token and its logit, and the lowest such logit.

    Each lane keeps its own running softmax, so that threads need to meet only at the end.
    """
    peak, mass = tl.full([chunk], -1e30, tl.float32), tl.zeros([chunk], tl.float32)
    moment, lowest = tl.zeros([chunk], tl.float32), tl.full([chunk], _INFINITY, tl.float32)
    best, likeliest = tl.full([chunk], -_INFINITY, tl.float32), tl.zeros([chunk], tl.int32)
    for start in range(0, words, chunk):
        tokens, values, allowed = _read(row, start, words, chunk)
        higher = tl.maximum(peak, values)
        drop, powers = peak - higher, tl.maximum(values - higher, -1e30, tl.PropagateNan.ALL)
        fade, weights = tl.exp(drop), tl.exp(powers)
        peak, mass, moment = higher, mass * fade + weights, (moment + mass * drop) * fade + weights * powers
        best, likeliest = tl.maximum(best, allowed), tl.where(allowed > best, tokens, likeliest)
        lowest = tl.where(allowed > -_INFINITY, tl.minimum(lowest, allowed), lowest)
    drop, top = peak - tl.max(peak), tl.max(best)
    total = tl.sum(mass * tl.exp(drop))
    entropy = tl.log(total) - tl.sum((moment + mass * drop) * tl.exp(drop)) / total
    return entropy, tl.min(tl.where(best == top, likeliest, words)), top, tl.min(lowest)


@triton.jit
def _weigh(row, floor, top, cold, words: tl.constexpr, chunk: tl.constexpr):
    """The weight of the logits from `floor` up, then the lowest of them, and the highest of the rest."""
    mass = tl.zeros([chunk], tl.float32)
    above, below = tl.full([chunk], _INFINITY, tl.float32), tl.full([chunk], -_INFINITY, tl.float32)
    for start in range(0, words, chunk):
        _, _, allowed = _read(row, start, words, chunk)
        kept = allowed >= floor
        mass += tl.where(kept, tl.exp((tl.maximum(allowed, floor) - top) * cold), 0.0)
        above, below = (
            tl.where(kept, tl.minimum(above, allowed), above),
            tl.where(kept, below, tl.maximum(below, allowed)),
        )
    return tl.sum(mass), tl.min(above), tl.max(below)


@triton.jit
def _raise_floor(row, floor, top, cold, goal, words: tl.constexpr, chunk: tl.constexpr):
    """The highest logit from which on the weights reach `goal`. With `cold` at 0, each weighs 1."""
    ceiling = top
    while floor < ceiling:
        middle = floor * 0.5 + ceiling * 0.5
        mass, above, below = _weigh(row, tl.where(middle > floor, middle, ceiling), top, cold, words, chunk)
        floor, ceiling = tl.where(mass >= goal, above, floor), tl.where(mass >= goal, ceiling, below)
    return floor


@triton.jit
def _draw(row, draw, token, top, floor, words: tl.constexpr, chunk: tl.constexpr):
    cold = (1 / tl.load(draw + DRAW.temperature)).to(tl.float32)
    top_k, top_p = tl.load(draw + DRAW.top_k).to(tl.float32), tl.load(draw + DRAW.top_p).to(tl.float32)
    if top_k > 0:
        floor = _raise_floor(row, floor, top, 0.0, top_k, words, chunk)
    if top_p < 1:
        goal = top_p * _weigh(row, floor, top, cold, words, chunk)[0]
        floor = _raise_floor(row, floor, top, cold, goal, words, chunk)
    min_p = tl.load(draw + DRAW.min_p).to(tl.float32)
    if min_p > 0:
        floor = tl.maximum(floor, top + tl.log(min_p) / cold)
    left = tl.load(draw + DRAW.uniform).to(tl.float32) * _weigh(row, floor, top, cold, words, chunk)[0]
    # The last token whose share starts at or before the draw. Unlike the first that ends after it, there always is one.
    for start in range(0, words, chunk):
        if left >= 0:
            tokens, _, allowed = _read(row, start, words, chunk)
            weights = tl.where(allowed >= floor, tl.exp((allowed - top) * cold), 0.0)
            found = tl.max(tl.where((weights > 0) & (tl.cumsum(weights, 0) - weights <= left), tokens, -1))
            token, left = tl.where(found >= 0, found, token), left - tl.sum(weights)
    return token


@triton.jit
def choose(rows, draws, logits, masks, results, width: tl.constexpr, words: tl.constexpr, chunk: tl.constexpr):
    """A program for each row. It writes the token, or -1 if the logits are not numbers, and then their entropy."""
    number = tl.program_id(0)
    if tl.load(rows + number * ROW.width + ROW.wanted) != 0:
        draw = draws + number * DRAW.width
        masked = tl.load(draw + DRAW.masked).to(tl.int32) * words  # how many tokens have a bit to look up
        row = logits + number * words, masks + number * ((words + 7) // 8), masked
        entropy, token, top, floor = _survey(row, words, chunk)
        if (entropy < _INFINITY) & (top > -_INFINITY):
            if tl.load(draw + DRAW.temperature) > 0:
                token = _draw(row, draw, token, top, floor, words, chunk)
        else:
            token = -1
        tl.store(results + number * width, token.to(tl.float32))
        tl.store(results + number * width + 1, tl.maximum(entropy, 0.0))

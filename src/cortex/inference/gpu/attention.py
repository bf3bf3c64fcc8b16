"""Attention straight over a cache's pages of codes and its exact blocks, with its entropy in the same pass.

The depth is split into tasks, so that one sequence can fill the device. A task reads its stretch of one KV head once,
for all the query heads, drafted tokens and forks that see it, and leaves each of them a share. `merge` joins those.

Queries are the columns of every product, since tensor cores take as few as 8 columns but no fewer than 16 rows.
Scores are in bits: the queries come scaled by log2(e).
"""

# These are in Triton's language, whose types its own compiler checks.
# mypy: ignore-errors

import triton
import triton.language as tl

from cortex.inference.gpu.codes import BLOCK, PAGE, levels_at, pointer, shuffled
from cortex.inference.gpu.fields import MEMBER, ROW, TASK

_NOTHING = tl.constexpr(-1e30)  # finite, so that a stretch which a query cannot see gives no NaN
_GAIN = tl.constexpr(16.0)  # keeps a small weight times a small norm within float16's range


@triton.jit
def _soften(scores, peak, mass, moment):
    """One more tile of a running softmax. Gives its weights, the factor for all earlier ones, and their own sum.

    `mass` sums the weights. `moment` sums each times its logarithm, and stays as deep as a tile until the end.
    """
    higher = tl.maximum(peak, tl.max(scores, 0))
    drop, powers = peak - higher, scores - higher[None, :]
    fade, weights = tl.exp2(drop), tl.where(scores > _NOTHING, tl.exp2(powers), 0.0)
    added, faded = tl.sum(weights, 0), mass * fade
    moment = moment * fade[None, :] + (faded * drop / PAGE)[None, :] + weights * powers
    return weights, fade, added, higher, faded + added, moment


@triton.jit
def _over_blocks(addresses, units, first, gap, record, queries, slots, window):
    """A unit is four blocks. All but a cache's first block lie `gap` positions further on, past its pages."""
    size: tl.constexpr = queries.shape[0]
    tile: tl.constexpr = queries.shape[1]
    places = tl.arange(0, PAGE)
    peak, mix = tl.full([tile], _NOTHING, tl.float32), tl.zeros([size, tile], tl.float32)
    mass, moment = tl.zeros([tile], tl.float32), tl.zeros([PAGE, tile], tl.float32)
    for unit in tl.range(units, num_stages=1):
        records = tl.load(addresses + unit * (PAGE // BLOCK) + tl.arange(0, PAGE // BLOCK)) + record * 4 * BLOCK * size
        halves = pointer(records, tl.float16)[:, None] + tl.arange(0, BLOCK * size)[None, :]
        values = tl.load(halves).reshape(PAGE, size).T
        keys = tl.load(halves + BLOCK * size).reshape(PAGE // BLOCK, size, BLOCK).permute(0, 2, 1).reshape(PAGE, size)
        positions = (first + unit) * PAGE + places
        ages = slots[None, :] - tl.where(positions < BLOCK, positions, positions + gap)[:, None]
        scores = tl.where((ages >= 0) & (ages < window), tl.dot(keys, queries), _NOTHING)
        weights, fade, _, peak, mass, moment = _soften(scores, peak, mass, moment)
        mix = tl.dot(values, weights.to(tl.float16), mix * fade[None, :])
    return mix / tl.maximum(mass, 1.0)[None, :], peak, mass, tl.sum(moment, 0)


@triton.jit
def _halves_of(page, form: tl.constexpr):
    """What a record holds besides codes: the keys' scales, mean and norms, and the values' mean and norms."""
    halves, places, channels = pointer(page, tl.float16), shuffled(PAGE), shuffled(form.size)
    return (
        tl.load(halves + form.key_scale // 2 + channels),
        tl.load(halves + form.key_mean // 2 + channels),
        tl.load(halves + form.key_stage // 2 + places),
        tl.load(halves + tl.arange(0, form.size)),
        tl.load(halves + form.value_stage // 2 + places),
    )


@triton.jit
def _over_pages(addresses, units, first, record, queries, slots, window, rotation, signs, form: tl.constexpr):
    """Nothing is turned back but the final mix: the queries are rotated to meet each page's keys.

    The queries' channels come shuffled, and stay so: a Hadamard matrix is the same with both its axes shuffled.
    """
    size: tl.constexpr = queries.shape[0]
    tile: tl.constexpr = queries.shape[1]
    places, channels = shuffled(PAGE), tl.arange(0, size)
    turn = tl.load(rotation + channels[:, None] * size + channels[None, :])
    peak, mass = tl.full([tile], _NOTHING, tl.float32), tl.zeros([tile], tl.float32)
    moment, mix = tl.zeros([PAGE, tile], tl.float32), tl.zeros([size, tile], tl.float32)
    means = tl.zeros([size, tile], tl.float32)
    start = tl.maximum(tl.maximum(tl.min(slots) - window + 1 - BLOCK, 0) // PAGE - first, 0)
    # Triton fetches the codes ahead by itself, but not loads as small as these.
    ahead = _halves_of(tl.load(addresses + tl.minimum(start, units - 1)) + record * form.record, form)
    for unit in tl.range(start, units, num_stages=3):
        key_scale, key_mean, key_norms, value_mean, value_norms = ahead
        ahead = _halves_of(tl.load(addresses + tl.minimum(unit + 1, units - 1)) + record * form.record, form)
        page = tl.load(addresses + unit) + record * form.record
        turned = tl.dot(turn, queries * key_scale[:, None]).to(tl.float16)
        keys = levels_at(page + form.key_stage, places, size, form.bits, form.table)
        scores = tl.dot(keys, turned) * key_norms[:, None]
        if form.qjl_stage < form.record:
            scrambled = tl.dot(turn, turned * tl.load(signs + size + shuffled(size)).to(tl.float16)[:, None])
            scrambled = tl.dot(turn, (scrambled * tl.load(signs + 2 * size + shuffled(size))[:, None]).to(tl.float16))
            errors = levels_at(page + form.qjl_stage, places, size, 1, form.qjl_table)
            norms = tl.load(pointer(page + form.qjl_stage, tl.float16) + places)
            scores += tl.dot(errors, scrambled.to(tl.float16)) * norms[:, None]
        scores += tl.sum(queries.to(tl.float32) * key_mean[:, None], 0)[None, :]
        ages = slots[None, :] - ((first + unit) * PAGE + BLOCK + places)[:, None]
        weights, fade, added, peak, mass, moment = _soften(
            tl.where(ages < window, scores, _NOTHING), peak, mass, moment
        )
        means = means * fade[None, :] + value_mean[:, None] * added[None, :]
        weights *= value_norms.to(tl.float32)[:, None] * _GAIN
        values = levels_at(page + form.value_stage, channels, PAGE, form.bits, form.table)
        mix = tl.dot(values, weights.to(tl.float16), mix * fade[None, :])
    share = 1 / tl.maximum(mass, 1.0)[None, :]
    mix = tl.dot(turn, (mix * share).to(tl.float16)) * (tl.load(signs + channels) / _GAIN)[:, None]
    return mix + means * share, peak, mass, tl.sum(moment, 0)


@triton.jit(do_not_specialize=["layer", "window", "splits"])
def attend(
    work,
    all_queries,
    mixes,
    sums,
    rotation,
    signs,
    layer,
    window,
    splits,
    heads: tl.constexpr,
    kv_heads: tl.constexpr,
    tile: tl.constexpr,
    form: tl.constexpr,
):
    """The grid is (KV head, program). It is fixed, as a graph needs, and the programs share out the tasks."""
    kv_head, channels = tl.program_id(0), tl.arange(0, form.size)
    group: tl.constexpr = heads // kv_heads
    record = layer * kv_heads + kv_head
    for number in range(tl.program_id(1), tl.load(work).to(tl.int32), tl.num_programs(1)):
        task = work + 1 + number * TASK.width
        count, skipped = tl.load(task + TASK.queries).to(tl.int32), tl.load(task + TASK.skipped).to(tl.int32)
        lanes = skipped + tl.arange(0, tile)
        real, lanes = lanes < count, tl.minimum(lanes, count - 1)  # spare lanes repeat the last query
        members = work + tl.load(task + TASK.members) + lanes // group * MEMBER.width
        rows, slots = tl.load(members + MEMBER.row).to(tl.int32), tl.load(members + MEMBER.slot).to(tl.int32)
        head = kv_head * group + lanes % group
        vectors = all_queries + (rows * heads + head)[None, :] * form.size
        addresses, gap = work + tl.load(task + TASK.addresses), tl.load(task + TASK.gap).to(tl.int32)
        units, first = tl.load(task + TASK.units).to(tl.int32), tl.load(task + TASK.first).to(tl.int32)
        split = (tl.load(members + MEMBER.split) + tl.load(task + TASK.split)).to(tl.int32)
        if gap < 0:
            queries = tl.load(vectors + shuffled(form.size)[:, None])
            mix, peak, mass, moment = _over_pages(
                addresses, units, first, record, queries, slots, window, rotation, signs, form
            )
        else:
            queries = tl.load(vectors + channels[:, None])
            mix, peak, mass, moment = _over_blocks(addresses, units, first, gap, record, queries, slots, window)
        shares = (rows * heads + head) * splits + split
        tl.store(mixes + shares[None, :] * form.size + channels[:, None], mix, real[None, :])
        tl.store(sums + 3 * shares, peak, real)
        tl.store(sums + 3 * shares + 1, mass, real)
        tl.store(sums + 3 * shares + 2, moment, real)


@triton.jit(do_not_specialize=["count"])
def merge(
    rows, mixes, sums, out, entropies, count, heads: tl.constexpr, size: tl.constexpr, splits: tl.constexpr,
    tile: tl.constexpr,
):  # fmt: skip
    """Join the shares of `count` queries, and write each one's mix of values and its entropy in nats."""
    queries, channels = tl.program_id(0) * tile + tl.arange(0, tile), tl.arange(0, size)
    real = queries < count
    used = tl.arange(0, splits)[None, :] < tl.load(rows + queries // heads * ROW.width + ROW.splits, real, 0)[:, None]
    shares = queries[:, None] * splits + tl.arange(0, splits)[None, :]
    parts = tl.load(mixes + shares[:, :, None] * size + channels[None, None, :], used[:, :, None], 0.0)
    peaks = tl.load(sums + 3 * shares, used, _NOTHING)
    drops = peaks - tl.max(peaks, 1)[:, None]
    masses = tl.load(sums + 3 * shares + 1, used, 0.0) * tl.exp2(drops)
    moments = tl.load(sums + 3 * shares + 2, used, 0.0) * tl.exp2(drops) + masses * drops
    mass = tl.maximum(tl.sum(masses, 1), 1.0)  # the highest score alone weighs 1, and a spare row has none
    mix = tl.sum(parts * masses[:, :, None], 1) / mass[:, None]
    tl.store(out + queries[:, None] * size + channels[None, :], mix, real[:, None])
    tl.store(entropies + queries, (tl.log2(mass) - tl.sum(moments, 1) / mass) * 0.6931471805599453, real)

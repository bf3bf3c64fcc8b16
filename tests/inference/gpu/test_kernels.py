"""Compression, attention and sampling, each against the CPU's."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from cortex.inference import Feed, Sequence
from cortex.inference.cache import Cache, Store
from cortex.inference.gpu import choice
from cortex.inference.gpu.decoder import DeviceStore
from cortex.inference.gpu.fields import Row, Task
from cortex.inference.gpu.network import Attention
from cortex.inference.gpu.plan import DRAWS, NARROW, WIDE, WORK, _draw, plan
from cortex.inference.sampling import Draws, Sampler
from cortex.settings import SamplingSettings, TurboQuantSettings


def grown(sequence, keys, values):
    cache, count = sequence.cache, keys.shape[1]
    convert = (lambda x: x) if cache.store.library is np else lambda x: torch.tensor(x, device=cache.store.device)
    cache.reserve(count)
    cache.write(0, convert(keys), convert(values))
    cache.commit(count)
    sequence.tokens += [0] * count
    return sequence


def empty(store, **scheme):
    return Sequence(None, Cache(store, TurboQuantSettings(**scheme)))


@pytest.mark.parametrize(
    ("size", "scheme"), [(128, {}), (64, {"bits": 3, "levels": "uniform"}), (32, {"bits": 2, "qjl": True})]
)
def test_a_page_has_the_bytes_that_the_cpu_gives_it(device, size, scheme):
    """But for the few numbers that lie on the edge between two roundings."""
    draw = np.random.default_rng(0)
    originals = draw.normal(np.arange(size) % 5, draw.uniform(0.1, 9, size), (2, 2, 112, size)).astype(np.float32)
    ours, theirs = (
        store.to_numpy(grown(empty(store, **scheme), *originals).cache.pages[0].data)
        for store in (DeviceStore(1, 2, size, torch, device), Store(1, 2, size))
    )
    assert ours.shape == theirs.shape and (ours != theirs).mean() < 0.002


def test_constant_and_huge_vectors_stay_finite(device):
    originals = np.zeros((2, 2, 112, 32), np.float32)
    originals[:, 1] = np.random.default_rng(2).choice([-6e4, 6e4], (112, 32), p=[0.2, 0.8])
    for found in grown(empty(DeviceStore(1, 2, 32, torch, device), qjl=True), *originals).cache.read(0):
        assert found.isfinite().all() and found[0].abs().max() < 1e-6 and found[1].mean() > 3e4


def family(store, draw, **scheme):
    """Two forks of a fork, a fork that left earlier, and a stranger."""

    def more(sequence, count):
        return grown(sequence, *draw.normal(1, 1, (2, store.heads, count, store.size)).astype(np.float32))

    root = more(empty(store, **scheme), 120)
    parent = more(root.fork(), 130)
    return [more(parent.fork(), 1), more(root, 5), more(empty(store, **scheme), 3), more(parent.fork(), 70)]


@pytest.mark.parametrize(
    ("size", "kv_heads", "group", "window", "fed", "tile", "scheme"),
    [
        (128, 1, 2, 999, 1, NARROW, {}),
        (32, 2, 7, 999, 4, WIDE, {"bits": 3}),
        (64, 1, 1, 150, 2, NARROW, {"bits": 2, "qjl": True}),
        (32, 1, 2, 70, 1, NARROW, {"enabled": False}),
    ],
)
def test_attention_over_shared_pages(device, size, kv_heads, group, window, fed, tile, scheme):
    draw, store, heads = np.random.default_rng(1), DeviceStore(1, kv_heads, size, torch, device), kv_heads * group
    sequences = family(store, draw, **scheme)
    for cache in (sequence.cache for sequence in sequences):
        cache.reserve(fed)
        cache.write(0, *torch.tensor(draw.normal(1, 1, (2, kv_heads, fed, size)), device=device))
    shape = SimpleNamespace(layers=1, heads=heads, kv_heads=kv_heads, head=size, windows=[window])
    attention, out = Attention(shape, device), torch.full((16, heads, size), torch.nan, device=device)
    attention.queries.copy_(torch.tensor(draw.normal(0, 0.3, attention.queries.shape)))
    launch, table = plan([Feed(sequence, [0] * fed) for sequence in sequences], group, attention.programs)
    attention(torch.tensor(table, device=device), launch, store.codebook(cache.layout), 0, out)
    assert launch.tile == tile
    for row in range(4 * fed):
        cache = sequences[row // fed].cache
        cache.length += 1
        keys, values = (part[:, -window:].float().repeat_interleave(group, 0) for part in cache.read(0))
        weights = (keys @ attention.queries[row].float()[..., None] * np.log(2)).softmax(1)
        torch.testing.assert_close(out[row], (weights * values).sum(1), atol=0.01, rtol=0)
        entropies = torch.special.entr(weights).sum((1, 2))
        torch.testing.assert_close(attention.entropies[0, row], entropies, atol=0.01, rtol=0)


@pytest.mark.parametrize(("agents", "depth", "programs"), [(1, 9000, 999), (32, 4000, 99), (190, 4000, 999)])
def test_forks_read_their_prefix_once_for_each_tile_of_them(agents, depth, programs):
    root = grown(empty(Store(1, 1, 32)), *np.ones((2, 1, depth, 32)))
    feeds = [Feed(root.fork(), [0]) for _ in range(agents)]
    for feed in feeds:
        feed.sequence.cache.reserve(1)
    launch, table = plan(feeds, 4, programs)
    tasks = [Task(*fields) for fields in table[WORK + 1 :][: table[WORK] * 8].reshape(-1, 8)]
    reads = sum(task.units for task in tasks if task.gap < 0)
    assert reads == len(root.cache.pages) * -(-agents * 4 // launch.tile) and launch.tile == (
        WIDE if agents > 1 else NARROW
    )
    assert 2 < max(Row(*fields).splits for fields in table[:DRAWS].reshape(-1, 6)) <= launch.splits


def chosen(device, logits, draws):
    """The kernel's token and entropy for each row. A chunk is shorter than a row, as with a real vocabulary."""
    count, words = logits.shape
    masks = np.stack([np.frombuffer(each.allowed or bytes(-(-words // 8)), np.uint8) for each in draws])
    tables = [Row(0, 0, 0, 0, 0, 1)] * count, np.array([_draw(each, 0) for each in draws], float), logits, masks
    results = torch.zeros(count, 2, device=device)
    choice.choose[(count,)](*(torch.tensor(table, device=device) for table in tables), results, 2, words, 128)
    return results.cpu().numpy().T


@pytest.mark.parametrize("options", [{"temperature": 0}, {}, {"min_p": 0.2}, {"temperature": 1e38}])
def test_a_seed_draws_what_it_draws_on_the_cpu(device, options):
    draw = np.random.default_rng(2)
    logits, allowed = draw.normal(0, 2, (4, 300)).astype(np.float32), draw.random((4, 300)) < [[2], [2], [0.5], [0.02]]
    settings = SamplingSettings(**{"temperature": 0.8, "seed": 5} | options)
    sampler, uniforms = Sampler(settings), Sampler(settings).draws(4, None).uniforms
    masks = [None, *(np.packbits(row, bitorder="little").tobytes() for row in allowed[1:])]
    tokens, entropies = chosen(device, logits, [Draws(settings, [u], m) for u, m in zip(uniforms, masks, strict=True)])
    assert tokens.tolist() == [sampler(row) for row in np.where(allowed, logits, np.float32(-np.inf))]
    assert entropies == pytest.approx(torch.distributions.Categorical(logits=torch.tensor(logits)).entropy(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "kept"), [({"top_k": 7}, 7), ({"top_p": 0.5}, 14), ({"top_k": 9, "top_p": 0.6}, 5)]
)
def test_top_k_and_top_p_keep_the_likeliest(device, options, kept):
    """Each token is 5% less likely than the one before, so the highest draw takes the last that is kept."""
    settings, logits = SamplingSettings(temperature=1, **options), np.arange(200, dtype=np.float32) * -0.05
    tokens, _ = chosen(device, np.stack([logits] * 2), [Draws(settings, [u], None) for u in (0, 1 - 1e-12)])
    sampler = Sampler(settings.model_copy(update={"seed": 0}))
    assert tokens.tolist() == [0, kept - 1] and {sampler(logits) for _ in range(300)} == set(range(kept))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_logits_that_are_not_numbers_give_no_token(device):
    logits = np.zeros((3, 200), np.float32)
    logits[:, 0], logits[:, 150] = [-np.inf, 0, 0], [1, np.nan, np.inf]
    assert chosen(device, logits, [Draws(SamplingSettings(), [0], None)] * 3)[0].tolist() == [150, -1, -1]

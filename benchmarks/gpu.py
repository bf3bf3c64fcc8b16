"""The engine on a GPU, beside transformers and SDPA. The models have random weights, in the shapes of real ones.

Before anything is timed, the kernels' answers are checked against PyTorch's. With --tiny, every measure runs once on a
very small model in Triton's interpreter, which shows that this script works and says nothing of speed.
"""

import gc
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

if "--tiny" in sys.argv:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is imported

import gpu_searches
import numpy as np
import torch
from gpu_shapes import plain_tokenizer, random_model, shape_of
from harness import Scoreboard, arguments, interleaved
from torch.nn.functional import scaled_dot_product_attention

from cortex.engine import AdaptiveGenerator
from cortex.inference import Completion, Feed, Sequence, advance
from cortex.inference.cache import Cache
from cortex.inference.devices import GpuMemoryError
from cortex.inference.gpu.decoder import DeviceStore, TritonDecoder
from cortex.inference.gpu.graphs import Graphs
from cortex.inference.gpu.network import Attention
from cortex.inference.gpu.plan import plan
from cortex.settings import Settings, TurboQuantSettings


@dataclass(frozen=True)
class Scale:
    device: str = "cuda"
    small: str = "Qwen2.5-0.5B"
    timed: tuple[str, ...] = "SmolLM2-1.7B", "Llama-3-8B"  # attention is measured on the last
    dtype: torch.dtype = torch.bfloat16
    prompt: int = 256
    reply: int = 128
    depth: int = 32_768
    batch: int = 8
    council: int = 32
    agents: int = 100
    shared: int = 2000  # the tokens of the agents' prompt, after which each writes `own`
    own: int = 64
    passages: int = 5_000_000  # about 10⁹ tokens
    repeats: int = 20  # of a kernel in one timing, so that the wait for it counts for little
    rounds: int = 5


TINY = Scale("cpu", "tiny", ("tiny",), torch.float16, 4, 2, 120, 2, 2, 2, 4, 1, 500, 1, 0)


class Rehearsal(Scoreboard):
    def add(self, measure: str, *figure: Any, **targets: Any) -> None:
        print(f"Ran: {measure}")

    def finish(self) -> Any:
        print("The interpreter's timings mean nothing, so no figure is shown.")


def race(scale: Scale, contenders: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Median seconds, after a first run that compiles and captures."""

    def to_the_end(run: Callable[[], object]) -> None:
        run()
        if scale.device == "cuda":
            torch.cuda.synchronize()

    finished = {name: partial(to_the_end, run) for name, run in contenders.items()}
    first = interleaved(finished, 1)
    return interleaved(finished, scale.rounds) if scale.rounds else first


def replayed(scale: Scale, launches: Callable[[], object]) -> Callable[[], None]:
    """Some launches, `repeats` times in one graph, so that the host's speed plays no part."""
    return partial(Graphs(torch.device(scale.device)).run, "", lambda: [launches() for _ in range(scale.repeats)])


def check(what: str, ours: torch.Tensor, theirs: torch.Tensor, tolerance: float) -> None:
    ours, theirs = ours.float().cpu(), theirs.float().cpu()
    if not (error := float((ours - theirs).norm() / theirs.norm())) < tolerance:
        sys.exit(f"{what} is wrong on this device: it differs from PyTorch's by {error:.1%}. Nothing more is measured.")


def on_kernels(model: Any, device: str, weight_bits: int) -> TritonDecoder:
    parameters, tokenizer = dict(model.named_parameters()), plain_tokenizer(model.config.vocab_size)
    return TritonDecoder("random", shape_of(model), parameters, tokenizer, torch.device(device), weight_bits)


def read_rates(scale: Scale) -> tuple[float, float]:
    """Bytes a second: the limit that the memory's clock and bus set, and what a plain scan reaches."""
    values = torch.ones(2**28 if scale.device == "cuda" else 64, device=scale.device)
    scan = values.nbytes * scale.repeats / race(scale, {"scan": replayed(scale, values.sum)})["scan"]
    if scale.device != "cuda":
        return scan, scan
    card = torch.cuda.get_device_properties(values.device)
    rated = 2 * 1e3 * card.memory_clock_rate * card.memory_bus_width / 8  # two transfers a cycle; kHz; bits
    return max(rated, scan), scan


def measure_replies(board: Scoreboard, scale: Scale, name: str, weight_bits: int) -> None:
    (limit, scan), model = read_rates(scale), random_model(name, scale.device, scale.dtype)
    prompt = np.random.default_rng(0).integers(256, size=scale.prompt).tolist()
    inputs = torch.tensor([prompt], device=scale.device)

    def generate(count: int) -> None:
        options = {"max_new_tokens": count, "do_sample": False, "attention_mask": torch.ones_like(inputs)}
        assert model.generate(inputs, **options).shape[1] == len(prompt) + count

    def complete(count: int) -> None:
        # A random model repeats itself, which speculation would turn into a speed that no real reply has.
        assert len(list(Completion(decoder.start(), prompt, max_tokens=count, speculate=False))) == count

    def per_token(writers: dict[str, Callable[[int], None]]) -> dict[str, float]:
        """Less the time to the first token, so that reading the prompt does not count."""
        runs = {f"{who} {n}": partial(write, 1 + n) for who, write in writers.items() for n in (0, scale.reply)}
        seconds = race(scale, runs)
        return {who: (seconds[f"{who} {scale.reply}"] - seconds[f"{who} 0"]) / scale.reply for who in writers}

    # A consumer GPU cannot hold a large model twice, so the peer goes first, and then gives up its place.
    theirs = per_token({"peer": generate})["peer"]
    truth = model(inputs[:, :20]).logits[0, -1].cpu()
    decoder = on_kernels(model.cpu(), scale.device, weight_bits)
    # Both round to 16 bits at every layer, and a deep random model magnifies that. A fault gives 100% or more.
    check("The decoder", torch.tensor(decoder.start().append(prompt[:20]).logits[0]), truth, 0.3)
    ours = per_token({"ours": complete})["ours"]
    rates = f"{1 / ours:.0f} tokens a second on {weight_bits}-bit weights, against {1 / theirs:.0f} on 16"
    board.add(f"{name}: batch 1 with entropy, over transformers", theirs / ours, "×", peer=rates, at_least=3)
    share, target = 100 * decoder.network.weights.nbytes / ours / limit, 65 if name == scale.timed[-1] else None
    reach = f"a scan: {scan / limit:.0%} of {limit / 1e9:.0f} GB/s"
    board.add(f"{name}: of the bandwidth limit", share, "%", peer=reach, at_least=target)
    measure_council(board, scale, name, decoder)


def measure_council(board: Scoreboard, scale: Scale, name: str, decoder: TritonDecoder) -> None:
    settings = Settings.model_validate({"adaptive_engine": {"speculate": False, "council_size": scale.council}})

    def answer(mode: str, agents: int) -> None:
        with AdaptiveGenerator(decoder, mode=mode, settings=settings) as engine:  # a new one remembers no prompt
            assert engine.generate("?" * scale.prompt, scale.reply).total_tokens == agents * scale.reply

    seconds = race(scale, {"one": partial(answer, "direct", 1), "all": partial(answer, "council", scale.council)})
    times = f"{seconds['all']:.2f} s, against {seconds['one']:.2f}"
    ratio = seconds["all"] / seconds["one"]
    board.add(f"{name}: a council of {scale.council}, over one answer", ratio, "×", peer=times, at_most=1.5)


def measure_attention(board: Scoreboard, scale: Scale) -> None:
    """One layer. No two sequences share anything."""
    shape, device = replace(shape_of(random_model(scale.timed[-1], "meta")), layers=1), torch.device(scale.device)
    store, group = DeviceStore(1, shape.kv_heads, shape.head, torch, device), shape.heads // shape.kv_heads
    keys, values = torch.randn(2, scale.batch, shape.kv_heads, scale.depth, shape.head, dtype=torch.half, device=device)
    caches = [Cache(store, TurboQuantSettings()) for _ in keys]
    for cache, own_keys, own_values in zip(caches, keys, values, strict=True):
        cache.reserve(scale.depth)
        cache.write(0, own_keys, own_values)
        cache.commit(scale.depth - 1)
        cache.reserve(1)
        cache.write(0, own_keys[:, -1:], own_values[:, -1:])
    attention, book = Attention(shape, device), store.codebook(caches[0].layout)
    queries = torch.randn(scale.batch, shape.kv_heads, group, shape.head, dtype=torch.half, device=device)
    attention.queries[: scale.batch] = queries.flatten(1, 2) * (np.log2(np.e) / shape.head**0.5)
    feeds = [Feed(Sequence(None, cache, [0] * cache.length), [0]) for cache in caches]
    launch, table = plan(feeds, group, attention.programs)
    out = attention.queries.clone()
    ours = partial(attention, torch.tensor(table, device=device), launch, book, 0, out)
    # SDPA can take a group's heads as heads, or as the rows of one. The peer is whichever is faster.
    as_rows = partial(scaled_dot_product_attention, queries, keys, values)
    as_heads = partial(scaled_dot_product_attention, queries.flatten(1, 2)[:, :, None], keys, values, enable_gqa=True)
    ours()
    check("Attention", out[: scale.batch], as_rows().flatten(1, 2), 0.25)  # 4-bit codes of noise are 14% off
    runs = {"ours": ours, "rows": as_rows, "heads": as_heads}
    seconds = race(scale, {name: replayed(scale, run) for name, run in runs.items()})
    mine, peer = (1e6 * each / scale.repeats for each in (seconds["ours"], min(seconds["rows"], seconds["heads"])))
    measure = f"Attention at depth {scale.depth:,}, batch {scale.batch}, 4 bits, over SDPA on float16"
    board.add(measure, peer / mine, "×", peer=f"{mine:.0f} µs, against {peer:.0f}", at_least=2)


def measure_agents(board: Scoreboard, scale: Scale) -> None:
    """The peak of all that PyTorch takes from the GPU, with buffers, workspaces and what its allocator wastes."""
    model, cuda = random_model(scale.small, "cpu", scale.dtype), scale.device == "cuda"
    before = torch.cuda.memory_reserved() if cuda else 0
    decoder = on_kernels(model, scale.device, 16)
    release()
    if cuda:
        torch.cuda.reset_peak_memory_stats()
    root = decoder.start()
    root.append(np.arange(scale.shared) % 256, outputs=0)
    agents = [Completion(root.fork(), [n], max_tokens=scale.own, speculate=False) for n in range(scale.agents)]
    while any(advance(agents)):
        pass
    above = (torch.cuda.max_memory_reserved() if cuda else 0) - before - sum(p.nbytes for p in model.parameters())
    measure = f"{scale.small}: {scale.agents} agents, above the weights"
    board.add(measure, above / 1e9, " GB", peer="the original: 1.3 GB", at_most=0.4)


def release() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tiny", action="store_true", help="check this script in the interpreter, without a GPU")
    parser.add_argument("--weight-bits", type=int, choices=(16, 8), default=16, help="as the setting gpu.weight_bits")
    options = parser.parse_args()
    scale = TINY if options.tiny else Scale(reply=32, rounds=1) if options.quick else Scale()
    if not (options.tiny or torch.cuda.is_available()):
        sys.exit("PyTorch finds no GPU. Without one, there is --tiny, and benchmarks/gpu_compile.py.")
    board = Rehearsal("") if options.tiny else Scoreboard(f"{torch.cuda.get_device_name()}, with random weights")
    measures = {"Agents": measure_agents, "Attention": measure_attention}
    for name in scale.timed[: 1 if options.quick else None]:
        measures[name] = partial(measure_replies, name=name, weight_bits=options.weight_bits)
    measures["The memory's searches"] = partial(gpu_searches.measure, race=race)
    for label, measure in measures.items():
        try:
            measure(board, scale)
        except (torch.OutOfMemoryError, GpuMemoryError):
            board.add(f"{label}: not measured, for want of GPU memory", 1, at_most=0)
        release()
    board.finish()


if __name__ == "__main__":
    main()

"""What the GPU decoder costs that needs no GPU to find: the bytes that it asks for, and the host's time for a step."""

import time
from unittest.mock import patch

import numpy as np
import torch
from gpu_shapes import plain_tokenizer, random_model, shape_of
from harness import Scoreboard, arguments

from cortex.engine import AdaptiveGenerator
from cortex.inference.cache import Cache
from cortex.inference.gpu import compression
from cortex.inference.gpu.decoder import DeviceStore, TritonDecoder
from cortex.inference.gpu.graphs import Graphs
from cortex.inference.gpu.network import Network
from cortex.inference.gpu.weights import Weights
from cortex.settings import Settings, TurboQuantSettings

AGENTS, SHARED, OWN, STEPS = 100, 2000, 64, 128


def agents_bytes() -> tuple[int, int]:
    """Of the decoder's buffers, and of the agents' caches at their largest. The tensors have no storage."""
    model, device = random_model("Qwen2.5-0.5B", "meta"), torch.device("meta")
    shape = shape_of(model)
    network = Network(shape, Weights(dict(model.named_parameters()), shape, device, 16))
    held = [*vars(network).values(), *network._buffers, *vars(network.attention).values()]
    root = Cache(DeviceStore(shape.layers, shape.kv_heads, shape.head, torch, device), TurboQuantSettings())
    root.reserve(SHARED)
    root.commit(SHARED)
    caches, most = [root, *(root.fork() for _ in range(AGENTS))], 0
    for _ in range(OWN):
        for cache in caches[1:]:
            cache.reserve(1)
            cache.commit(1)
        parts = {id(part): part for cache in caches for part in [*cache.pages, *cache.blocks.values()]}
        most = max(most, sum(part.data.nbytes for part in parts.values()))
    return sum(each.nbytes for each in held if torch.is_tensor(each)), most


def step_seconds(mode: str) -> float:
    """From the engine down to the graph, which is skipped. Its results are made up."""
    model = random_model("tiny", "cpu")
    parameters, tokenizer = dict(model.named_parameters()), plain_tokenizer(model.config.vocab_size)
    decoder = TritonDecoder("random", shape_of(model), parameters, tokenizer, model.device)
    tokens, draw = decoder.network.results.numpy()[:, 0], np.random.default_rng(0)
    settings = Settings.model_validate({"adaptive_engine": {"speculate": False, "council_size": 32}})
    with (
        patch.object(Graphs, "run", lambda *_: np.copyto(tokens, draw.integers(256, size=len(tokens)))),
        AdaptiveGenerator(decoder, mode=mode, settings=settings) as engine,
    ):
        seconds = []
        for _ in range(5):
            start = time.process_time()
            engine.generate("?" * 256, STEPS)
            seconds.append(time.process_time() - start)
    return float(np.median(seconds)) / STEPS


def main() -> None:
    arguments(__doc__).parse_args()
    torch.set_num_threads(1)
    board = Scoreboard("The GPU decoder, without a GPU")
    with patch.object(compression.compress, "run", lambda *arguments, **options: None):
        buffers, caches = agents_bytes()
        parts = f"{buffers / 1e6:.0f} MB of buffers, {caches / 1e6:.0f} MB of caches"
        total = (buffers + caches) / 1e9
        board.add(
            f"Computed: {AGENTS} agents on Qwen2.5-0.5B, above the weights", total, " GB", peer=parts, at_most=0.4
        )
        board.add("The host's time for a step of one answer", 1e3 * step_seconds("direct"), " ms")
        board.add("The host's time for a step of a council of 32", 1e3 * step_seconds("council"), " ms")
    board.finish()


if __name__ == "__main__":
    main()

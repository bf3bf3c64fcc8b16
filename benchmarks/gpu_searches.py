"""Whether the Locator's scan and the Connectome's firing would be faster resident in a GPU. Part of gpu.py.

Both run on the CPU in Cortex. The arrays here are random, in the sizes of a memory of 10⁹ tokens.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from harness import Scoreboard

from cortex.inference import nearest_codes
from cortex.memory.map.store.arrays import largest, totals

WORDS, SHORTLIST = 8, 400  # of 32 sign bits in a passage's code; passages that a scan keeps
NEIGHBOURS, ORIGINS, PLANNED = 8, 10, 50
_TILE = 512


@triton.jit
def _hamming(codes, code, distances, count, words: tl.constexpr, tile: tl.constexpr):
    rows, columns = tl.program_id(0) * tile + tl.arange(0, tile), tl.arange(0, words)[None, :]
    bits = tl.load(codes + rows[:, None] * words + columns, (rows < count)[:, None], 0) ^ tl.load(code + columns)
    bits = (bits & 0x55555555) + (bits >> 1 & 0x55555555)
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    tl.store(distances + rows, tl.sum(((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24, 1), rows < count)


def measure(board: Scoreboard, scale: Any, race: Callable[..., dict[str, float]]) -> None:
    for name, pair in ("The Locator's scan", _scans), ("The firing's layer of meaning", _firings):
        on_cpu, on_gpu = pair(scale.passages, scale.device)
        np.testing.assert_allclose(on_gpu(), on_cpu(), rtol=1e-4)
        seconds = race(scale, {"cpu": on_cpu, "gpu": on_gpu})
        times = f"{1e3 * seconds['gpu']:.2f} ms, against {1e3 * seconds['cpu']:.2f}"
        board.add(f"{name} on the GPU, over the CPU", seconds["cpu"] / seconds["gpu"], "×", peer=times)


def _scans(count: int, device: str) -> tuple[Callable[[], Any], Callable[[], Any]]:
    codes = np.random.default_rng(0).integers(-(2**31), 2**31, (count, WORDS), np.int32)
    resident, distances = torch.tensor(codes, device=device), torch.empty(count, dtype=torch.int32, device=device)

    def on_gpu() -> Any:
        _hamming[(triton.cdiv(count, _TILE),)](
            resident, torch.tensor(codes[0], device=device), distances, count, WORDS, _TILE
        )
        return torch.stack(tuple(distances.topk(SHORTLIST, largest=False))).cpu().numpy()[0]

    def on_cpu() -> Any:
        signs = codes.view(np.uint8)
        return np.bitwise_count(signs[nearest_codes(signs, signs[0], SHORTLIST)] ^ signs[0]).sum(axis=1)

    return on_cpu, on_gpu


def _firings(count: int, device: str) -> tuple[Callable[[], Any], Callable[[], Any]]:
    draw = np.random.default_rng(0)
    neighbours, nearness = draw.integers(count, size=(count, NEIGHBOURS)), draw.random((count, NEIGHBOURS), np.float32)
    origins, resident = (
        draw.integers(count, size=ORIGINS),
        [torch.tensor(x, device=device) for x in (neighbours, nearness)],
    )

    def pulses(neighbours: Any, nearness: Any, rows: Any) -> tuple[Any, Any]:
        reached = neighbours[rows]
        return reached.ravel(), (nearness[rows] * (1 - nearness[reached, -1])).ravel()

    def on_cpu() -> Any:
        _, sums = totals(*pulses(neighbours, nearness, origins))
        return sums[largest(sums, PLANNED)]

    def on_gpu() -> Any:
        reached, levels = pulses(*resident, torch.tensor(origins, device=device))
        places = reached.unique(return_inverse=True)[1]
        return torch.zeros_like(levels).index_add_(0, places, levels).topk(PLANNED).values.cpu().numpy()

    return on_cpu, on_gpu

"""Compiles every GPU kernel for real models and named GPUs, and reports its registers, spills and shared memory.

It needs no GPU. The decoder's own launches are made, on tensors without storage, and stop once they have compiled.
"""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton
from gpu_shapes import random_model, shape_of
from harness import Scoreboard, arguments
from triton.backends.compiler import GPUTarget

from cortex.inference.cache import Part
from cortex.inference.gpu.decoder import DeviceStore
from cortex.inference.gpu.network import Network
from cortex.inference.gpu.plan import NARROW, WIDE, Launch
from cortex.inference.gpu.weights import Weights
from cortex.inference.turboquant import layout_for
from cortex.settings import TurboQuantSettings

SHARED_KB = {80: 163, 86: 99, 89: 99, 90: 227}  # the most that one program may have, by compute capability
SCHEMES = {"4 bits": {}, "3 bits": {"bits": 3}, "2 bits with QJL": {"bits": 2, "qjl": True}}


@contextmanager
def compiling_for(capability: int) -> Iterator[set[Any]]:
    """Launches compile and do not run. Gives the kernels that they come to."""
    kernels, run = set(), triton.JITFunction.run
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: capability,  # Triton keeps a cache for each device
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
    )
    with patch.object(triton.JITFunction, "run", lambda *a, **k: kernels.add(run(*a, **k | {"warmup": True}))):
        yield kernels


def launch_everything(name: str, scheme: dict[str, Any], bits: list[int], launches: list[Launch]) -> None:
    model, device = random_model(name, "meta"), torch.device("meta")
    shape = shape_of(model)
    store = DeviceStore(shape.layers, shape.kv_heads, shape.head, torch, device)
    layout = layout_for(TurboQuantSettings(enabled=False, **scheme), shape.head)
    store.compress(layout, [Part(torch.empty(store.block_shape, dtype=torch.float16, device=device), 0)] * 4)
    for weight_bits, launch in product(bits, launches):
        network = Network(shape, Weights(dict(model.named_parameters()), shape, device, weight_bits))
        network.run(launch, store.codebook(layout), depth=2)


def usage(kernel: Any) -> tuple[int, int, float]:
    """Registers a thread, bytes of stack a thread, and kilobytes of shared memory a program."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        report = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    registers, stack = re.findall(r"REG:(\d+) STACK:(\d+)", report)[0]
    return int(registers), int(stack), kernel.metadata.shared / 1024


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--targets", type=int, nargs="+", choices=SHARED_KB, default=list(SHARED_KB))
    options = parser.parse_args()
    launches = [Launch(1, NARROW, True), Launch(32, WIDE, True)][: 1 if options.quick else None]
    cases = [("Llama-3-8B", "4 bits")]
    if not options.quick:
        cases += [("SmolLM2-1.7B", "4 bits"), ("Qwen2.5-0.5B", "4 bits")]
        cases += [("Llama-3-8B", scheme) for scheme in list(SCHEMES)[1:]]
    board = Scoreboard("The most that any variant of a kernel takes: compiled, and not run")
    for capability in options.targets:
        found = defaultdict(list)
        for name, scheme in cases:
            with compiling_for(capability) as kernels:
                launch_everything(name, SCHEMES[scheme], [8] if options.quick else [16, 8], launches)
            for kernel in kernels:
                detail = f", {scheme}, {kernel.metadata.num_warps} warps" if kernel.name == "attend" else ""
                found[kernel.name + detail].append(usage(kernel))
        for label, variants in sorted(found.items()):
            registers, stack, shared = map(max, zip(*variants, strict=True))
            measure = f"sm_{capability} {label}: {registers} registers, {stack} bytes of stack; shared memory"
            board.add(measure, shared, " KB", at_most=SHARED_KB[capability])
    board.finish()


if __name__ == "__main__":
    main()

"""The int8 product's tallest tile against the peak rate of sdot, by llvm-mca's count. Run it on ARM, or under qemu."""

import re
import subprocess
import sys

import numpy as np
from harness import Scoreboard, arguments
from numba import njit

from cortex.inference.kernels import int8
from cortex.inference.kernels.matmul import matmul
from cortex.inference.kernels.target import TARGET

BLOCK, STEP = 128, 16  # the inputs that share a scale, and those that one turn of a tile's loop takes
AS_SDOTS = {"sdot": 1, "smmla": 2}
PEAK = [f"sdot v{register}.4s, v30.16b, v31.4b[0]" for register in range(24)]
REPEATS = 100


def assembly() -> list[str]:
    """The labels and instructions that numba makes of the product."""
    weights = int8.pack(np.zeros((int8.PANEL, BLOCK), np.float32), BLOCK)
    codes, out = np.zeros((1, *int8.quantised_shape(BLOCK, BLOCK)), np.int8), np.zeros((1, int8.PANEL), np.float32)
    compiled = njit(_nrt=False, error_model="numpy")(matmul.py_func)
    compiled(weights, codes, out[0], out)
    lines = compiled.inspect_asm(compiled.signatures[0]).splitlines()
    return [line.strip() for line in lines if re.match(r"\s+[a-z]|\.?L\w+:", line)]


def tallest_tile(lines: list[str]) -> tuple[list[str], list[str]]:
    """Its loop, which has the most multiplications for each load, and the way from that loop's exit to its start."""
    labels = {line.removesuffix(":"): number for number, line in enumerate(lines) if line.endswith(":")}
    loops = [
        (labels[target], end) for end, line in enumerate(lines) if labels.get(target := line.split()[-1], end) < end
    ]
    innermost = [(start, end) for start, end in loops if not any(start < label < end for label in labels.values())]

    def intensity(loop: tuple[int, int]) -> float:
        body = lines[slice(*loop)]
        return count(body, TARGET.neon) / (1 + count(body, "ld") + count(body, "ldp"))

    start, end = max(innermost, key=intensity)
    rest, at = [], end + 1
    while at != start:  # the conditional branches on the way are those that leave the tile
        name, *_, target = lines[at].split() * 2
        rest += [] if name.endswith(":") else [lines[at]]
        at = labels[target] if name == "b" else at + 1
        if name == TARGET.neon:
            sys.exit("The compiler has laid the loops out in a way that this script cannot follow.")
    return lines[start + 1 : end + 1], rest


def count(lines: list[str], instruction: str) -> int:
    return sum(line.startswith(instruction) for line in lines)


def cycles(lines: list[str], program: str, processor: str) -> float:
    command = [program, "-mtriple=aarch64", f"-mcpu={processor}", f"-iterations={REPEATS}"]
    report = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True, check=True).stdout
    return int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / REPEATS


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--llvm-mca", default="llvm-mca-19", metavar="PROGRAM")
    parser.add_argument("--processors", nargs="+", default=["neoverse-v1", "neoverse-v2", "neoverse-n2"])
    options = parser.parse_args()
    if not TARGET.neon:
        sys.exit(f"The kernels are compiled for {TARGET.name} here. `.ci/platforms arm_kernels` runs this under qemu.")
    loop, rest = tallest_tile(assembly())
    board = Scoreboard(f"{TARGET.name}: share of the peak rate of sdot")
    for processor in options.processors:
        peak = len(PEAK) / cycles(PEAK, options.llvm_mca, processor)
        for part, lines in ("inner loop", loop), ("whole block, with its scaling", loop * (BLOCK // STEP) + rest):
            rate = count(lines, TARGET.neon) * AS_SDOTS[TARGET.neon] / cycles(lines, options.llvm_mca, processor)
            target = 70 if processor == "neoverse-v1" else None
            board.add(f"{processor}, {part}", 100 * rate / peak, "%", peer=f"{peak:.1f} a cycle", at_least=target)
    board.finish()


if __name__ == "__main__":
    main()

"""The instruction set that the kernels are generated for, read from numba's target CPU."""

import ctypes
import platform
import sys
from dataclasses import dataclass, replace
from typing import Any, Literal

from llvmlite.binding import get_host_cpu_name
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numba.core.registry import cpu_target

from cortex.machine import sysctl

_AT_HWCAP, _AT_HWCAP2 = 16, 26  # the entries of Linux's auxiliary vector with a bit for each feature


@dataclass(frozen=True)
class Target:
    name: str
    lanes: int  # 32-bit values in a register
    accumulators: int  # registers that a tile may fill with running sums
    tile_rows: int  # the most rows that one tile of the int8 product takes
    vnni: bool = False  # one instruction multiplies and sums bytes, if one side is unsigned
    short_sums: bool = False  # a block is summed in 16 bits, which halves the multiplications
    neon: Literal["sdot", "smmla"] | None = None  # ARM's instruction that multiplies and sums signed bytes
    winograd: bool = False  # twice as many vector pipes add as multiply
    native_halves: bool = True  # an instruction converts float16


_BY_FEATURE = {
    "+avx512vnni": Target("avx512-vnni", lanes=16, accumulators=24, tile_rows=6, vnni=True),
    "+avxvnni": Target("avx-vnni", lanes=8, accumulators=12, tile_rows=6, vnni=True),
    "+avx2": Target("avx2", lanes=8, accumulators=12, tile_rows=4, short_sums=True),
    "+i8mm": Target("neon-i8mm", lanes=4, accumulators=16, tile_rows=4, neon="smmla"),
    "+dotprod": Target("neon-dotprod", lanes=4, accumulators=16, tile_rows=4, neon="sdot"),
}
_PORTABLE = Target("portable", lanes=4, accumulators=8, tile_rows=4, native_halves=False)


def _arm_features() -> list[str]:
    """LLVM leaves these two out of the host's features, so the operating system is asked."""
    present = {}
    if sys.platform == "darwin":
        present = {"+dotprod": sysctl("hw.optional.arm.FEAT_DotProd"), "+i8mm": sysctl("hw.optional.arm.FEAT_I8MM")}
    elif sys.platform == "linux":
        entry = ctypes.CDLL(None).getauxval
        entry.argtypes, entry.restype = [ctypes.c_ulong], ctypes.c_ulong
        present = {"+dotprod": entry(_AT_HWCAP) >> 20 & 1, "+i8mm": entry(_AT_HWCAP2) >> 13 & 1}
    return [feature for feature, is_present in present.items() if is_present]


def _features() -> str:
    settings: Any = config
    if platform.machine().lower() not in ("aarch64", "arm64"):
        return str(get_host_cpu_features() if settings.CPU_FEATURES is None else settings.CPU_FEATURES)
    if settings.CPU_FEATURES is None:
        settings.CPU_FEATURES = ",".join(filter(None, [get_host_cpu_features(), *_arm_features()]))
    # numba reads that setting once. If the caller has already compiled with it, only what it read then is safe.
    return str(cpu_target.target_context.codegen().magic_tuple()[2])


def _choose() -> Target:
    features = _features().split(",")
    target = next((target for feature, target in _BY_FEATURE.items() if feature in features), _PORTABLE)
    settings: Any = config
    return replace(target, winograd=target.lanes == 16 and (settings.CPU_NAME or get_host_cpu_name()) == "znver5")


TARGET = _choose()

"""The instruction set that the kernels are generated for, read from numba's target CPU."""

from dataclasses import dataclass

from numba.core import config
from numba.core.codegen import get_host_cpu_features


@dataclass(frozen=True)
class Target:
    name: str
    lanes: int  # 32-bit values in a register
    accumulators: int  # registers that a tile may fill with running sums
    tile_rows: int  # the most rows that one tile of the int8 product takes
    vnni: bool  # one instruction multiplies and sums bytes, if one side is unsigned
    short_sums: bool = False  # a block is summed in 16 bits, which halves the multiplications


_BY_FEATURE = {
    "+avx512vnni": Target("avx512-vnni", lanes=16, accumulators=24, tile_rows=6, vnni=True),
    "+avxvnni": Target("avx-vnni", lanes=8, accumulators=12, tile_rows=6, vnni=True),
    "+avx2": Target("avx2", lanes=8, accumulators=12, tile_rows=6, vnni=False, short_sums=True),
}
_PORTABLE = Target("portable", lanes=4, accumulators=8, tile_rows=4, vnni=False)


def _choose() -> Target:
    chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
    features = (get_host_cpu_features() if chosen is None else chosen).split(",")
    return next((target for feature, target in _BY_FEATURE.items() if feature in features), _PORTABLE)


TARGET = _choose()

"""The product with int8 or 4-bit weights: tiles generated for each instruction set, and the loops that feed them."""

from collections.abc import Callable
from itertools import product

from numba import types

from cortex.inference.kernels import int4, winograd
from cortex.inference.kernels.compiling import kernel
from cortex.inference.kernels.emit import F32, I8, I16, I32, I64, LINE, Array, Emitter, Value, emitted, vector
from cortex.inference.kernels.int4 import REGISTER, RUN, SCALE_BYTES
from cortex.inference.kernels.int8 import PANEL, TRAILER, Floats, Packed, Quantised, quantise
from cortex.inference.kernels.target import TARGET

LANES, TILE_ROWS = TARGET.lanes, TARGET.tile_rows
_INTS, _FLOATS, _BYTES = vector(I32, LANES), vector(F32, LANES), vector(I8, 4 * LANES)
_SHORTS = vector(I16, 2 * LANES)
_STRETCH = 256  # inputs of a panel taken at once: their 16 KB of weights stay in L1 while the rows pass
_BAND = 192  # rows taken at once: their codes stay in L2 while the panels pass
_FEW_ROWS = 2 * TILE_ROWS  # for more, 4-bit weights are unpacked once into L1, and not by each tile in its registers
_WINOGRAD = TARGET.winograd  # numba reads a global, but not an attribute of one
_UNPACKED_ROWS = 4 if _WINOGRAD else TILE_ROWS  # of a tile on unpacked weights. Winograd's needs more spare registers
_OUTPUT_TERMS = winograd.OUTPUT_TERMS if _WINOGRAD else 0
UNPACKED_BYTES = _STRETCH * PANEL + _STRETCH // 32 * (SCALE_BYTES + _OUTPUT_TERMS)  # enough for the shortest blocks


def _dot(e: Emitter, sums: Value, weights: Value, inputs: Value) -> Value:
    """To each 32-bit lane of `sums`, add the four products of its bytes in `weights` and `inputs`."""
    if TARGET.vnni:
        return winograd.dot(e, sums, weights, inputs)
    if TARGET.short_sums:  # the lane is then two 16-bit sums
        pairs = e.call("llvm.x86.avx2.pmadd.ub.sw", _SHORTS, weights, inputs)
        return e.ir.bitcast(e.ir.add(e.ir.bitcast(sums, _SHORTS), pairs), _INTS)
    # Shifts split the lanes without the shuffles that some instruction sets lack.
    (even_weights, odd_weights), (even_inputs, odd_inputs) = _halves(e, weights, I16), _halves(e, inputs, I16)
    pairs = e.ir.add(e.ir.mul(even_weights, even_inputs), e.ir.mul(odd_weights, odd_inputs))
    return e.ir.add(sums, e.ir.add(*_halves(e, pairs, I32)))


def _widened(e: Emitter, sums: Value) -> Value:
    if not TARGET.short_sums:
        return sums
    return e.call("llvm.x86.avx2.pmadd.wd", _INTS, e.ir.bitcast(sums, _SHORTS), _SHORTS(1))


def _halves(e: Emitter, values: Value, wider: Value) -> tuple[Value, Value]:
    """The even lanes and the odd lanes, each widened to twice the bits."""
    kind = vector(wider, values.type.count // 2)
    both, shift = e.ir.bitcast(values, kind), kind(wider.width // 2)
    return e.ir.ashr(e.ir.shl(both, shift), shift), e.ir.ashr(both, shift)


def _broadcast(e: Emitter, pointer: Value, offset: Value) -> Value:
    return e.splat(e.load(e.step(pointer, offset), I32), LANES)


class _Tile:
    """Generates the sums of a few rows by a few registers of outputs, over one block."""

    def __init__(self, e: Emitter, rows: int, block: Value, bits: int) -> None:
        self.e, self.rows, self.block, self.bits = e, rows, block, bits
        self.registers = min(PANEL // LANES, 1 << (TARGET.accumulators // rows).bit_length() - 1)
        if LANES == 8 and rows == 3:  # 12 sums, 4 of weights and the inputs would not fit in 16 registers
            self.registers = 2
        self.columns = self.registers * LANES

    def skip(self, weights: Value, count: Value, size: int) -> Value:
        """The address `count * size` weights on."""
        return self.e.step(weights, count, size * self.bits // 8)

    def _load(self, weights: Value, register: int) -> Value:
        if self.bits == 4:
            return int4.load_register(self.e, weights, register)
        return self.e.load(self.e.step(weights, register, REGISTER), _BYTES)

    def sums(self, weights: Value, inputs: list[Value], ahead: Value, pace: Value) -> dict[tuple[int, int], Value]:
        e = self.e
        starts = [_broadcast(e, e.step(row, self.block), 4) for row in inputs]
        slots = {cell: e.variable(starts[cell[0]]) for cell in product(range(self.rows), range(self.registers))}
        with e.loop(0, self.block, 4) as first:
            self._prefetch(ahead, pace)
            quad = self.skip(weights, first, PANEL)
            loaded = [self._load(quad, register) for register in range(self.registers)]
            for row, codes in enumerate(inputs):
                four = e.ir.bitcast(_broadcast(e, codes, first), _BYTES)
                for register, part in enumerate(loaded):
                    slot = slots[row, register]
                    e.ir.store(_dot(e, e.ir.load(slot), part, four), slot)
        return {cell: _widened(e, e.ir.load(slot)) for cell, slot in slots.items()}

    def _prefetch(self, ahead: Value, pace: Value) -> None:
        e, address = self.e, self.e.ir.load(ahead)
        for line in range(0, self.columns * self.bits // 2, LINE):
            e.prefetch(e.step(address, line))
        e.ir.store(e.step(address, pace), ahead)

    def scales(self, weights: Value, inputs: list[Value], column: Value) -> tuple[list[Value], list[Value]]:
        """The scales of each row, and of each register of outputs."""
        e = self.e
        first = e.step(self.skip(weights, self.block, PANEL), column, 2)
        shorts = [e.load(e.step(first, register, 2 * LANES), vector(I16, LANES)) for register in range(self.registers)]
        of_outputs = [e.ir.bitcast(e.ir.shl(e.ir.zext(short, _INTS), _INTS(16)), _FLOATS) for short in shorts]
        return [e.splat(e.load(e.step(row, self.block), F32), LANES) for row in inputs], of_outputs


class _WinogradTile(_Tile):
    """For a block that winograd.py has unpacked."""

    def sums(self, weights: Value, inputs: list[Value], ahead: Value, pace: Value) -> dict[tuple[int, int], Value]:
        e, registers = self.e, range(self.registers)
        terms = e.step(self.skip(weights, self.block, PANEL), SCALE_BYTES)
        of_outputs = [e.load(e.step(terms, register, REGISTER), _INTS) for register in registers]
        of_rows = [_broadcast(e, e.step(row, self.block), winograd.ROW_TERM) for row in inputs]
        cells = product(range(self.rows), registers)
        slots = {(row, n): e.variable(e.ir.sub(of_rows[row], of_outputs[n])) for row, n in cells}
        with e.loop(0, self.block, winograd.PERIOD) as first:
            start = self.skip(weights, first, PANEL)
            for runs in (*winograd.PAIRS, *zip(winograd.SINGLES)):
                e.prefetch(e.ir.load(ahead))
                e.ir.store(e.step(e.ir.load(ahead), pace, len(runs)), ahead)
                loaded = [[self._load(self.skip(start, run, 4 * PANEL), n) for run in runs] for n in registers]
                for row, codes in enumerate(inputs):
                    fours = [e.ir.bitcast(_broadcast(e, e.step(codes, first), 4 * run), _BYTES) for run in runs]
                    for register, parts in enumerate(loaded):
                        sides = [*map(e.ir.add, parts, fours[::-1])] if len(runs) == 2 else [*parts, *fours]
                        e.ir.store(_dot(e, e.ir.load(slots[row, register]), *sides), slots[row, register])
        return {cell: e.ir.load(slot) for cell, slot in slots.items()}


class _SdotTile(_Tile):
    """sdot takes its four inputs from any lane of a register, so one load of a row serves four steps."""

    def sums(self, weights: Value, inputs: list[Value], ahead: Value, pace: Value) -> dict[tuple[int, int], Value]:
        e = self.e
        slots = {cell: e.variable(_INTS(0)) for cell in product(range(self.rows), range(self.registers))}
        with e.loop(0, self.block, 16) as first:
            rows = [e.load(e.step(codes, first), _INTS) for codes in inputs]
            for lane in range(4):
                self._prefetch(ahead, pace)
                quad = self.skip(self.skip(weights, first, PANEL), lane, 4 * PANEL)
                fours = [e.ir.bitcast(e.shuffle(row, row, [lane] * 4), _BYTES) for row in rows]
                for register in range(self.registers):
                    part = self._load(quad, register)
                    for row, four in enumerate(fours):
                        _accumulate(e, slots[row, register], part, four)
        return {cell: e.ir.load(slot) for cell, slot in slots.items()}


class _SmmlaTile(_Tile):
    """smmla multiplies 8 inputs of two rows by those of two outputs. An odd row is paired with itself."""

    def __init__(self, e: Emitter, rows: int, block: Value, bits: int) -> None:
        super().__init__(e, rows + rows % 2, block, bits)
        self.rows = rows

    def sums(self, weights: Value, inputs: list[Value], ahead: Value, pace: Value) -> dict[tuple[int, int], Value]:
        e, pairs = self.e, range(0, self.rows, 2)
        slots = {cell: e.variable(_INTS(0)) for cell in product(pairs, range(2 * self.registers))}
        with e.loop(0, self.block, 16) as first:
            rows = [e.load(e.step(codes, first), vector(I64, 2)) for codes in inputs]
            for half in range(2):
                self._prefetch(ahead, pace)
                self._prefetch(ahead, pace)
                eights = self.skip(self.skip(weights, first, PANEL), half, 8 * PANEL)
                paired = {
                    top: e.shuffle(rows[top], rows[min(top + 1, self.rows - 1)], [half, 2 + half]) for top in pairs
                }
                for register in range(2 * self.registers):
                    part = self._load(eights, register)
                    for top, both in paired.items():
                        _accumulate(e, slots[top, register], e.ir.bitcast(both, _BYTES), part)
        sums = {}
        for row, register in product(range(self.rows), range(self.registers)):
            # A register holds the upper row's two sums, then the lower row's.
            left, right = (e.ir.load(slots[row - row % 2, 2 * register + side]) for side in (0, 1))
            sums[row, register] = e.shuffle(left, right, [lane + 2 * (row % 2) for lane in (0, 1, 4, 5)])
        return sums


def _accumulate(e: Emitter, slot: Value, left: Value, right: Value) -> None:
    e.ir.store(e.call(f"llvm.aarch64.neon.{TARGET.neon}.v4i32.v16i8", _INTS, e.ir.load(slot), left, right), slot)


_TILE = {None: _Tile, "sdot": _SdotTile, "smmla": _SmmlaTile}[TARGET.neon]


def _block_multiplier(bits: int, kind: type[_Tile] = _TILE, tallest: int = TILE_ROWS) -> Callable[..., None]:
    @emitted()
    def multiply_block(
        e: Emitter,
        weights: Value,
        inputs: Array,
        bias: Array,
        out: Array,
        panel: Value,
        index: Value,
        top: Value,
        rows: Value,
        next_weights: Value,
        pace: Value,
    ) -> None:
        """Add block `index` of a panel to `rows` rows of `out`, prefetching from `next_weights` on, `pace` a step."""
        packed, left = e.pointer(weights), e.ir.mul(panel, I64(PANEL))
        ahead = e.variable(e.pointer(next_weights))
        # Running totals live in `out`, which leaves every register to the integer sums. They start from the bias.
        fresh = e.ir.icmp_signed("==", index, I64(0))
        before = e.ir.select(fresh, e.at(bias, left), e.at(out, top, left))
        before_stride = e.ir.select(fresh, I64(0), out.strides[0])
        for height in e.cases(rows, range(tallest, 0, -1)):
            tile = kind(e, height, e.ir.sub(inputs.shape[2], I64(TRAILER)), bits)
            codes = [e.step(e.at(inputs, top, index), row, inputs.strides[0]) for row in range(height)]
            with e.loop(0, PANEL, tile.columns) as column:
                tile_pace = e.ir.udiv(pace, I64(PANEL // tile.columns))
                sums = tile.sums(tile.skip(packed, column, RUN), codes, ahead, tile_pace)
                row_scales, output_scales = tile.scales(packed, codes, column)
                for (row, register), dots in sums.items():
                    offset = e.ir.add(column, I64(register * LANES))
                    so_far = e.load(e.step(e.step(before, row, before_stride), offset, 4), _FLOATS)
                    scaled = e.ir.fmul(e.ir.sitofp(dots, _FLOATS), row_scales[row])
                    total = e.call(f"llvm.fmuladd.v{LANES}f32", _FLOATS, scaled, output_scales[register], so_far)
                    e.store(e.step(e.step(e.at(out, top, left), row, out.strides[0]), offset, 4), total)

    return multiply_block


_multiply_int8, _multiply_int4 = _block_multiplier(8), _block_multiplier(4)
_multiply_winograd = _block_multiplier(8, _WinogradTile, _UNPACKED_ROWS) if _WINOGRAD else _multiply_int8


@emitted(types.int64)
def _address(e: Emitter, array: Array, index: Value) -> Value:
    return e.ir.ptrtoint(e.at(array, index), I64)


@emitted()
def _unpack(e: Emitter, source: Value, block: Value, target: Value) -> None:
    """Write a block of 4-bit weights as int8."""
    source, target, size = e.pointer(source), e.pointer(target), e.ir.mul(block, I64(PANEL // 2))
    if _WINOGRAD:
        winograd.unpack(e, source, block, target)
    else:
        with e.loop(0, size, 2 * REGISTER) as offset:
            for register in range(4):
                weights = int4.load_register(e, e.step(source, offset), register)
                e.store(e.step(e.step(target, offset, 2), register, REGISTER), weights)
    e.store(e.step(target, size, 2), e.load(e.step(source, size), vector(I8, SCALE_BYTES)))


@kernel
def quantise_for(weights: Packed, values: Floats, out: Quantised) -> None:
    """`quantise`, for weights that may have 4 bits."""
    is_narrowed = _WINOGRAD and weights.shape[2] < PANEL * (out.shape[2] - TRAILER)
    quantise(values, out, winograd.LARGEST_INPUT if is_narrowed else 127)
    if is_narrowed:
        winograd.write_row_terms(out)


@kernel
def matmul(weights: Packed, inputs: Quantised, bias: Floats, out: Floats, unpacked: Packed | None = None) -> None:
    """Write inputs @ weights.T + bias to the top left corner of `out`. No row's result depends on another row.

    It runs on the calling thread. Threads share a product by taking slices of the rows or of the panels.
    4-bit weights need inputs from `quantise_for`, and `unpacked` as scratch of UNPACKED_BYTES.
    """
    panels, blocks, block_bytes = weights.shape
    block = inputs.shape[2] - TRAILER
    stretch, int8_bytes = _STRETCH // block, PANEL * block + SCALE_BYTES
    is_int4 = block_bytes < int8_bytes
    for band in range(0, len(inputs), _BAND):
        rows = min(_BAND, len(inputs) - band)
        unpacks = is_int4 and rows > _FEW_ROWS
        tallest = _UNPACKED_ROWS if unpacks else TILE_ROWS
        tiles = (rows + tallest - 1) // tallest
        # Each tile prefetches its share of a later stretch, so that memory is kept evenly busy.
        share, pace = block_bytes // tiles, (2 if is_int4 else 4) * PANEL // tiles
        for panel in range(panels):
            for first in range(0, blocks, stretch):
                count, stored = min(stretch, blocks - first), _address(weights, panel) + first * block_bytes
                source, stride = stored, block_bytes
                if unpacked is not None and unpacks:
                    source, stride = _address(unpacked, 0), int8_bytes + _OUTPUT_TERMS
                    for n in range(count):
                        _unpack(stored + n * block_bytes, block, source + n * stride)
                for tile in range(tiles):
                    top, height = band + tile * tallest, min(tallest, rows - tile * tallest)
                    for n in range(count):
                        at, ahead = source + n * stride, stored + stretch * int8_bytes + n * block_bytes + tile * share
                        if unpacked is not None and is_int4 and not unpacks:
                            _multiply_int4(at, inputs, bias, out, panel, first + n, top, height, ahead, pace)
                        elif unpacked is not None and unpacks and _WINOGRAD:
                            _multiply_winograd(at, inputs, bias, out, panel, first + n, top, height, ahead, pace)
                        else:
                            _multiply_int8(at, inputs, bias, out, panel, first + n, top, height, ahead, pace)

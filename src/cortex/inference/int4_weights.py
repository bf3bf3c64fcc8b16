"""Makes a language model's 4-bit pack from its int8 one. The matrices that 4 bits harm most stay as they are."""

import hashlib

import numpy as np

from cortex import progress
from cortex.inference.calibration import Calibration
from cortex.inference.gptq import round_to_int4
from cortex.inference.kernels.int8 import Packed
from cortex.inference.llama import MATRICES
from cortex.inference.native import NativeDecoder
from cortex.inference.packs import Parts

_INT8_SHARE = 0.08  # of the layers' weights

Place = tuple[str, int]  # a kind of matrix, and a layer


def int4_parts(decoder: NativeDecoder) -> Parts:
    arrays, layers = decoder.arrays, range(decoder.store.layers)
    rounded, errors = _round_layers(decoder)
    kept = _most_harmed(errors, {(kind, layer): arrays[kind][layer].nbytes for kind, layer in errors})
    # Caches of keys and values go by the fingerprint, and those of the int8 model must not serve this one.
    fingerprint = hashlib.sha256(f"{decoder.fingerprint} {sorted(kept)}".encode())
    for kind in MATRICES:
        yield f"{kind}_bits", np.array([8 if (kind, layer) in kept else 4 for layer in layers], np.int64)
        yield kind, arrays[kind][:0]  # the shape is needed, even if no layer is kept
        yield from ((kind, arrays[kind][layer : layer + 1]) for layer in layers if (kind, layer) in kept)
        for layer in layers:
            if (kind, layer) not in kept:
                fingerprint.update(rounded[kind, layer][0].tobytes())
                yield f"{kind}_int4", rounded[kind, layer][None]
    yield "fingerprint", np.frombuffer(fingerprint.hexdigest()[:16].encode(), np.uint8)
    yield from ((name, array) for name, array in arrays.items() if name not in (*MATRICES, "fingerprint"))


def _most_harmed(errors: dict[Place, float], sizes: dict[Place, int]) -> set[Place]:
    """Those with the most error for their size, as many as the share allows."""
    kept, room = set(), _INT8_SHARE * sum(sizes.values())
    for place in sorted(errors, key=lambda place: -errors[place] / sizes[place]):
        if sizes[place] <= room:
            kept.add(place)
            room -= sizes[place]
    return kept


def _round_layers(decoder: NativeDecoder) -> tuple[dict[Place, Packed], dict[Place, float]]:
    calibration, rounded, errors = Calibration(decoder), {}, {}
    with progress.task(f"Rounding {decoder.name} to 4 bits (first run only)", decoder.store.layers) as advance:
        for layer in range(decoder.store.layers):
            inputs = calibration.activations()
            matrices = {kind: round_to_int4(decoder.arrays[kind][layer], inputs[kind]) for kind in MATRICES}
            for kind, error in calibration.errors(matrices).items():
                rounded[kind, layer], errors[kind, layer] = matrices[kind], error
            advance(1)
    return rounded, errors

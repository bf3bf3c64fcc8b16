"""Loads a language model from its pack, which is built if need be: as int8, and from that with 4 bits."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cortex.inference import packs
from cortex.inference.capacity import check_fits_in_memory
from cortex.inference.chat import ChatTokenizer
from cortex.inference.hub import ModelFiles, read_json
from cortex.inference.kernels.target import TARGET
from cortex.inference.llama_config import Architecture
from cortex.inference.llama_weights import Packer
from cortex.inference.native import NativeDecoder
from cortex.inference.packs import Arrays, Origin, Parts
from cortex.inference.weights import Checkpoint

# Packing again may mean downloading again, so only a change in these files calls for it.
_INT8_CODE = "kernels/int8.py", "llama_config.py", "llama_tensors.py", "llama_weights.py"
_INT4_CODE = "kernels/int4.py", "calibration.py", "calibration.txt", "gptq.py", "int4_weights.py"
# Code that was edited but packs the same bytes keeps its earlier version, so that users' packs still open.
_EARLIER_VERSIONS = {
    "19224125b7e602a6": "2ecf87bd2149e94af57e55aae09539097e275cebc3424d7320ded99664e13f21",
    "d71e1eda0782124e": "b6e7448c5c54e67fb18303fe7b08597cf34321aabac8ea5768854933f6d1eed9",  # with GGUF's converters
}


def load_packed(
    origin: Origin,
    build: Callable[[Path], Parts],
    decoder_of: Callable[[Arrays], NativeDecoder],
    bits: int,
    converters: Sequence[str] = (),
) -> NativeDecoder:
    """`build` makes the int8 pack. `converters` are any more files of this package that it depends on."""
    version = _digest(*_INT8_CODE, *converters)
    version = _EARLIER_VERSIONS.get(version[:16], version)
    if bits == 8:
        return decoder_of(packs.open_or_build(origin, build, TARGET.name, version))

    def build_int4(downloads: Path) -> Parts:
        from cortex.inference.int4_weights import int4_parts

        int8 = packs.open_or_build_in(downloads, origin, build, TARGET.name, version)
        return int4_parts(decoder_of(int8))

    kind = packs.INT4_PREFIX + TARGET.name
    return decoder_of(packs.open_or_build(origin, build_int4, kind, version + _digest(*_INT4_CODE)))


def load_safetensors(files: ModelFiles, shape: Architecture, tokenizer: ChatTokenizer, bits: int) -> NativeDecoder:
    def build(downloads: Path) -> Parts:
        check_fits_in_memory(files.name, shape.parameters, bits)
        weights = (files if files.has_weights() else files.downloading_to(downloads)).weights()
        return Packer(Checkpoint(*weights), shape).parts(files.name)

    [config] = files.fetch(["config.json"])
    # A download's folder is named after a commit, whose weights never change, so the pack is good without them.
    origin = Origin.of([config, *files.weights()]) if files.is_local else Origin(str(files.folder), read_json(config))
    return load_packed(origin, build, partial(NativeDecoder, files.name, shape, tokenizer=tokenizer), bits)


def _digest(*names: str) -> str:
    return hashlib.sha256(b"".join((Path(__file__).parent / name).read_bytes() for name in names)).hexdigest()

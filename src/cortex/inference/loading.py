"""Chooses the decoder for a model, and keeps one of each, however many users it has."""

import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cortex import progress
from cortex.errors import ModelError, how_to_install
from cortex.inference.capacity import check_fits_in_memory
from cortex.inference.devices import GpuMemoryError, choose_device, has_torch_extra, interprets_kernels
from cortex.inference.gguf.names import is_gguf
from cortex.inference.hub import ModelFiles, read_json
from cortex.inference.llama_config import FAMILY, Architecture, UnsupportedModelError
from cortex.settings import CpuSettings, GpuSettings, load_settings

if TYPE_CHECKING:
    from cortex.inference.decoder import Decoder

_loaded: dict[tuple[str, str | None, GpuSettings, CpuSettings], "Decoder"] = {}
_wrapped: weakref.WeakKeyDictionary[Any, tuple[object, "Decoder"]] = weakref.WeakKeyDictionary()
_loading = threading.Lock()


def load_decoder(
    model: str | Path, revision: str | None = None, gpu: GpuSettings | None = None, cpu: CpuSettings | None = None
) -> "Decoder":
    """A Hugging Face id, a folder, a GGUF file or ollama:NAME, on the device that `gpu` or the settings choose."""
    folder, gpu, cpu = Path(model).expanduser(), gpu or load_settings().gpu, cpu or load_settings().cpu
    if is_gguf(str(model)):
        return _load_gguf(str(model), revision, gpu, cpu)
    device = choose_device(gpu.device)
    where = gpu.model_copy(update={"device": device})
    key = str(folder.resolve() if model and folder.is_dir() else model), revision, where, cpu
    fallback = *key[:2], gpu, cpu  # what `auto` put on the CPU for want of room must not answer for a named GPU
    with _loading:
        if found := _loaded.get(key) or _loaded.get(fallback):
            return found
        files = ModelFiles(str(model), revision)
        if device != "cpu" or interprets_kernels(gpu):
            from cortex.inference.pretrained import load_with_transformers

            try:
                return _loaded.setdefault(key, load_with_transformers(files, gpu, device))
            except GpuMemoryError as error:
                if gpu.device != "auto":
                    raise
                progress.note(f"{error} Using the processor.")
                key = fallback
        return _loaded.setdefault(key, _load_on_cpu(files, cpu))


def _load_gguf(model: str, revision: str | None, gpu: GpuSettings, cpu: CpuSettings) -> "Decoder":
    if gpu.device not in ("auto", "cpu"):
        raise ModelError(f"GGUF models run only on the processor. Choose the device cpu or auto for {model}.")
    from cortex.inference.gguf.loading import load_gguf

    path = Path(model).expanduser()
    key = str(path.resolve()) if path.is_file() else model, revision, GpuSettings(device="cpu"), cpu
    with _loading:
        return _loaded.get(key) or _loaded.setdefault(key, load_gguf(model, revision, cpu.weight_bits))


def _load_on_cpu(files: ModelFiles, cpu: CpuSettings) -> "Decoder":
    """On Cortex's kernels if they can run it, else on transformers."""
    # The config comes first, so that an unsuitable model is refused before its weights are downloaded.
    config = read_json(*files.fetch(["config.json"]))
    try:
        shape = Architecture.read(files.name, config)
    except UnsupportedModelError as reason:
        problem = f"Cortex's own kernels cannot run {files.name}: {reason}."
        if not has_torch_extra():
            raise ModelError(
                f"{problem} Choose a model of one of these kinds: {', '.join(FAMILY.values())}. "
                f"Or run it on transformers. {how_to_install('torch')}"
            ) from None
        if not files.has_weights():
            check_fits_in_memory(files.name, files.weights_size())
        progress.note(f"{problem} Using transformers, which is slower.")
        from cortex.inference.pretrained import load_with_transformers

        return load_with_transformers(files, GpuSettings(), "cpu")
    from cortex.inference.chat import ChatTokenizer
    from cortex.inference.llama_packs import load_safetensors

    return load_safetensors(files, shape, ChatTokenizer.read(files, config), cpu.weight_bits)


def decoder_for(
    model: Any, tokenizer: Any, gpu: GpuSettings | None = None, cpu: CpuSettings | None = None
) -> "Decoder":
    """A transformers model, which is left as it is and runs where it is, on Cortex's kernels if they can run it."""
    if not hasattr(model, "named_parameters") or not hasattr(tokenizer, "backend_tokenizer"):
        raise ModelError(
            "Pass a transformers causal language model and its tokenizer, which must be backed by `tokenizers`. "
            "To load a model by name, use from_pretrained."
        )
    from cortex.inference import pretrained

    gpu, cpu = gpu or load_settings().gpu, cpu or load_settings().cpu
    with _loading:
        state = pretrained.state_of(model, tokenizer), gpu, cpu
        if model not in _wrapped or _wrapped[model][0] != state:
            _wrapped[model] = state, pretrained.wrap(model, tokenizer, gpu, cpu_bits=cpu.weight_bits)
        return _wrapped[model][1]

"""From transformers' objects to a decoder. Importing this imports PyTorch."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import transformers

from cortex import progress
from cortex.errors import ModelError
from cortex.inference.chat import ChatTokenizer
from cortex.inference.decoder import Decoder, Floats
from cortex.inference.devices import GpuMemoryError, interprets_kernels
from cortex.inference.hub import ModelFiles
from cortex.inference.int4_weights import int4_parts
from cortex.inference.llama_config import Architecture, UnsupportedModelError
from cortex.inference.llama_weights import Packer
from cortex.inference.native import NativeDecoder
from cortex.inference.tensors import free_memory, out_of_memory
from cortex.inference.torch_decoder import TorchDecoder
from cortex.inference.weights import joined
from cortex.settings import GpuSettings

_PLAIN_TYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
_HEADROOM = 2**29  # bytes of the GPU that a model must leave for its buffers and a first cache

_in_transformers = threading.RLock()


class _Parameters:
    """A model's parameters, read as a checkpoint's are."""

    def __init__(self, model: Any) -> None:
        self._parameters = dict(model.named_parameters())
        self.shapes = {name: tuple(values.shape) for name, values in self._parameters.items()}

    def read(self, name: str, *shape: int) -> Floats:
        if self.shapes.get(name) != shape:
            raise UnsupportedModelError(f"it has no {name} of shape {shape}")
        return np.asarray(self._parameters[name].detach().float().numpy())


def state_of(model: Any, tokenizer: Any) -> object:
    """Changes when the model is trained, moved or converted, or comes with another tokenizer."""
    sums = [(p.device, p.dtype, p.detach().sum(-1).float().sum().item()) for p in model.parameters() if not p.is_meta]
    return sums, model.config.to_json_string(), id(tokenizer), len(tokenizer), tokenizer.chat_template


def wrap(model: Any, tokenizer: Any, gpu: GpuSettings, device: str | None = None, cpu_bits: int = 8) -> Decoder:
    """The model runs where it is. Given a `device`, it is ours to move there."""
    name = model.config.name_or_path or type(model).__name__
    options = tokenizer.special_tokens_map | {"chat_template": tokenizer.chat_template}
    configs = getattr(model, "generation_config", None), model.config
    stops = [getattr(config, "eos_token_id", None) for config in configs]
    chat = ChatTokenizer(json.loads(tokenizer.backend_tokenizer.to_str()), options, stops)
    target = torch.device(device or model.device)
    if target.type == "cpu" and not interprets_kernels(gpu):
        with suppress(UnsupportedModelError):
            native = _shape_of(name, model)
            int8 = NativeDecoder(name, native, joined(Packer(_Parameters(model), native).parts(name)), chat)
            return int8 if cpu_bits == 8 else NativeDecoder(name, native, joined(int4_parts(int8)), chat)
        return TorchDecoder(name, model, chat)
    try:
        shape = _shape_for_kernels(name, model, target) if gpu.kernels else None
    except UnsupportedModelError as reason:
        progress.note(f"Cortex's GPU kernels cannot run {name}: {reason}. Using plain PyTorch, which is slower.")
        shape = None
    weights, free = sum(values.nbytes for values in model.parameters()), free_memory(target)
    needed = _rounded_bytes(model) if shape and gpu.weight_bits == 8 else weights

    def advice() -> str:
        return _too_large(name, model, target, needed, free)

    if device and needed + _HEADROOM > free:  # to know before gigabytes are copied
        raise GpuMemoryError(advice())
    with out_of_memory(advice):
        if shape is None:
            return TorchDecoder(name, model.to(target) if device else model, chat)
        from cortex.inference.gpu.decoder import TritonDecoder

        return TritonDecoder(name, shape, dict(model.named_parameters()), chat, target, gpu.weight_bits)


def _shape_of(name: str, model: Any) -> Architecture:
    if not _is_plain(model):
        raise UnsupportedModelError("it is quantised or spread over devices, or has adapters or hooks")
    return Architecture.read(name, model.config.to_dict() | {"architectures": [type(model).__name__]})


def _shape_for_kernels(name: str, model: Any, device: torch.device) -> Architecture:
    shape = _shape_of(name, model)
    if not find_spec("triton"):
        raise UnsupportedModelError("they need Triton, which runs only on Linux")
    from cortex.inference.gpu.decoder import check_supported

    check_supported(shape, device)
    return shape


def _rounded_bytes(model: Any) -> int:
    """With 8-bit matrices. The embeddings stay as halves, beside a rounded copy if they also give the logits."""
    words = model.get_input_embeddings().weight
    tied = words is model.get_output_embeddings().weight
    return int(sum(values.numel() for values in model.parameters()) + words.numel() * (1 + tied))


def _too_large(name: str, model: Any, device: torch.device, needed: int, free: float) -> str:
    problem = f"{name} needs about {(needed + _HEADROOM) / 1e9:.1f} GB on the GPU, and {free / 1e9:.1f} GB are free."
    with suppress(UnsupportedModelError):
        _shape_for_kernels(name, model, device)
        if (rounded := _rounded_bytes(model)) < needed and rounded + _HEADROOM <= free:
            size = f"{(rounded + _HEADROOM) / 1e9:.1f} GB"
            return f"{problem} It would fit, in {size}, with gpu.kernels=true and gpu.weight_bits=8."
    return f"{problem} With gpu.device=cpu it needs none."


def _is_plain(model: Any) -> bool:
    """Whether the model is on one device, and does what its config and its parameters say and nothing else."""
    kept = all(p.device == model.device and not p.is_meta and p.dtype in _PLAIN_TYPES for p in model.parameters())
    return kept and all(
        type(module).__module__.startswith(("transformers.", "torch.nn."))
        and not any(_foreign(hook) for hook in [*module._forward_hooks.values(), *module._forward_pre_hooks.values()])
        for module in model.modules()
    )


@contextmanager
def loading(name: str, kind: str) -> Iterator[None]:
    """Without transformers' progress bars and reports. One at a time: a load changes PyTorch's default dtype."""
    logging: Any = transformers.logging
    with _in_transformers:
        level = logging.get_verbosity()
        logging.set_verbosity_error()
        hook = logging.set_tqdm_hook(lambda factory, args, options: factory(*args, **options | {"disable": True}))
        try:
            yield
        except Exception as error:  # transformers raises many kinds
            raise ModelError(f"transformers cannot load {name} as {kind}: {str(error)[:300]}") from error
        finally:
            logging.set_verbosity(level)
            logging.set_tqdm_hook(hook)


def _foreign(hook: Any) -> bool:
    return not getattr(hook, "__module__", "").startswith("transformers.")


def load_with_transformers(files: ModelFiles, gpu: GpuSettings, device: str) -> Decoder:
    """The files come through `files`, so downloads are announced alike, and no code or pickle in them is run."""
    files.fetch(["config.json"])
    files.fetch(["tokenizer.json"])
    for name in ("tokenizer_config.json", "chat_template.jinja", "generation_config.json"):
        files.optional(name)
    files.weights()
    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    with loading(files.name, "a language model"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(files.folder, **options)
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
            files.folder, use_safetensors=True, output_loading_info=True, **options
        )
    model, report = loaded
    if report["missing_keys"]:
        raise ModelError(f"{files.name} is not a whole language model: it lacks {min(report['missing_keys'])}.")
    model.config.name_or_path = files.name
    return wrap(model, tokenizer, gpu, device)

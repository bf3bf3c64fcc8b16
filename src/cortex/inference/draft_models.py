"""Chooses the small model that drafts for a large one."""

from contextlib import suppress

from cortex import progress
from cortex.errors import ModelError
from cortex.folders import make_private, user_folder
from cortex.inference.decoder import Decoder
from cortex.inference.gguf.names import is_gguf
from cortex.inference.hub import ModelFiles
from cortex.inference.inventory import stored_models
from cortex.inference.loading import load_decoder
from cortex.inference.native import NativeDecoder
from cortex.settings import AdaptiveEngineSettings, CpuSettings, GpuSettings

DRAFT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # Apache-2.0
_LEAST_BYTES = 800e6  # of weights. A smaller model takes too little longer over a token than the draft model does


def draft_model_for(decoder: Decoder, settings: AdaptiveEngineSettings) -> Decoder | None:
    """The one that the settings choose, if any."""
    if not settings.speculate or settings.draft_model == "none" or not isinstance(decoder, NativeDecoder):
        return None
    if settings.draft_model != "auto":
        return _load(settings.draft_model)
    if decoder.nbytes < _LEAST_BYTES:
        return None
    is_here = any(
        model.name == DRAFT_MODEL and (model.packed_bytes or model.original_bytes) for model in stored_models()
    )
    if not is_here and not (_is_from_hub(decoder.name) and _is_first_try()):
        return None
    try:
        return _load(DRAFT_MODEL)
    except ModelError:
        progress.note(f"Replies will come more slowly until you run `cortex models fetch {DRAFT_MODEL}`.")
        return None


def _load(name: str) -> Decoder:
    return load_decoder(name, gpu=GpuSettings(device="cpu"), cpu=CpuSettings(weight_bits=8))


def _is_from_hub(name: str) -> bool:
    """Whoever runs a model of their own does not expect a download."""
    with suppress(ModelError):
        return not is_gguf(name) and not (files := ModelFiles(name)).is_local and files.has(["config.json"])
    return False


def _is_first_try() -> bool:
    """A machine that is offline waits for the download only once, and a draft model that was removed stays away."""
    with suppress(OSError):
        (make_private(user_folder("cache")) / "draft-model-tried").touch(exist_ok=False)
        return True
    return False

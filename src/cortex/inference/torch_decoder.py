"""The decoder that runs any causal language model of transformers, on the device that it is on.

It keeps the same blocks and pages as the native one, and expands a layer's just while that layer runs.
"""

import copy
import inspect
import sys
import threading
from typing import Any

import numpy as np
import torch
from transformers import cache_utils

from cortex.errors import ModelError
from cortex.inference.cache import Cache
from cortex.inference.chat import ChatTokenizer
from cortex.inference.decoder import Decoder, Feed, Floats, Sequence, Step
from cortex.inference.kernels.vectors import WIDTH
from cortex.inference.tensors import TensorStore, fingerprint_of
from cortex.inference.turboquant import Tensor
from cortex.settings import TurboQuantSettings

_Layer: Any = cache_utils.DynamicLayer
_KEYS_AND_VALUES = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
_LARGEST = torch.finfo(torch.float16).max
_MOST_WEIGHTS = 2**25  # of attention, that a pass may keep for tokens that give no output


class _CacheLayer(_Layer):  # type: ignore[misc]
    """One layer of our cache, as transformers sees it during a pass."""

    def __init__(self, cache: Cache, number: int) -> None:
        super().__init__()
        self._cache, self._number = cache, number

    def get_seq_length(self) -> int:
        return self._cache.length

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        new = keys, values
        past = self._cache.read(self._number) if self._cache.length else None
        self._cache.write(self._number, *(part[0].clamp(-_LARGEST, _LARGEST) for part in new))
        if past is None:
            return new
        return tuple(
            torch.cat([old[None, : part.shape[1], :, : part.shape[3]].to(part), part], dim=2)
            for old, part in zip(past, new, strict=True)
        )


class TorchDecoder(Decoder):
    def __init__(self, name: str, model: Any, tokenizer: ChatTokenizer) -> None:
        # A copy of everything but the tensors. It can be put in eval mode and made to show its attention.
        shared = {id(tensor): tensor for tensor in [*model.parameters(), *model.buffers()]}
        self._model = copy.deepcopy(model, shared).eval()
        self._model.set_attn_implementation("eager")
        inner = self._model.get_base_model() if hasattr(model, "get_base_model") else self._model
        self._accepts = set(inspect.signature(inner.forward).parameters)
        self._turn = threading.Lock()
        config = model.config.get_text_config()
        self.name, self.tokenizer = name, tokenizer
        self.context = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self.fingerprint = fingerprint_of(dict(model.named_parameters()))

        probe = self._forward([0], use_cache=True)
        if getattr(probe, "logits", None) is None or config.is_encoder_decoder:
            raise ModelError(f"{name} is a {type(model).__name__}, and not a causal language model.")
        self.words = probe.logits.shape[-1]
        layers: list[Any] = next((held.layers for held in probe.values() if isinstance(held, cache_utils.Cache)), [])
        # A model with any other state, such as Mamba's, reads its whole sequence at every step.
        self._cached = bool(layers) and all(type(x) in _KEYS_AND_VALUES and x.is_initialized for x in layers)
        shapes = [part.shape for layer in layers for part in (layer.keys, layer.values)] if self._cached else [(1,) * 4]
        heads, size = (max(shape[axis] for shape in shapes) for axis in (1, 3))
        self.store = TensorStore(len(layers) if self._cached else 1, heads, size + -size % WIDTH, torch, model.device)
        self._all_heads = self.store.layers * (getattr(config, "num_attention_heads", None) or heads)

    def start(self, compression: TurboQuantSettings | None = None) -> Sequence:
        return super().start(compression if self._cached else TurboQuantSettings(enabled=False))

    def _forward(self, tokens: list[int], **options: Any) -> Any:
        with self._turn, torch.no_grad():
            return self._model(input_ids=torch.tensor([tokens], device=self._model.device), **options)

    def _run(self, feeds: list[Feed]) -> list[Step]:
        return [self._run_one(feed) for feed in feeds]

    def _attention(self, feed: Feed, layer: int) -> Floats:
        layers = getattr(self._pass(feed._replace(outputs=1)), "attentions", None) or ()
        if not self._cached or len(layers) <= layer or layers[layer] is None:
            return super()._attention(feed, layer)
        weights = layers[layer][0, ..., : len(feed.sequence)].float()
        return np.asarray((weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)).mean((0, 1)).cpu().numpy())

    def _pass(self, feed: Feed) -> Any:
        sequence, tokens, outputs, _ = feed
        options: dict[str, Any] = {"use_cache": self._cached}
        if self._cached:
            layers: list[Any] = [_CacheLayer(sequence.cache, number) for number in range(self.store.layers)]
            options["cache" if "cache" in self._accepts else "past_key_values"] = cache_utils.Cache(layers=layers)
        else:
            tokens = sequence.tokens + tokens
        if "position_ids" in self._accepts:
            end = sequence.position + len(feed.tokens)
            options["position_ids"] = torch.arange(end - len(tokens), end, device=self._model.device)[None]
        if "logits_to_keep" in self._accepts:
            options["logits_to_keep"] = max(outputs, 1)
        return self._forward(tokens, output_attentions=outputs > 0, output_hidden_states=True, **options)

    def _read_ahead(self, feed: Feed) -> Feed:
        """Read the tokens that give no output in a pass of their own, and give the rest.

        A pass that shows its attention keeps every token's in every layer, which can take more than the cache itself.
        """
        sequence, count = feed.sequence, len(feed.tokens) - feed.outputs
        if not (self._cached and feed.outputs and count * len(sequence) * self._all_heads > _MOST_WEIGHTS):
            return feed
        self._pass(Feed(sequence, feed.tokens[:count], 0))
        ahead = copy.copy(sequence)  # on the same blocks, which a fork would not write to
        ahead.cache, ahead.tokens = copy.copy(sequence.cache), sequence.tokens + feed.tokens[:count]
        ahead.cache.length += count
        return Feed(ahead, feed.tokens[count:], feed.outputs)

    def _run_one(self, feed: Feed) -> Step:
        result, outputs = self._pass(self._read_ahead(feed)), feed.outputs

        def last(rows: Tensor) -> Tensor:
            return rows[0, ..., rows.shape[-2] - outputs :, :].float()

        logits, weights = last(result.logits), getattr(result, "attentions", None) or ()
        entropies = [torch.special.entr(last(layer)).sum(-1).mean(0) for layer in weights if layer is not None]
        attention = torch.stack([x.to(logits.device) for x in entropies], 1) if entropies else torch.zeros(outputs, 0)
        parts = logits, torch.special.entr(logits.softmax(-1)).sum(-1), attention, last(result.hidden_states[-1])
        return Step(*(part.cpu().numpy() for part in parts))

"""Reads a BERT, RoBERTa or DeBERTa-v3 checkpoint into the arrays that the compiled network takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.errors import ModelError
from cortex.inference import deberta
from cortex.inference.hub import ModelFiles, read_json
from cortex.inference.kernels.attention import STRIP
from cortex.inference.kernels.int8 import BLOCKS, PANEL, Floats, pack, pack_table
from cortex.inference.packs import Arrays
from cortex.inference.tokens import TOKENIZER_FILES, plain_tokenizer
from cortex.inference.weights import Checkpoint, cached_pack


class Job(NamedTuple):
    """What a model is wanted for."""

    task: str  # "ForSequenceClassification", "ForQuestionAnswering", or "Model" for the network alone
    networks: tuple[str, ...]  # as their class names begin
    labels: tuple[str, ...] = ()  # in the order that their logits are wanted. None named means one score


@dataclass(frozen=True)
class Architecture:
    family: str  # "bert", "roberta" or "deberta"
    task: str
    outputs: tuple[int, ...]  # the rows of the classifier that the job wants
    layers: int
    heads: int
    size: int
    inner: int
    words: int
    segments: int
    positions: int
    first_position: int
    buckets: int
    epsilon: float

    @classmethod
    def read(cls, name: str, config: dict[str, Any], job: Job) -> "Architecture":
        """Raises ModelError, naming the reason, for a model that the network would get wrong."""
        found = (config.get("architectures") or [config.get("model_type", "model of no stated kind")])[0]
        if found not in (suitable := [network + job.task for network in job.networks]):
            raise ModelError(f"{name} is a {found}. This job needs a {' or a '.join(suitable)}.")
        family = found.removesuffix(job.task).lower().removesuffix("v2")
        try:
            places = {str(label).lower(): int(row) for row, label in config.get("id2label", {}).items()}
            shape = cls(
                family,
                job.task,
                outputs=tuple(places.get(label, -1) for label in job.labels) or (0,),
                layers=int(config["num_hidden_layers"]),
                heads=int(config["num_attention_heads"]),
                size=int(config["hidden_size"]),
                inner=int(config["intermediate_size"]),
                words=int(config["vocab_size"]),
                segments=int(config["type_vocab_size"]),
                positions=int(config["max_position_embeddings"]),
                first_position=config.get("pad_token_id", 1) + 1 if family == "roberta" else 0,
                buckets=int(config.get("position_buckets", 0)),
                epsilon=float(config.get("layer_norm_eps", 1e-12)),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"The config.json of {name} has a missing or malformed field: {error}.") from error
        labels = len(config.get("id2label", ())) or config.get("num_labels", 2)
        labelled = job.task != "ForSequenceClassification" or sorted(shape.outputs) == list(range(labels))
        needs = {
            f"the labels {', '.join(job.labels)}" if job.labels else "one output label": labelled,
            **(deberta.needs(config) if family == "deberta" else {}),
            "the gelu activation": config.get("hidden_act", "gelu") == "gelu",
            "absolute positions": config.get("position_embedding_type", "absolute") == "absolute",
            "attention in both directions": not config.get("is_decoder"),
            "at least one layer": shape.layers > 0,
            f"layer widths that are multiples of {PANEL}": shape.size % PANEL == shape.inner % PANEL == 0,
            f"a head size that is a multiple of {STRIP}": shape.heads > 0 and shape.size % (shape.heads * STRIP) == 0,
        }
        if unmet := [need for need, met in needs.items() if not met]:
            raise ModelError(f"Cortex cannot run {name}. Choose a model with {' and '.join(unmet)}.")
        return shape


def load_pack(files: ModelFiles, job: Job) -> tuple[Architecture, Arrays]:
    # The config comes first, so that an unsuitable model is refused before its weights are downloaded.
    [config] = files.fetch(["config.json"])
    shape = Architecture.read(files.name, read_json(config), job)
    relative = shape.family == "deberta"
    vocabulary = files.fetch(*TOKENIZER_FILES[: 1 if relative else None])
    tensors = files.weights()

    def build() -> Iterator[tuple[str, NDArray[Any]]]:
        if relative:
            tokenizer = deberta.plain_tokenizer(vocabulary[0], shape.words)
        else:
            tokenizer = plain_tokenizer(vocabulary, shape.family, shape.words)
        yield "tokenizer", np.frombuffer(tokenizer, np.uint8)
        packer = _Packer(Checkpoint(*tensors), shape)
        with progress.task(f"Packing {files.name} (first run only)", shape.layers) as advance:
            yield from (packer.embeddings() | packer.head()).items()
            layers = []
            for number in range(shape.layers):
                layers.append(packer.layer(number))
                advance(1)
            yield from ((name, np.stack([layer[name] for layer in layers])) for name in layers[0])

    return shape, cached_pack([config, *tensors, *vocabulary, Path(deberta.__file__)], build)


@dataclass(frozen=True)
class _Packer:
    checkpoint: Checkpoint
    shape: Architecture

    @property
    def _root(self) -> str:
        return "" if self.shape.task == "Model" else f"{self.shape.family}."

    def embeddings(self) -> Arrays:
        shape, prefix = self.shape, f"{self._root}embeddings"
        words, scales = pack_table(self.checkpoint.read(f"{prefix}.word_embeddings.weight", shape.words, shape.size))
        if shape.family == "deberta":  # it adds nothing to a word for its place
            positions, segments = (np.zeros((rows, shape.size), np.float32) for rows in (shape.positions, 1))
        else:
            positions = self.checkpoint.read(f"{prefix}.position_embeddings.weight", shape.positions, shape.size)
            segments = self.checkpoint.read(f"{prefix}.token_type_embeddings.weight", shape.segments, shape.size)
        return {
            "words": words,
            "word_scales": scales,
            "positions": positions[shape.first_position :],
            "segments": segments,
            "first_norm": self._norm(prefix),
        }

    def layer(self, number: int) -> Arrays:
        size, inner, prefix = self.shape.size, self.shape.inner, f"{self._root}encoder.layer.{number}"
        # DeBERTa names its projections otherwise, and a score of its is the sum of three products.
        suffix, products = ("_proj", 3) if self.shape.family == "deberta" else ("", 1)
        query, key, value = (
            self._linear(f"{prefix}.attention.self.{x}{suffix}", size, size) for x in ("query", "key", "value")
        )
        # Folding these in leaves the softmax with a bare power of two.
        query *= math.log2(math.e) / math.sqrt(products * size // self.shape.heads)
        by_head = np.stack([part.reshape(self.shape.heads, -1, size + 1) for part in (query, key, value)], axis=1)
        linears = {
            "qkv": by_head.reshape(3 * size, size + 1),
            "merge": self._linear(f"{prefix}.attention.output.dense", size, size),
            "up": self._linear(f"{prefix}.intermediate.dense", inner, size),
            "down": self._linear(f"{prefix}.output.dense", size, inner),
        }
        block = next(block for block in BLOCKS if size % block == inner % block == 0)
        return {
            **{name: pack(linear[:, :-1], block) for name, linear in linears.items()},
            **{f"{name}_bias": linear[:, -1].copy() for name, linear in linears.items()},
            "gaps": self._gaps(query, key),
            "merge_norm": self._norm(f"{prefix}.attention.output"),
            "down_norm": self._norm(f"{prefix}.output"),
        }

    def head(self) -> Arrays:
        """The layers after the network, which stay in float32."""
        size = self.shape.size
        if self.shape.task == "Model":
            return {}
        if self.shape.task == "ForQuestionAnswering":
            return {"output": self._linear("qa_outputs", 2, size)}
        pool, output = {
            "bert": ("bert.pooler.dense", "classifier"),
            "roberta": ("classifier.dense", "classifier.out_proj"),
            "deberta": ("pooler.dense", "classifier"),
        }[self.shape.family]
        rows = list(self.shape.outputs)
        return {"pool": self._linear(pool, size, size), "output": self._linear(output, len(rows), size)[rows]}

    def _gaps(self, query: Floats, key: Floats) -> Floats:
        shape = self.shape
        if shape.family != "deberta":
            return np.zeros((shape.heads, 0, 1, 1), np.float32)
        raw = self.checkpoint.read("deberta.encoder.rel_embeddings.weight", 2 * shape.buckets, shape.size)
        gain, shift = self._norm("deberta.encoder")
        normal = (raw - raw.mean(1, keepdims=True)) / np.sqrt(raw.var(1, keepdims=True) + shape.epsilon)
        return deberta.gap_tables(normal * gain + shift, query, key, shape.heads, shape.positions)

    def _linear(self, name: str, outputs: int, inputs: int) -> Floats:
        """A layer's weights, with its bias as a last column."""
        read = self.checkpoint.read
        return np.column_stack([read(f"{name}.weight", outputs, inputs), read(f"{name}.bias", outputs)])

    def _norm(self, owner: str) -> Floats:
        # Checkpoints that began life in TensorFlow keep its names.
        parts = ("gamma", "beta") if f"{owner}.LayerNorm.gamma" in self.checkpoint else ("weight", "bias")
        return np.stack([self.checkpoint.read(f"{owner}.LayerNorm.{part}", self.shape.size) for part in parts])

"""What sets DeBERTa-v3 apart from BERT: it knows only how far apart two tokens are, and has a unigram vocabulary."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex.errors import ModelError
from cortex.inference.hub import read_json
from cortex.inference.kernels.attention import table_gaps
from cortex.inference.kernels.int8 import Floats

_NEVER = -1e6  # the log-probability of a piece that text must not be cut into


def needs(config: dict[str, Any]) -> dict[str, bool]:
    """What the network assumes of a checkpoint, and whether this one has it."""
    kinds = config.get("pos_att_type") or []
    return {
        "DeBERTa-v3's relative positions": bool(
            config.get("relative_attention")
            and config.get("share_att_key")
            and sorted(kinds.split("|") if isinstance(kinds, str) else kinds) == ["c2p", "p2c"]
            and config.get("position_buckets", -1) > 0
            and config.get("max_relative_positions", -1) < 1
            and config.get("norm_rel_ebd") == "layer_norm"
            and not config.get("position_biased_input", True)
        ),
        "no segment embeddings or convolution": not (config.get("type_vocab_size") or config.get("conv_kernel_size")),
        "a gelu pooler": config.get("pooler_hidden_act", "gelu") == "gelu",
    }


def plain_tokenizer(file: Path, words: int) -> bytes:
    """A tokenizer.json in which text that spells a special token stays text."""
    spec = read_json(file)
    try:
        special = {token["content"] for token in spec["added_tokens"]}
        pieces = spec["model"]["vocab"]
        if spec["model"]["type"] != "Unigram" or len(pieces) > words:
            raise ModelError(f"{file} is not this model's unigram tokenizer. Fetch the model again.")
        spec["model"]["vocab"] = [[piece, _NEVER if piece in special else score] for piece, score in pieces]
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{file} is not a readable tokenizer ({error!r}). Fetch the model again.") from error
    kept = {part: spec.get(part) for part in ("normalizer", "pre_tokenizer", "model")}
    return json.dumps({"version": "1.0", "added_tokens": [], **kept}, ensure_ascii=False).encode()


def gap_tables(embeddings: Floats, query: Floats, key: Floats, heads: int, longest: int) -> Floats:
    """One layer's keys and queries of every gap between two tokens, as attention reads them.

    They do not depend on the text, so they are projected once, here. `query` and `key` end in a column of biases.
    """
    buckets, gaps = len(embeddings) // 2, table_gaps(longest)
    tables = []
    for linear, sign in ((key, -1), (query, 1)):
        rows = np.clip(_bucket(sign * gaps, buckets, longest) + buckets, 0, 2 * buckets - 1)
        projected = linear[:, :-1] @ embeddings.T + linear[:, -1:]
        tables.append(projected[:, rows].reshape(heads, -1, len(gaps)))
    return np.stack(tables, axis=1)


def _bucket(gaps: NDArray[np.int64], buckets: int, longest: int) -> NDArray[np.int64]:
    """Near gaps have a bucket each. Far ones share, on a logarithmic scale."""
    near, sizes = buckets // 2, np.abs(gaps)
    far = np.ceil(np.log(np.maximum(sizes, near) / near) / np.log((longest - 1) / near) * (near - 1)) + near
    return np.where(sizes <= near, gaps, np.sign(gaps) * far).astype(np.int64)

"""A Memory whose two encoders run in transformers, in bf16, with everything else unchanged."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification, AutoTokenizer

from cortex import Memory
from cortex.inference import SpanLogits
from cortex.memory.lock import LOCK

Pairs = Sequence[tuple[str, str]]
_BATCH = 4  # pairs of like length, which wastes less on padding than one large batch does


class _Encoder:
    def __init__(self, kind: Any, pin: dict[str, str]) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(pin["name"], revision=pin["revision"])
        self._model = kind.from_pretrained(pin["name"], revision=pin["revision"], dtype=torch.bfloat16).eval()

    def _run(self, pairs: Pairs, max_tokens: int) -> Iterator[tuple[int, Any, Any, int]]:
        order = sorted(range(len(pairs)), key=lambda n: len(pairs[n][1]))
        for start in range(0, len(order), _BATCH):
            chosen = order[start : start + _BATCH]
            inputs = self._tokenizer(
                [pairs[n] for n in chosen], padding=True, truncation=True, max_length=max_tokens, return_tensors="pt"
            )
            with torch.inference_mode():
                outputs = self._model(**inputs)
            yield from ((n, inputs.encodings[row], outputs, row) for row, n in enumerate(chosen))

    def score(self, pairs: Pairs, max_tokens: int = 512) -> np.ndarray:
        scores = np.zeros(len(pairs), np.float32)
        for n, _, outputs, row in self._run(pairs, max_tokens):
            scores[n] = outputs.logits[row].item()
        return scores

    def knows(self, word: str) -> bool:
        return len(self._tokenizer.tokenize(word)) == 1

    def read(self, pairs: Pairs) -> list[list[SpanLogits]]:
        results: list[list[SpanLogits]] = [[] for _ in pairs]
        for n, encoding, outputs, row in self._run(pairs, 512):
            start, end = (logits[row].float().numpy() for logits in (outputs.start_logits, outputs.end_logits))
            passage = np.array([sequence == 1 for sequence in encoding.sequence_ids])
            offsets = np.array(encoding.offsets)[passage]
            results[n].append(SpanLogits(start[passage], end[passage], offsets, float(start[0] + end[0])))
        return results


def with_transformers(memory: Memory) -> Memory:
    vars(memory._models).update(
        reranker=_Encoder(AutoModelForSequenceClassification, LOCK.models.reranker),
        reader=_Encoder(AutoModelForQuestionAnswering, LOCK.models.reader),
    )
    return memory

"""llama.cpp as a peer: the same checkpoint as GGUF, driven through its C API so that Python costs it nothing."""

import functools
import itertools
from pathlib import Path

import llama_cpp
import numpy as np
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

from cortex.inference.kernels.crew import THREADS

_BATCH = 512


# Whether flash attention is on, and the type of the KV cache. A quantised one needs flash attention.
CACHES = {
    "flash": (True, llama_cpp.GGML_TYPE_F16),
    "plain": (False, llama_cpp.GGML_TYPE_F16),
    "q8_0 cache": (True, llama_cpp.GGML_TYPE_Q8_0),
}


@functools.cache
def _load(path: Path) -> llama_cpp.Llama:
    return llama_cpp.Llama(str(path), n_ctx=32, verbose=False)


class LlamaCpp:
    """One context with one of the CACHES, and room for `sequences` of `length` tokens."""

    def __init__(self, path: Path, cache: str, length: int, sequences: int = 1) -> None:
        self._owner, (flash, cache_type) = _load(path), CACHES[cache]
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_seq_max, options.n_batch = length * sequences, sequences, _BATCH
        options.n_threads = options.n_threads_batch = THREADS
        options.flash_attn_type, options.kv_unified = int(flash), True
        options.type_k = options.type_v = cache_type
        self._context = llama_cpp.llama_init_from_model(self._owner.model, options)
        self._memory = llama_cpp.llama_get_memory(self._context)
        self._batch = llama_cpp.llama_batch_init(_BATCH, 0, 1)
        self._sequences, self._prompt = sequences, []

    def __del__(self) -> None:
        llama_cpp.llama_free(self._context)

    def logits(self, prompt: list[int]) -> np.ndarray:
        """After each token of a prompt that fits one batch."""
        self._forget(0)
        return np.array(self._run([(token, position, 0) for position, token in enumerate(prompt)], len(prompt)))

    def _decode(self, rows: list[tuple[int, int, int]], outputs: int) -> list[int]:
        return [int(logits.argmax()) for logits in self._run(rows, outputs)]

    def _run(self, rows: list[tuple[int, int, int]], outputs: int) -> list[np.ndarray]:
        """Rows are (token, position, sequence). Gives the logits after each of the last few."""
        batch, first = self._batch, len(rows) - outputs
        batch.n_tokens = len(rows)
        for n, (token, position, sequence) in enumerate(rows):
            batch.token[n], batch.pos[n], batch.seq_id[n][0] = token, position, sequence
            batch.n_seq_id[n], batch.logits[n] = 1, n >= first
        if llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not decode")
        logits = (llama_cpp.llama_get_logits_ith(self._context, n) for n in range(first, len(rows)))
        return [np.ctypeslib.as_array(row, [self._owner.n_vocab()]) for row in logits]

    def _forget(self, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, -1, length, -1)

    def prefill(self, prompt: list[int]) -> None:
        self._forget(0)
        rows = list(zip(prompt, itertools.count(), itertools.repeat(0)))
        for start in range(0, len(rows), _BATCH):
            self._decode(rows[start : start + _BATCH], outputs=int(start + _BATCH >= len(rows)))
        for sequence in range(1, self._sequences):
            llama_cpp.llama_memory_seq_cp(self._memory, 0, sequence, 0, -1)
        self._prompt = prompt

    def write(self, count: int) -> list[int]:
        """Go on greedily from the prompt, in every sequence. Gives the first one's tokens."""
        start, tokens, written = len(self._prompt) - 1, self._prompt[-1:] * self._sequences, []
        self._forget(start)
        for position in range(start, start + count):
            tokens = self._decode([(token, position, n) for n, token in enumerate(tokens)], len(tokens))
            written.append(tokens[0])
        return written

    def write_with_lookup(self, count: int) -> list[int]:
        """The same, with the drafts of llama-cpp-python's prompt lookup."""
        tokens, lookup = self._prompt.copy(), LlamaPromptLookupDecoding()
        while len(tokens) < len(self._prompt) + count:
            self._forget(len(tokens) - 1)
            draft = lookup(np.array(tokens, np.intc)).tolist()
            rows = [(token, len(tokens) - 1 + n, 0) for n, token in enumerate([tokens[-1], *draft])]
            for chosen, guess in zip(self._decode(rows, len(rows)), [*draft, None], strict=True):
                tokens.append(chosen)
                if chosen != guess:
                    break
        return tokens[len(self._prompt) :][:count]

"""Stock RAG as a peer: chunks of 1,000 characters, e5-small's best four, and the model as Q4_K_M in llama.cpp."""

from itertools import groupby

import torch
from gguf_files import quantised
from llama_cpp import Llama
from samples import Row
from transformers import AutoModel, AutoTokenizer

from cortex import Memory
from cortex.inference.kernels.crew import THREADS
from cortex.memory.search.sampling_frame import Frame, passage_at

_EMBEDDER, _CHUNK, _BEST = "intfloat/e5-small-v2", 1000, 4
_INSTRUCTIONS = "Answer the question from the context, as briefly as you can. If it does not say, reply Unknown."


class StockRag:
    def __init__(self, model: str) -> None:
        threads = {"n_threads": THREADS, "n_threads_batch": THREADS}
        self._model = Llama(str(quantised(model, "Q4_K_M")[0]), n_ctx=4096, flash_attn=True, verbose=False, **threads)
        self._chat = AutoTokenizer.from_pretrained(model)
        self._words, self._embedder = AutoTokenizer.from_pretrained(_EMBEDDER), AutoModel.from_pretrained(_EMBEDDER)

    def index(self, memory: Memory) -> None:
        """It gets the text as Cortex has read it, so that only answering is compared."""
        corpus = memory._corpus(None, None)
        passages = filter(None, (passage_at(corpus, key) for key in Frame(corpus)))
        files = (
            (name, "\n".join(passage.text for passage in run))
            for name, run in groupby(passages, lambda passage: passage.source)
        )
        self._chunks = [
            f"[{name}]\n{text[at : at + _CHUNK]}" for name, text in files for at in range(0, len(text), _CHUNK)
        ]
        self._vectors = torch.stack([self._embed(f"passage: {chunk}") for chunk in self._chunks])

    def ask(self, question: str, history: list[Row]) -> str | None:
        query = " ".join([*(turn["content"] for turn in history if turn["role"] == "user"), question])
        best = (self._vectors @ self._embed(f"query: {query}")).argsort(descending=True)[:_BEST]
        asked = "\n\n".join([*(self._chunks[number] for number in best), f"Question: {question}"])
        messages = [{"role": "system", "content": _INSTRUCTIONS}, *history, {"role": "user", "content": asked}]
        prompt = self._chat.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        tokens = self._chat.encode(prompt, add_special_tokens=False)
        reply = self._model.create_completion(tokens, max_tokens=64, temperature=0, repeat_penalty=1)
        text: str = reply["choices"][0]["text"].strip()
        return None if "unknown" in text.lower() else text

    @torch.inference_mode()
    def _embed(self, text: str) -> torch.Tensor:
        states = self._embedder(**self._words(text, truncation=True, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(states[0].mean(0), dim=0)

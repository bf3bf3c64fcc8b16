"""Stock RAG as a peer: chunks of 1,000 characters, e5-small's best four, and the model as Q4_K_M in llama-server."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from urllib.request import ProxyHandler, Request, build_opener

import torch
from gguf_files import as_q4_k_m
from samples import Row
from transformers import AutoModel, AutoTokenizer

from cortex import Memory
from cortex.inference.kernels.crew import THREADS
from cortex.memory.search.sampling_frame import Frame, passage_at

_EMBEDDER, _CHUNK, _BEST = "intfloat/e5-small-v2", 1000, 4
_INSTRUCTIONS = "Answer the question from the context, as briefly as you can. If it does not say, reply Unknown."
_open = build_opener(ProxyHandler({})).open


@contextmanager
def stock_rag(model: str) -> Iterator["StockRag"]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["llama-server", "-m", as_q4_k_m(model), "--port", port, "-t", THREADS, "-c", 4096, "-np", 1]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), _open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            yield StockRag(model, f"http://127.0.0.1:{port}/completion")
        finally:
            server.terminate()


class StockRag:
    def __init__(self, model: str, address: str) -> None:
        self._address, self._chat = address, AutoTokenizer.from_pretrained(model)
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
        body = {"prompt": self._chat.encode(prompt, add_special_tokens=False), "n_predict": 64, "temperature": 0}
        with _open(Request(self._address, json.dumps(body).encode(), {"Content-Type": "application/json"})) as reply:
            text: str = json.load(reply)["content"].strip()
        return None if "unknown" in text.lower() else text

    @torch.inference_mode()
    def _embed(self, text: str) -> torch.Tensor:
        states = self._embedder(**self._words(text, truncation=True, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(states[0].mean(0), dim=0)

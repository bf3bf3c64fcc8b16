"""A new process that loads a model and prints one token, and then its peak of resident bytes. decode.py runs it."""

import json
import re
import sys
from pathlib import Path


def with_cortex(model: str, prompt: list[int]) -> int:
    from cortex.inference import load_decoder

    return int(load_decoder(model).start().append(prompt).logits.argmax())


def with_llama_cpp(path: str, prompt: list[int], threads: int, mapped: bool) -> int:
    from llama_cpp import Llama

    options = {"n_threads": threads, "n_threads_batch": threads, "use_mmap": mapped, "verbose": False}
    return next(Llama(path, n_ctx=256, flash_attn=True, **options).generate(prompt, temp=0))


if __name__ == "__main__":
    runtime, *arguments = json.loads(sys.argv[1])
    print({"cortex": with_cortex, "llama.cpp": with_llama_cpp}[runtime](*arguments), flush=True)
    # getrusage would give the parent's peak, which a child inherits.
    print(1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]))

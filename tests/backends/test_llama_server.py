"""The OpenAI backend against llama.cpp's own server, on a tiny model with random weights."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from typing import Literal

import gguf
import httpx2
import numpy as np
import pytest
from pydantic import BaseModel

from cortex.backends import backend_for
from cortex.errors import ModelError
from cortex.settings import load_settings

pytestmark = pytest.mark.skipif(
    not shutil.which("llama-server") and not os.environ.get("CI"),
    reason="llama-server is not on PATH. .ci/system-packages installs it with micromamba.",
)

KEY, SIZE = "dummy-key", 64


def write_model(path):
    controls, raw = ["<unk>", "<s>", "</s>"], [f"<0x{byte:02X}>" for byte in range(256)]
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = len(controls + raw + letters)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(512)
    writer.add_embedding_length(SIZE)
    writer.add_feed_forward_length(SIZE)
    writer.add_block_count(1)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_add_space_prefix(False)
    writer.add_token_list(controls + raw + letters)
    writer.add_token_scores([0.0] * words)
    kind = gguf.TokenType
    writer.add_token_types([kind.UNKNOWN, kind.CONTROL, kind.CONTROL] + [kind.BYTE] * 256 + [kind.NORMAL] * 26)

    random = np.random.default_rng(0)
    output = random.standard_normal((words, SIZE), np.float32) * 4
    output[: -len(letters)] = 0  # left to itself, the model writes only letters and never ends
    writer.add_tensor("output.weight", output)
    writer.add_tensor("token_embd.weight", random.standard_normal((words, SIZE), np.float32))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(SIZE, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", random.standard_normal((SIZE, SIZE), np.float32) / 8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    write_model(folder / "tiny.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"-m tiny.gguf --host 127.0.0.1 --port {port} --api-key {KEY} -t 1 -np 1 -c 512 --offline"
    command = ["llama-server", *options.split(), "--chat-template", "chatml"]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 60
            while not ready(url):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.1)
            yield f"{url}/v1"
        finally:
            server.kill()


def ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success


def connect(address, key=KEY):
    settings = load_settings(overrides={"backends.api.base_url": address, "backends.api.key": key})
    return backend_for("openai:tiny", settings)


def test_replies_stream_stop_and_are_counted(address):
    backend = connect(address)
    reply = backend.generate("Hello", max_tokens=12)
    assert (len(reply.text), reply.finish_reason, reply.usage.completion_tokens) == (12, "length", 12)
    assert reply.usage.prompt_tokens > len("Hello")
    assert list(backend.stream("Hello", max_tokens=12)) == list(reply.text)
    stop = reply.text[5:7]
    stopped = backend.generate("Hello", max_tokens=12, stop=stop)
    assert (stopped.text, stopped.finish_reason) == (reply.text.partition(stop)[0], "stop")
    cold, again, hot = backend.sample("Hello", [0, 0, 30], max_tokens=12, seed=1)
    assert cold.text == again.text == reply.text != hot.text


def test_even_a_random_model_keeps_to_a_form(address):
    class Choice(BaseModel):
        colour: Literal["red", "green"]

    assert connect(address).parse("Pick", Choice, max_tokens=200).colour in ("red", "green")


def test_the_window_is_learnt(address):
    assert connect(address).context == 512


def test_the_servers_complaints_are_passed_on(address):
    with pytest.raises(ModelError, match="status 401"):
        connect(address, "wrong-key").generate("Hello")
    with pytest.raises(ModelError, match="context"):
        connect(address).generate("word " * 500)

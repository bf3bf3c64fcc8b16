"""The server, run as users run it: official clients, overhead, concurrent chats, and searches during an ingest.

The chats need the bench extra, and the soak reads its memory figures from Linux's /proc.
"""

import asyncio
import http.client
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import mcp
import openai
from anyio.from_thread import start_blocking_portal
from harness import Scoreboard, arguments, interleaved, read_jsonl, without_a_language_model
from mcp.client.streamable_http import streamable_http_client

from cortex import Memory
from cortex.engine import AdaptiveGenerator

ROWS = ("clients", "overhead", "chats", "soak")
CORTEX = [sys.executable, "-c", "from cortex.cli import main; main()"]
TOKEN = "benchmark"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
SUBJECTS = "lighthouse ferry orchard glacier library market bridge island desert harbour observatory mill".split()


class Served:
    """`cortex serve` in a process of its own, and ways to call it."""

    def __init__(self, process: subprocess.Popen, memory: Path) -> None:
        self.pid, self.memory = process.pid, memory
        self.url = re.search(r"http://\S+", process.stdout.readline())[0]
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key=TOKEN, max_retries=0)
        self._local = threading.local()

    def call(self, path: str, body: Any, method: str = "POST") -> Any:
        """On a plain connection for each thread, which costs the two cores less than a full client would."""
        if not hasattr(self._local, "connection") or time.monotonic() - self._local.used > 4:
            self._local.connection = http.client.HTTPConnection(self.url.removeprefix("http://"))
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self._local.connection.request(method, path, content, HEADERS | {"Content-Type": "application/json"})
        response = self._local.connection.getresponse()
        reply, self._local.used = response.read(), time.monotonic()
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {reply[:200]!r}")
        return json.loads(reply) if response.headers["Content-Type"] == "application/json" else reply

    @asynccontextmanager
    async def mcp(self, transport: str) -> AsyncIterator[mcp.Client]:
        async with httpx2.AsyncClient(headers=HEADERS, timeout=300) as http:
            if transport == "HTTP":
                server = streamable_http_client(f"{self.url}/mcp", http_client=http)
            else:
                command = [*CORTEX[1:], "mcp", "--memory", str(self.memory)]
                server = mcp.StdioServerParameters(command=CORTEX[0], args=command, env=dict(os.environ))
            async with mcp.Client(server) as client:
                yield client

    def megabytes(self, measure: str = "RssAnon") -> float:
        """By default what it has allocated, without mapped files, which the system drops at will."""
        return int(re.search(rf"{measure}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024


@contextmanager
def served_from(memory: Path, *flags: str) -> Iterator[Served]:
    command = [*CORTEX, "serve", "--port", "0", "--memory", str(memory), *flags]
    environment = os.environ | {"CORTEX_SERVER__TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield Served(process, memory)
        finally:
            process.terminate()


class Bench:
    def __init__(self, options: Any, scratch: Path) -> None:
        self.model, self.quick, self.scratch = options.model, options.quick, scratch
        self.files_at_start = options.files_at_start
        self.corpus = options.data / "squad2" / "corpus.jsonl"
        self.passages = read_jsonl(self.corpus)
        self.questions = [row["question"] for row in read_jsonl(options.data / "squad2" / "questions.jsonl")]
        random.Random(1).shuffle(self.questions)
        self.board = Scoreboard(f"cortex serve, with {self.model}")

    @contextmanager
    def serving(self, *flags: str) -> Iterator[Served]:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        with Memory(folder) as memory:
            memory.add(self.corpus)
        with served_from(folder, "--model", self.model, *flags) as served:
            yield served

    def clients(self) -> None:
        with self.serving("--set", "adaptive_engine.max_tokens=16") as served:
            outcomes = list(_chat_calls(served.openai, self.questions[0]))
            self.board.add(f"openai: failures in {len(outcomes)} calls", outcomes.count(False), at_most=0)
            for transport in ("stdio", "HTTP"):
                outcomes = asyncio.run(_tool_calls(served, transport, self.questions[0]))
                self.board.add(
                    f"mcp over {transport}: failures in {len(outcomes)} tools", outcomes.count(False), at_most=0
                )
            statuses = _fuzzed(served.url, examples=40)
            refused = f"{statuses[2]:,} answered, {statuses[4]:,} refused"
            self.board.add(f"schemathesis: 5xx in {statuses.total():,} requests", statuses[5], peer=refused, at_most=0)

    def overhead(self) -> None:
        """The median of paired differences: the same input, called directly and through the server, in turn."""
        count = 15 if self.quick else 60
        with self.serving() as served, Memory(served.memory) as memory:
            engine = AdaptiveGenerator(self.model, mode="direct")

            def compare(measure: str, direct: Callable[[str], object], through: Callable[[str], object], count: int):
                pairs = [
                    interleaved({"direct": partial(direct, text), "through": partial(through, text)}, 1)
                    for text in self.questions[: count + 3]
                ][3:]  # the first load the models
                extra = statistics.median(pair["through"] - pair["direct"] for pair in pairs)
                python = f"the Python call takes {1000 * statistics.median(pair['direct'] for pair in pairs):.1f} ms"
                self.board.add(f"Overhead: {measure}", 1000 * extra, " ms", peer=python, at_most=5)

            def chat(model: str, text: str, plain: bool = False) -> None:
                limit = {"max_tokens": 2} if model == "cortex-direct" else {}
                request = {"model": model, "messages": [{"role": "user", "content": text}], **limit}
                if plain:
                    served.call("/v1/chat/completions", request)
                else:
                    served.openai.chat.completions.create(**request)

            compare("REST search", memory.search, lambda text: served.call("/api/search", {"query": text}), 3 * count)
            compare("REST ask", memory.ask, lambda text: served.call("/api/ask", {"question": text}), count)
            self.questions.reverse()
            compare("cortex-memory, openai client", memory.ask, partial(chat, "cortex-memory"), count)
            direct = partial(engine.generate, max_tokens=2)
            compare("cortex-direct, plain HTTP", direct, partial(chat, "cortex-direct", plain=True), 2 * count)
            compare("cortex-direct, openai client", direct, partial(chat, "cortex-direct"), 2 * count)
            for transport in ("stdio", "HTTP"):
                with blocking(served.mcp(transport)) as call:
                    compare(
                        f"MCP search over {transport}, mcp client",
                        memory.search,
                        lambda text: call("search", {"query": text}),
                        3 * count,
                    )

    def chats(self) -> None:
        """Eight different prompts, new in each round, streamed. Both sides read them and write as many tokens."""
        from gguf_files import as_gguf
        from llama_cpp_peer import LlamaCpp

        from cortex.inference import load_decoder

        tokens, tokenizer = 32 if self.quick else 128, load_decoder(self.model).tokenizer
        peers = [LlamaCpp(as_gguf(self.model), cache, 64 + tokens, 8) for cache in ("flash", "plain")]
        seconds: list[dict[str, float]] = []
        # A reply that began to loop would flatter speculation.
        with self.serving("--set", "adaptive_engine.speculate=false") as served, ThreadPoolExecutor(8) as clients:

            def chat(messages: list[dict[str, str]]) -> int:
                request = {"model": "cortex-direct", "messages": messages, "max_tokens": tokens, "stream": True}
                events = served.call("/v1/chat/completions", request | {"stream_options": {"include_usage": True}})
                return json.loads(events.split(b"data: ")[-2])["usage"]["completion_tokens"]

            for subject in SUBJECTS[8 : 10 if self.quick else None]:
                prompts = [
                    f"{place.title()} and {subject}: write a long story about the two." for place in SUBJECTS[:8]
                ]
                chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
                start, lengths = time.perf_counter(), list(clients.map(chat, chats))
                ours, encoded = time.perf_counter() - start, list(map(tokenizer.encode_chat, chats))
                theirs = interleaved({str(n): _batched(peer, encoded, lengths) for n, peer in enumerate(peers)}, 1)
                seconds.append({name: sum(lengths) / each for name, each in (theirs | {"ours": ours}).items()})
        rates = {name: statistics.median(each[name] for each in seconds[1:]) for name in seconds[0]}
        ours, theirs = rates.pop("ours"), max(rates.values())
        figures = f"llama.cpp {theirs:,.0f} tokens/s, to our {ours:,.0f}"
        self.board.add("8 concurrent chats", ours / theirs, "×", peer=figures, at_least=2)

    def soak(self) -> None:
        """One writer uploads files and one adds notes, without a pause, while 32 clients search."""
        duration, errors, written, waits = 8 if self.quick else 60, [], [], []

        def text_with(word: str) -> str:
            return "\n\n".join([word, *(row["text"] for row in random.sample(self.passages, 100))])

        with self.serving() as served:
            # A search holds the records that it weighs, so it takes more room until there are more files than that.
            with Memory(served.memory) as memory, tempfile.TemporaryDirectory() as folder:
                for number in range(self.files_at_start):
                    Path(folder, f"{number}.txt").write_text(text_with(f"old{number}x"), encoding="utf-8")
                memory.add(folder)
            end = time.monotonic() + duration

            def repeat(step: Callable[[int], None]) -> None:
                for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
                    try:
                        step(number)
                    except (RuntimeError, OSError, http.client.HTTPException) as error:
                        errors.append(error)

            def search(number: int) -> None:
                start = time.perf_counter()
                served.call("/api/search", {"query": random.choice(self.questions)})
                waits.append(time.perf_counter() - start)

            def upload(number: int) -> None:
                served.call(f"/api/files/{number}.txt", text_with(f"file{number}x").encode(), "PUT")
                written.append(f"file{number}x")

            def remember(number: int) -> None:
                served.call("/api/remember", {"text": f"This is note{number}x."})
                written.append(f"note{number}x")

            sizes = []
            with ThreadPoolExecutor(34) as threads:
                clients = threads.map(repeat, [upload, remember, *[search] * 32])
                while time.monotonic() < end:
                    sizes.append(served.megabytes())
                    time.sleep(0.25)
                list(clients)  # raises what ended any of them early
        with Memory(served.memory) as memory:  # after the server was killed
            lost = [word for word in written if not any(word in hit.text for hit in memory.search(word))]
            text = memory.status().text_bytes / 1e6
        quarters = [statistics.median(sizes[len(sizes) * n // 4 : len(sizes) * (n + 1) // 4]) for n in range(4)]
        latency = f"median wait {1000 * statistics.median(waits):.0f} ms, longest {1000 * max(waits):.0f} ms"
        self.board.add(f"Soak, {duration} s: errors in {len(waits):,} searches", len(errors), peer=latency, at_most=0)
        self.board.add(f"Soak: lost of {len(written):,} writes", len(lost), peer=f"{text:.0f} MB of text", at_most=0)
        by_quarter = f"{', '.join(f'{size:.0f}' for size in quarters)} MB by quarter"
        self.board.add(
            "Soak: memory, last quarter over second", quarters[3] / quarters[1], "×", peer=by_quarter, at_most=1.1
        )


def _chat_calls(client: openai.OpenAI, question: str) -> Iterator[bool]:
    schema = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
    form = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema | {"additionalProperties": False}}}
    for model in client.models.list():
        chat = partial(client.chat.completions.create, model=model.id, messages=[{"role": "user", "content": question}])
        whole = chat(seed=1)
        yield client.models.retrieve(model.id) == model
        yield whole.usage.total_tokens > 0 and bool(whole.cortex)
        yield (
            "".join(each.choices[0].delta.content or "" for each in chat(seed=1, stream=True))
            == whole.choices[0].message.content
        )
        yield [choice.index for choice in chat(n=2).choices] == [0, 1]
        yield " " not in chat(stop=" ").choices[0].message.content
        reply = chat(response_format={"type": "json_object"} if model.id == "cortex-memory" else form)
        yield isinstance(json.loads(reply.choices[0].message.content), dict)


async def _tool_calls(served: Served, transport: str, question: str) -> list[bool]:
    async with served.mcp(transport) as client:
        [hit] = (await client.call_tool("search", {"query": question, "k": 1})).structured_content["hits"]
        sentence = hit["text"].split(". ")[0]
        given = {
            "search": {"query": question, "rerank": True},
            "ask": {"question": question, "budget": "2s"},
            "check": {"claim": sentence},
            "certify": {"question": question, "claims": [{"text": sentence, "quotes": [sentence]}]},
            "show": {"reference": hit["record_id"]},
            "remember": {"text": "The benchmark ran."},
        }
        tools = (await client.list_tools()).tools
        return [not (await client.call_tool(tool.name, given.get(tool.name, {}))).is_error for tool in tools]


def _fuzzed(url: str, examples: int) -> Counter[int]:
    """How many replies had each hundred of status. Focus's routes act on the user's own data, so they are left out."""
    import schemathesis
    from hypothesis import HealthCheck, given, settings
    from hypothesis.strategies import one_of

    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema, statuses = schemathesis.openapi.from_url(f"{url}/openapi.json", config=config), Counter[int]()
    for operation in schema.exclude(tag="Focus").get_all_operations():
        modes = [operation.ok().as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
        @given(one_of(*modes))
        def send(case: Any) -> None:
            statuses[case.call(headers=HEADERS, timeout=300).status_code // 100] += 1

        send()
    return statuses


@contextmanager
def blocking(client: Any) -> Iterator[Callable[..., Any]]:
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as opened:
        yield partial(portal.call, opened.call_tool)


def _batched(peer: Any, prompts: list[list[int]], lengths: list[int]) -> Callable[[], None]:
    """llama.cpp's work. What the prompts begin with in common is read beforehand, as Cortex has it cached."""
    shared = next(at for at, column in enumerate(zip(*prompts, strict=False)) if len(set(column)) > 1)
    peer.prefill(prompts[0][:shared])

    def run() -> None:
        rows = [(prompt[at], at, n) for n, prompt in enumerate(prompts) for at in range(shared, len(prompt) - 1)]
        tokens = {n: prompt[-1] for n, prompt in enumerate(prompts)}
        for step in range(max(lengths)):
            live = [n for n in tokens if step < lengths[n]]
            rows += [(tokens[n], len(prompts[n]) - 1 + step, n) for n in live]
            tokens, rows = dict(zip(live, peer._decode(rows, len(live)), strict=True)), []

    return run


def main() -> None:
    without_a_language_model()
    parser = arguments(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rows", nargs="+", choices=ROWS)
    parser.add_argument("--files-at-start", type=int, default=300, help="how many the soak's memory begins with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for row in options.rows or ROWS[options.quick :]:
            getattr(bench, row)()
    bench.board.finish()


if __name__ == "__main__":
    main()

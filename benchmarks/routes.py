"""Every REST route and MCP tool beside the same call in Python, on a copy of a large memory, with large uploads."""

import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from harness import Scoreboard, arguments, interleaved, read_jsonl, without_a_language_model
from serve import Served, blocking, served_from

from cortex import Memory

ROWS = ("lookups", "questions", "surveys", "writes", "files", "protections")


class Bench:
    def __init__(self, memory: Memory, served: Served, stack: ExitStack, options: Any) -> None:
        self.memory, self.served, self.rounds = memory, served, 3 if options.quick else options.rounds
        self.megabytes = options.upload_mb or (2 if options.quick else 100)
        self.board = Scoreboard(f"The server, on {options.memory or 'SQuAD'}")
        self.tools = {each: stack.enter_context(blocking(served.mcp(each))) for each in options.transports}
        self.passages = [row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")]
        questions = read_jsonl(options.data / "squad2" / "questions.jsonl")
        self.asked = [row["question"] for row in random.Random(1).sample(questions, self.rounds + 1)]
        self.hits = [memory.search(question, 1)[0] for question in self.asked]
        self.sentences = [" ".join(max(hit.text.split("\n"), key=len).split()[:12]) for hit in self.hits]

    def compare(self, name: str, ways: Callable[[int], dict[str, Callable[[], object]]]) -> None:
        """The median of paired differences. The first round, which loads models, is left out."""
        rounds = [interleaved(ways(number), 1) for number in range(self.rounds + 1)][1:]
        python = f"Python takes {1000 * statistics.median(each['Python'] for each in rounds):,.1f} ms"
        for way in list(rounds[0])[1:]:
            extra = statistics.median(each[way] - each["Python"] for each in rounds)
            self.board.add(f"{name}: overhead of {way}", 1000 * extra, " ms", peer=python)

    def operation(self, name: str, given: Callable[[int], dict[str, Any]]) -> None:
        def ways(number: int) -> dict[str, Callable[[], object]]:
            values = given(number)
            rest = (None, "GET") if name == "status" else (values, "POST")
            calls = {
                "Python": lambda: getattr(self.memory, name)(**values),
                "REST": partial(self.served.call, f"/api/{name}", *rest),
                **{f"MCP over {each}": partial(_tool, call, name, values) for each, call in self.tools.items()},
            }
            interleaved(calls, 1)  # or REST would warm the server's caches for MCP
            return calls

        self.compare(name, ways)

    def lookups(self) -> None:
        self.operation("search", lambda n: {"query": self.asked[n]})
        self.operation("show", lambda n: {"reference": self.hits[n].record_id})
        self.operation("status", lambda n: {})
        self.alone("activity", lambda: self.served.call("/api/activity", None, "GET"))

    def questions(self) -> None:
        self.operation("ask", lambda n: {"question": self.asked[n]})
        claims = [[{"text": sentence, "quotes": [sentence]}] for sentence in self.sentences]
        self.operation("certify", lambda n: {"question": self.asked[n], "claims": claims[n]})
        signed = next(filter(None, (self.memory.certify("What does it say?", each).certificate for each in claims)))
        self.alone("verify", lambda: self.served.call("/api/verify", signed))
        self.operation("check", lambda n: {"claim": self.sentences[n]})

    def surveys(self) -> None:
        self.memory.consolidate()
        self.operation("map", lambda n: {"limit": 40})
        self.operation("connections", lambda n: {})
        self.operation("timeline", lambda n: {"topic": self.asked[n]})
        self.alone("consolidate, with nothing new", lambda: self.served.call("/api/consolidate", {}))

    def writes(self) -> None:
        def note() -> dict[str, str]:
            return {"text": f"This is note {time.time_ns()}."}

        def remembering(number: int) -> dict[str, Callable[[], object]]:
            return {
                "Python": lambda: self.memory.remember(**note(), title=f"ours {number}"),
                "REST": lambda: self.served.call("/api/remember", note() | {"title": f"theirs {number}"}),
                **{f"MCP over {each}": partial(_tool, call, "remember", note()) for each, call in self.tools.items()},
            }

        def retiring(number: int) -> dict[str, Callable[[], object]]:
            return {
                "Python": lambda: self.memory.retire(f"ours {number}"),
                "REST": lambda: self.served.call("/api/retire", {"source": f"theirs {number}"}),
            }

        self.compare("remember", remembering)
        self.compare("retire", retiring)

    def text(self, megabytes: int) -> bytes:
        paragraphs = random.choices(self.passages, k=megabytes * 1200)
        return "\n\n".join(f"{number}. {each}" for number, each in enumerate(paragraphs)).encode()

    def files(self) -> None:
        ours, theirs, before = self.text(self.megabytes), self.text(self.megabytes), self.served.megabytes("VmHWM")
        uploads = {
            "Python": lambda: self.memory.add_bytes(ours, "ours.txt"),
            "REST": lambda: self.served.call("/api/files/theirs.txt", theirs, "PUT"),
        }
        downloads = {
            "Python": lambda: self.memory.original("theirs.txt"),
            "REST": lambda: self.served.call("/api/files/theirs.txt", None, "GET"),
        }
        for name, ways in (("Upload", uploads), ("Download", downloads)):
            seconds = interleaved(ways, 1)
            python = f"Python takes {seconds['Python']:.2f} s"
            self.board.add(f"{name} of {len(theirs) / 1e6:.0f} MB", seconds["REST"], " s", peer=python)
            peak = self.served.megabytes("VmHWM")
            self.board.add(f"{name}: the server's peak memory", peak, " MB", peer=f"{before:.0f} MB before")

    def protections(self) -> None:
        """What a scope of 10 MB and a folder as witness cost, in Python."""

        def remember(memory: Memory) -> None:
            memory.remember(f"This is note {time.time_ns()}.")

        def add(name: str, call: Callable[[], object], rounds: int = self.rounds) -> None:
            self.board.add(name, 1000 * interleaved({name: call}, rounds)[name], " ms")

        self.memory.add_bytes(self.text(10), "scoped.txt", scope="ours")
        with self.memory.within(["ours"]) as walled:
            add("Scopes: the first call, which builds the wall", lambda: walled.show("r0"), 1)
            add("Scopes: show", lambda: walled.show("r0"))
            add("Scopes: remember", partial(remember, walled))
        add("Plain: show", lambda: self.memory.show("r0"))
        add("Plain: remember", partial(remember, self.memory))
        self.memory.witnesses.add(place := self.memory.folder.with_name("witness"))
        add("Witness: remember", partial(remember, self.memory))
        add("Witness: check, with its audit", self.memory.witnesses.check, 1)
        self.memory.witnesses.remove(place)

    def alone(self, name: str, call: Callable[[], object]) -> None:
        self.board.add(f"{name}: REST", 1000 * interleaved({name: call}, self.rounds)[name], " ms")


def _tool(call: Callable[..., Any], name: str, values: dict[str, Any]) -> None:
    if (result := call(name, values)).is_error:
        raise RuntimeError(result.content[0].text)


def main() -> None:
    without_a_language_model()
    parser = arguments(__doc__)
    parser.add_argument("--memory", type=Path, help="the memory to copy; without it, the SQuAD paragraphs")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--transports", nargs="+", choices=("HTTP", "stdio"), default=("HTTP", "stdio"), help="of MCP")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--upload-mb", type=int, help="100, or 2 with --quick")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch, "memory")
        if options.memory:
            shutil.copytree(options.memory, folder)
        memory = stack.enter_context(Memory(folder))
        if not options.memory:
            memory.add(options.data / "squad2" / "corpus.jsonl")
        bench = Bench(memory, stack.enter_context(served_from(folder)), stack, options)
        with suppress(KeyboardInterrupt):  # what was measured by then is still shown
            for row in options.rows:
                getattr(bench, row)()
    bench.board.finish()


if __name__ == "__main__":
    main()

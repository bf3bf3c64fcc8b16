"""What encryption at rest costs: the same memory, plain and encrypted, taking turns."""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from harness import Scoreboard, arguments, interleaved
from queries import drawn_from
from sources import corpus_of

from cortex import Memory
from cortex.memory import encrypt

PASSPHRASES = {"plain": None, "encrypted": "a passphrase"}
NOTES = count()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--memory", type=Path, help="measure copies of this plain memory, and not one of 10⁷ tokens")
    options = parser.parse_args()
    queries = drawn_from(corpus_of(7), 50 if options.quick else 200, seed=0)
    board = Scoreboard("An encrypted memory, with a plain one as its peer")

    def compare(measure: str, work: Callable[[str], object], rounds: int, unit: str = " ms") -> None:
        seconds = interleaved({form: partial(work, form) for form in PASSPHRASES}, rounds)
        scale = 1000 if unit == " ms" else 1
        board.add(measure, seconds["encrypted"] * scale, unit, peer=f"{seconds['plain'] * scale:.3g}{unit}")

    with tempfile.TemporaryDirectory() as scratch:

        def opened(form: str, name: str = "copy") -> Memory:
            return Memory(Path(scratch, name, form), passphrase=PASSPHRASES[form])

        def add_corpus(form: str) -> None:
            shutil.rmtree(Path(scratch, "new", form), ignore_errors=True)
            with opened(form, "new") as memory:
                memory.add(*corpus_of(7))

        def once(work: Callable[[Memory], object], form: str) -> None:
            with opened(form) as memory:
                work(memory)

        if not options.memory:
            compare("Add the corpus to a new memory", add_corpus, 1 if options.quick else 3, " s")
        for form in PASSPHRASES:
            shutil.copytree(options.memory or Path(scratch, "new", "plain"), Path(scratch, "copy", form))
        start = time.perf_counter()
        encrypt(Path(scratch, "copy", "encrypted"), passphrase=PASSPHRASES["encrypted"])
        board.add("Encrypt in place", time.perf_counter() - start, " s")
        compare("Open and close", partial(once, lambda memory: None), 5)
        compare("Open, add a note and close", partial(once, add_note), 5)
        with opened("plain") as plain, opened("encrypted") as encrypted:
            memories = {"plain": plain, "encrypted": encrypted}
            waiting = {form: iter(queries) for form in memories}
            compare("Search", lambda form: memories[form].search(next(waiting[form])), len(queries))
            compare("Add a note", lambda form: add_note(memories[form]), 9)
            compare("Audit", lambda form: memories[form].audit(), 3, " s")
            sizes = {form: memory.status().disk_bytes / 1e6 for form, memory in memories.items()}
            board.add("On disk", sizes["encrypted"], " MB", peer=f"{sizes['plain']:.3g} MB")
    board.finish()


def add_note(memory: Memory) -> None:
    memory.remember(f"This is note {next(NOTES)}.")


if __name__ == "__main__":
    main()

"""Collections of files with questions, each divided once and for all into a half to tune on and a half to report."""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from harness import read_jsonl
from samples import Row, Split, as_jsonl, shuffled

from cortex import Memory
from cortex.memory.answer.confidence import Finding
from cortex.memory.answer.look_up import LookUp
from cortex.memory.search.excerpts import Excerpt
from cortex.settings import load_settings

WRITTEN = Path(__file__).parent / "collections"


class Collection(NamedTuple):
    name: str
    files: Path
    questions: list[Row]
    claims: list[Row]


class Reading(NamedTuple):
    """One reader's turn in a look-up."""

    look_up: LookUp
    excerpts: list[Excerpt]
    findings: list[Finding]


def collections(data: Path, name: str, split: Split, most: int | None = None) -> list[Collection]:
    """`everyday` is the data folder's five collections, `written` those beside this file, and `cases` one for each."""
    if name in ("cases", "reading"):
        return _cases(data.parent / "cases", "answering" if name == "cases" else name, most)
    root = WRITTEN if name in ("written", "languages", "documents") else data / "collections"
    found = []
    for folder in sorted(root.glob("everyday*" if name == "written" else f"{name}*")):
        questions, claims = (
            read_jsonl(file) if (file := folder / f"{part}.jsonl").exists() else [] for part in ("questions", "claims")
        )
        half = questions if name == "languages" else questions[split != "tune" :: 2]
        questions = shuffled([{"id": row["question"], **row} for row in half if row["kind"] != "aggregate"])
        # Claims are listed in pairs, a true one and a false one.
        claims = [row for number, row in enumerate(claims) if number // 2 % 2 == (split != "tune")]
        # Further questions about public files are kept without a copy of them.
        files = folder / "files" if (folder / "files").exists() else data / "collections" / folder.name / "files"
        if name == "documents":
            from documents import real_documents

            files = real_documents()
        found.append(Collection(folder.name, files, questions[:most], claims[:most]))
    return found


def _cases(folder: Path, area: str, most: int | None) -> list[Collection]:
    cases = [case for case in read_jsonl(folder / "cases.jsonl") if case["area"] == area][:most]
    return [
        Collection(
            case["folder"], folder / "files" / case["folder"], [case] * ("question" in case), [case] * ("claim" in case)
        )
        for case in cases
    ]


@cache
def grader(data: Path) -> dict[str, Any]:
    return runpy.run_path(str(data.parent / "grade.py"))


def memory_for(collection: Collection, scratch: Path, **settings: object) -> Memory:
    overrides = {f"memory.{name}": value for name, value in ({"learning": False} | settings).items()}
    memory = Memory(scratch / collection.name, settings=load_settings(overrides=overrides))
    memory.add(collection.files)
    return memory


def memory_of_rows(corpus: list[Row], scope: str | None, folder: Path) -> Memory:
    """One scope of a set whose corpus is JSON Lines."""
    memory = Memory(folder / (scope or "all"), settings=load_settings(overrides={"memory.learning": False}))
    memory.add_bytes(as_jsonl([row for row in corpus if row.get("scope") == scope]), "corpus.jsonl")
    return memory


@contextmanager
def recorded() -> Iterator[list[Reading]]:
    readings, read = list[Reading](), LookUp._read

    def recording(look_up: LookUp, reader: Any, excerpts: list[Excerpt]) -> list[Finding]:
        readings.append(Reading(look_up, list(excerpts), list(findings := read(look_up, reader, excerpts))))
        return findings

    with mock.patch.object(LookUp, "_read", recording):
        yield readings

"""The evaluation sets, each divided once and for all into a half to tune on and a half to report.

A question's half depends only on a hash: of its article (squad2), its conversation (LoCoMo) or its id.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from harness import read_jsonl

Row = dict[str, Any]
Split = Literal["tune", "held-out"]


def shuffled(rows: list[Row]) -> list[Row]:
    """A fixed order that has nothing to do with the file's, so that any prefix is a fair sample."""
    return sorted(rows, key=lambda row: _hash(row["id"]))


def alternate(groups: set[str], split: Split) -> set[str]:
    return set(sorted(groups, key=_hash)[split == "tune" :: 2])


def load(data: Path, name: str, split: Split) -> tuple[list[Row], list[Row]]:
    """A set's whole corpus, and one half of its questions."""
    corpus, questions = (read_jsonl(data / name / f"{part}.jsonl") for part in ("corpus", "questions"))
    titles = {row["id"]: row.get("title") for row in corpus}
    for question in questions:
        question["group"] = (
            titles[question["evidence"][0]] if name == "squad2" else question.get("scope", question["id"])
        )
    chosen = alternate({question["group"] for question in questions}, split)
    return corpus, shuffled([question for question in questions if question["group"] in chosen])


def _hash(text: str) -> bytes:
    return sha256(text.encode()).digest()


def as_jsonl(rows: list[Row]) -> bytes:
    """Without `scope`, which only says which memory a row goes to. Cortex would read it as part of the text."""
    return "".join(json.dumps({key: row[key] for key in row if key != "scope"}) + "\n" for row in rows).encode()

"""Queries about a corpus, drawn from its own files, so that their words are as common there as its users' would be."""

import random
import re
from pathlib import Path

_FORMS = ("{}", "What is {}?", "How does {} work?", "Where is {} used?")


def drawn_from(folders: list[Path], count: int, seed: int) -> list[str]:
    """Runs of two to ten words from a line of a file. Large files are drawn as often as their size says."""
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.is_file())
    sizes, chance, queries = [file.stat().st_size for file in files], random.Random(seed), []
    for number in chance.choices(range(len(files)), sizes, k=4 * count):
        with files[number].open("rb") as stream:
            stream.seek(chance.randrange(sizes[number]))
            lines = stream.read(2000).decode(errors="ignore").splitlines()[1:]
        runs = (re.findall(r"[A-Za-z]\w+", line)[: chance.randint(2, 10)] for line in lines)
        if words := next((run for run in runs if len(run) > 1), None):
            queries.append(chance.choice(_FORMS).format(" ".join(words)))
    return queries[:count]

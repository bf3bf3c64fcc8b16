import random
import shutil

import pytest

from cortex import Memory

SUBJECTS = {
    "garden": "tomato basil compost seedling soil weeds harvest greenhouse watering roses pruning fertilizer",
    "sailing": "mast anchor harbour tide rudder keel yacht mooring sail compass regatta crew",
    "banking": "mortgage interest loan deposit credit savings account lender payment bond inflation currency",
    "music": "violin orchestra symphony melody concert piano chord tempo conductor sonata choir rehearsal",
}


def paragraph(subject, seed):
    chance = random.Random(f"{subject} {seed}")
    words = SUBJECTS[subject].split()
    return " ".join("The {} and the {} need a {} for the {}.".format(*chance.sample(words, 4)) for _ in range(11))


@pytest.fixture
def essay(write):
    """Writes a file of so many passages on one subject."""

    def essay(subject, passages=30, name=None):
        text = "\n\n".join(paragraph(subject, f"{name} {number}") for number in range(passages))
        return write(f"library/{name or subject}.txt", text)

    return essay


@pytest.fixture
def library(essay, memory):
    """A consolidated memory on three subjects."""
    files = [essay(subject) for subject in ("garden", "sailing", "banking")]
    memory.add(files[0].parent)
    memory.consolidate()
    return memory


@pytest.fixture
def on_corpus():
    """Runs a function of a corpus, as `ask` does."""
    return lambda memory, work, as_of=None, paths=None: Memory._read(memory, work, as_of, paths)


@pytest.fixture
def lose_index():
    return lambda memory: shutil.rmtree(memory.folder / "index")

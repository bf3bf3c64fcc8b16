"""One byte of a store is changed. Each answer must then be as it was, or name the damage and quote nothing false."""

import os
import random
import re
import shutil

from cortex import Memory, progress
from cortex.errors import CortexError

from .rig import Library, Notes, Tally, apart, as_data, certificate_of, codeword, require

STORES = {
    "the tape": "tape/tape.sqlite3",
    "the side tape": "tape/side.sqlite3",
    "the search index": "index/lexical/*",
    "the map": "index/map/**/*",
    "the Chronicle": "index/chronicle/*.sqlite3*",
}
_NAMED = re.compile(r"damaged|cannot be used|cortex audit|not a Cortex tape|Upgrade Cortex")
_PAGE = 4096


def flip(file, chance):
    """Change a byte that is in use. Most of a small database is empty, and its page headers are few but vital."""
    content, before = bytearray(file.read_bytes()), file.stat()
    page = chance.randrange(0, len(content), _PAGE)
    used = [at for at in range(page, min(page + _PAGE, len(content))) if any(content[max(at - 1, page) : at + 2])]
    at = chance.choice((used[:16] if ".sqlite3" in file.name and chance.random() < 0.25 else used) or [page])
    with file.open("r+b") as stream:
        stream.seek(at)
        stream.write(bytes([content[at] ^ chance.choice([1, 2, 4, 8, 16, 32, 64, 128, 255])]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # as a failing disk does it
    return at


def views(library):
    """Each way to read a memory that needs no model."""
    name, source = library.names[2], f"files/{library.names[2]}"
    return {
        "status": lambda memory: as_data(memory.status()) | {"disk_bytes": 0, "folder": ""},
        "search": lambda memory: memory.search("the budget of the harbour, the compost and the loan", 60),
        "search for words": lambda memory: [memory.search(word, 1) for word in library.served.values()],
        "search as of": lambda memory: memory.search(codeword(library.names[1]), as_of=library.before_edits),
        "show": lambda memory: [memory.show(place) for place in (f"{source}:3", "k4", "@1.1.1.2")],
        "original": lambda memory: [memory.original(each) for each in (source, library.rows)],
        "certificate": lambda memory: certificate_of(memory, codeword(name)) | {"issued": 0, "signature": 0},
        "map": lambda memory: [memory.map(depth=2), memory.map("@1.1.1"), memory.map("boats")],
        "connections": lambda memory: memory.connections(),
        "timeline": lambda memory: memory.timeline(),
    }


def look(library, folder):
    """Each view's result or error, and whether it spoke of damage."""
    seen = {}
    for name, view in views(library).items():
        with progress.watched_by(notes := Notes()):
            try:
                with Memory(folder) as memory:
                    result = as_data(view(memory))
            except CortexError as error:
                result = str(error)
        seen[name] = result, bool(_NAMED.search(repr([result, notes])))
    return seen


def warm_library(folder):
    """A library with each view's `sound` results. Taking them here loads all that the children will need."""
    library = Library(folder)
    warm = folder / "warm"  # not where the trials are, or they would inherit what has been checked here
    first = look(library, library.copy(warm))
    assert not any(named or isinstance(result, str) for result, named in first.values()), first
    assert all(_is_true(library, quote) for result, _ in first.values() for quote in _quotes(result))
    # A search index that is made again holds no deleted passages, so it weighs words a little differently.
    shutil.rmtree(library.copy(warm) / "index" / "lexical")
    second = look(library, warm)
    library.sound = {name: (first[name][0], second[name][0]) for name in first}
    with Memory(library.copy(warm)) as memory:
        memory.audit()
    return library


def run(library, store, trials, seed=0, prepare=lambda: None, damage=flip):
    """`prepare` runs first in each process that opens the damaged memory."""
    tally = Tally()
    folder = library.folder / "trial"
    sound = library.sound
    for number in range(trials):
        chance = random.Random(f"{store} {seed} {number}")
        file = chance.choice(sorted(each for each in library.copy().glob(STORES[store]) if _has_bytes(each)))
        at = damage(file, chance)
        with tally.trial(f"{file.name} at {at} (trial {number})"):
            tally.outcomes[apart(_judge, library, folder, sound, STORES[store].startswith("index"), prepare)] += 1
    return tally


def _judge(library, folder, sound, is_index, prepare):
    prepare()
    seen = look(library, folder)
    for name, (result, named) in seen.items():
        require(named or result in sound[name], f"{name} differs, with no word of damage")
        require(all(_is_true(library, quote) for quote in _quotes(result)), f"{name} serves a false quote")
    spoke = any(named for _, named in seen.values())
    try:
        with Memory(folder) as memory:
            audit = memory.audit()
    except CortexError as error:
        require(not is_index and _NAMED.search(str(error)), f"the audit fails: {error}")
        return "named"
    if is_index or audit.rebuilt:  # in the tape, the byte was a checksum's or was not in use
        require(audit.ok, "the audit blames the tape")
        for name, (result, _) in look(library, folder).items():
            require(result in sound[name], f"{name} has not recovered")
        return "rebuilt" if spoke or audit.rebuilt else "harmless"
    require(not (audit.ok and spoke), "the audit misses what a read found")
    return "harmless" if audit.ok else "named"


def _quotes(result):
    if isinstance(result, dict) and "record_id" in result:
        yield result
    elif isinstance(result, dict | list):
        for value in result.values() if isinstance(result, dict) else result:
            yield from _quotes(value)


def _is_true(library, quote):
    lines = (
        text.splitlines(keepends=True)[(quote["line"] or 1) - 1 :] for text in library.texts.get(quote["source"], [])
    )
    return any(rest and 0 <= "".join(rest).find(quote["text"]) < len(rest[0]) for rest in lines)


def _has_bytes(file):
    return file.is_file() and file.stat().st_size and not file.name.endswith("-shm")

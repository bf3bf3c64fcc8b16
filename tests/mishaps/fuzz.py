"""Garbled and oversized input for the parsers that we wrote. Each gives a result or its own error, within caps."""

import copy
import json
import os
import random
import re
import resource
import time
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path

from cortex import Memory, verify
from cortex.engine import blocks
from cortex.engine.skills import load_skills
from cortex.engine.workers import Task, arithmetic
from cortex.engine.workers.task import WorkerError
from cortex.errors import CortexError
from cortex.memory import Budget, arguments
from cortex.memory.answer.plans.plan import in_hops
from cortex.memory.answer.plans.rules import compile_plans
from cortex.memory.ingest.formats import dates
from cortex.memory.search import Address
from cortex.memory.text.questions import clauses_of
from cortex.settings import Settings, load_settings

from . import forgeries
from .rig import Child, Tally, require

MOST_SECONDS, MOST_BYTES = 5, 300 << 20  # of processor time, and of memory beyond what the process had, for one input
_ODD = [
    *"\0\n\r\t \"'\\()[]{}<>:,.-+*&!#%|?=",
    "\ud800",
    "\ufeff",
    "界",
    "٣",
    "²",
    "İ",
    "ſ",
    "0",
    "9" * 30,
    "1e999",
    "nan",
]
_YAML = [
    "&a ",
    "*a",
    "<<: ",
    "- ",
    "? ",
    "---\n",
    "${HOME}",
    "${UNSET}",
    "~nobody/",
    "1:",
    "2026-13-45",
    ".inf",
    "null",
]
_YAML += [f"!!{tag} " for tag in ("int", "float", "bool", "timestamp", "binary", "set", "omap", "python/name:os.sep")]
_JUNK = [None, True, -1, 0, 1, 2**64, 0.5, "", "x", "\ud800", "0" * 64, [], [[]], [[0, []]], {}, {"rule": "sum"}]


def garble(chance, seeds, words=(), longest=20_000):
    """A sound input with parts dropped, put in, or repeated many times."""
    parts = re.findall(r"\w+|\W", chance.choice(seeds))
    for _ in range(chance.randint(1, 4)):
        at, span = chance.randrange(len(parts) + 1), chance.randint(1, 3)
        new = chance.choice([*_ODD, *words * 2, *parts])
        repeated = chance.choice([new, "".join(parts[at : at + span]) or new])
        if chance.random() < 0.15:
            parts.insert(at, repeated * (chance.choice([30, longest // 3, longest]) // len(repeated)))
        else:
            parts[at : at + chance.choice([0, 1, span])] = [new] * chance.randint(0, 1)
    return "".join(parts)


def _certificate(chance, folder):
    """Changed in its shape and signed again, so that every check is reached; or changed as text."""
    passage = "Ada paid $900 and $40 on 3 May 2023, so the boat sailed yesterday."
    claims = [{"text": "the boat"}, forgeries.derived("$940", "sum", "$900", "$40"), forgeries.judged("Ada paid.")]
    claims += [forgeries.derived("7 May 2023", "date", "yesterday")]
    if (kind := chance.randrange(4)) == 0:
        passage = garble(chance, [passage], [" hundred", ",000", "last ", " ago", "31 June"], 5000).replace(
            "\ud800", ""
        )
    certificate = copy.deepcopy(forgeries.forge(passage or "a", claims, [forgeries.mention("Ada")]))
    if kind > 1:
        *path, last = chance.choice(list(_places(certificate)))
        reduce(lambda branch, key: branch[key], path, certificate)[last] = copy.deepcopy(chance.choice(_JUNK))
        with suppress(UnicodeError):
            certificate = forgeries.signed(certificate)
    text = garble(chance, [json.dumps(certificate)]) if kind == 1 else json.dumps(certificate)
    _write(folder / "certificate.json", text)
    verify.describe(verify.verdict(folder / "certificate.json"))


def _places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from _places(value[key], (*path, key))


def _plan(chance, folder):
    questions = ['How many notes by Ada mention "the boat" or a sail?', "Which came first, the launch or the sale?"]
    questions += ["Who is the wife of the man who built the ferry's hull?", "How are Ada and the yard related?"]
    question = arguments.question(garble(chance, questions, [" of the", " and ", " who ", "'s "], 900))
    compile_plans(question)
    clauses_of(question)
    in_hops(garble(chance, ["Who built it?\nWhere is #1?", "a boat"], ["#9"]).splitlines())


def _block(chance, folder):
    seeds = [
        "So [DELEGATE:math] 17 * 23 [/DELEGATE] [RESULT] 391 [/RESULT] it is.",
        "[DELEGATE: recall ] Who? [RESULT]",
    ]
    text = garble(chance, seeds, [blocks.OPEN, blocks.CLOSE, "[ERROR]"], 100_000)
    messages = [{"role": role, "content": text} for role in ("user", "assistant")]
    plain, block = blocks.split(text, ended=chance.random() < 0.5)
    require(text.startswith(plain + (block.text if block else "")), "splitting changed the text")
    blocks.has_recalled(messages), blocks.as_turns(text)
    return (block.task if block else Task("math", "1")) in blocks.Quotations(messages)


def _settings(chance, folder):
    *sections, name = chance.choice(sorted(Settings.declared())).split(".")
    lines = "".join(f"{'  ' * depth}{key}:\n" for depth, key in enumerate(sections)) + f"{'  ' * len(sections)}{name}: "
    value = garble(chance, ["12", "true", "[a, b]", "http://127.0.0.1:1/v1"], _YAML, 5000)
    _write(folder / "settings.yaml", chance.choice([lines + value, garble(chance, [lines + "3\n"], _YAML, 5000), ""]))
    load_settings(folder, {".".join([*sections, name]): value} if chance.random() < 0.3 else None)


def _skill(chance, folder):
    seed = "description: Sums\ninstructions: |\n  Add.\nexamples:\n- task: 1\n  reply: two\ntemperature: 0.5\n"
    _write(folder / "config" / "skills" / "a.yaml", garble(chance, [seed], _YAML, 5000))
    load_skills()


def _arithmetic(chance, folder):
    seeds = ["total = (1,200.5 + 3^2) / sqrt(16)", "20% of comb(52, 5) - 5! x 2", "round(pow(2, 1/3), 4) % log(9, 3)"]
    with suppress(WorkerError):
        arithmetic.calculate(garble(chance, seeds, ["**", "9", "1j", "factorial(", "perm(", "e", "lambda:"], 900))


def _date(chance, folder):
    text = garble(chance, ["2026-02-11T09:30+01:00", "3 March 1999, 5 pm EST", "01/02/24", "9999-12-31", "2 weeks ago"])
    dates.certain(text), dates.date_in_name(text[:255]), verify.dates_in(verify.Evidence(text, "0001-01-01"))
    arguments.moment(text)


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, errors="surrogatepass")


PARSERS = {
    "certificates": _certificate,
    "plans": _plan,
    "delegation blocks": _block,
    "settings": _settings,
    "skills": _skill,
    "arithmetic": _arithmetic,
    "budgets": lambda chance, folder: Budget(garble(chance, ["50k tokens", "1h30m", "1,000,000", "2.5M", "all"])),
    "addresses": lambda chance, folder: Address.parse(garble(chance, ["@1.4.2.17", "@12"])),
    "dates": _date,
}


def run(folder, parser, inputs, seed=0):
    tally = Tally()
    with tally.trial("a crash, a hang or a blow-up"):
        return Child(partial(_run, folder, parser, inputs, seed)).result()
    return tally


def _run(folder, parser, inputs, seed, report):
    tally = Tally()
    os.environ["CORTEX_HOME"] = str(folder)
    _cap_memory()
    for number in range(inputs):
        report(None)  # a sign of life
        with tally.trial(f"input {number}"):
            tally.outcomes[
                "read" if _error_of(partial(parser, random.Random(f"{seed} {number}"), folder)) is None else "refused"
            ] += 1
    return tally


def _cap_memory():
    with suppress(FileNotFoundError):  # only Linux says how much it has
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MOST_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (size, size))


def _error_of(work):
    start, message = time.process_time(), None
    try:
        work()
    except CortexError as error:
        message = str(error)
    except Exception as error:
        require(False, f"{type(error).__name__}: {error!s:.200}")
    require(time.process_time() - start < MOST_SECONDS, "it took too long")
    return message


def beyond_limits(folder):
    """Each stated limit, passed by far. The message must name it."""
    return Child(lambda report: _beyond_limits(folder)).result()


def _beyond_limits(folder):
    def certificate(text):
        _write(folder / "certificate.json", text if isinstance(text, str) else json.dumps(text))
        raise CortexError(verify.describe(verify.verdict(folder / "certificate.json")))

    def settings(text):
        _write(folder / "settings.yaml", text)
        load_settings(folder)

    def endless():
        with (folder / "endless.json").open("wb") as file:
            file.truncate(1 << 32)
        raise CortexError(verify.describe(verify.verdict(folder / "endless.json")))

    small, boat = forgeries.forge("a boat", [{"text": "boat"}]), [{"text": "boat"}] * 2
    aliases = "".join(f"k{n + 1}: &k{n + 1} {{{', '.join(f'{c}: *k{n}' for c in 'abcdefghi')}}}\n" for n in range(7))
    memory, tally = Memory(folder / "memory"), Tally()
    cases = [
        ("limit is 1,000", partial(memory.ask, "why " * 5_000_000)),
        ("limit is 1,000", partial(memory.search, "why " * 5_000_000)),
        ("larger than 16,000,000", endless),
        ("nests deeper than 64", partial(certificate, "[" * 3_000_000)),
        ("nests deeper than 64", partial(certificate, small | {"plan": reduce(lambda a, _: [a], range(200), 0)})),
        ("over 20,000", partial(certificate, forgeries.forge("boat " * 100_000, boat))),
        (
            "over 8,000,000",
            partial(certificate, forgeries.forge("boat " * 3000, boat, [forgeries.mention("boat")] * 3000)),
        ),
        ("larger than 256,000", partial(settings, "a: " + "b" * 3_000_000)),
        ("more than 10,000 values", partial(settings, "k0: &k0 1\n" + aliases)),
        ("without end", partial(settings, "a: &a [*a]")),
        ("nests deeper than 32", partial(settings, "[" * 200_000)),
        ("more than 100 digits", partial(settings, "a: " + "1:" * 20_000 + "1")),
    ]
    _cap_memory()
    for limit, work in cases:
        with tally.trial(limit):
            require(limit in (message := _error_of(work) or ""), f"the message is {message!r:.200}")
            tally.outcomes["refused"] += 1
    return tally

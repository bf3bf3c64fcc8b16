"""Reads a compiler's or a program's error, and says what to try first."""

import re
from functools import lru_cache
from typing import NamedTuple

from cortex.focus.plan.cleaning import one_line
from cortex.focus.plan.context import Context

_PYTHON_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
# file:12 from most compilers and stack traces, and file(12,5) from TypeScript and MSVC.
_PLACE = re.compile(r"(?<![\w./\\@:-])((?:file://|\w:)?[\w./\\@-]+\.[A-Za-z]{1,6})(?::|\((?=\d+[,)]))(\d+)")
_NOT_OURS = re.compile(r"site-packages|dist-packages|node_modules|[/\\]lib[/\\]python|^<|\.cargo|\.(?:com|org|net|io)$")
_EXCEPTION = re.compile(r"\b([A-Z]\w*(?:Error|Exception))\b(?::.*|$)")
_COMPLAINT = re.compile(r"\b(?:error|fatal|panic(?:ked)?|failed|undefined|not found|denied|conflict)\b", re.IGNORECASE)
_NAME = r"""['"`‘]?([\w.@/-]*\w)"""
_ADVICE = [
    (re.compile(pattern, re.IGNORECASE), advice)
    for pattern, advice in (
        (rf"(?:No module named|Cannot find (?:module|package)) {_NAME}", "check that {} is installed where this runs"),
        (rf"(?:command not found: |(?=[\w.-]+: command not found$)){_NAME}", "check that {} is installed and on PATH"),
        (rf"KeyError: {_NAME}", "print the keys that are there, and compare them with {}"),
        (r"NoneType|of (?:undefined|null)|NullPointer|nil pointer", "trace back to where the missing value is set"),
        (rf"has no attribute {_NAME}", "print the object's type, and see whether {} belongs to it"),
        (r"""([\w$]+)['"`’]? (?:is not defined|undeclared)""", "check how {} is spelt, and that it is in scope"),
        (rf"(?:undefined:|cannot find (?:name|value)) {_NAME}", "check how {} is spelt, and that it is in scope"),
        (r"IndexError|out of (?:range|bounds)", "print the index and the length just before it"),
        (r"SyntaxError|IndentationError|unexpected token", "look at the line above for an open bracket or quote"),
        (r"No such file|ENOENT|FileNotFound", "print the full path and the working folder"),
        (r"Connection ?refused", "check that the server is running, and on that port"),
        (r"already in use|EADDRINUSE", "find what holds the port, and stop it"),
        (r"Permission ?denied|EACCES", "check who owns the file, and who runs this"),
        (r"RecursionError|StackOverflow|call stack size", "write down the case in which the recursion should stop"),
        (r"Merge conflict", "settle one conflicted file, and only then look at the next"),
        (r"Assert", "run only that test, and put the expected and actual values side by side"),
        (
            r"TypeError|mismatched types|incompatible type|not assignable",
            "write down the type given and the one wanted",
        ),
    )
]
_OTHERWISE = "find the smallest input that still causes it"


class Fault(NamedTuple):
    message: str
    name: str  # of the exception, if it has one
    place: str  # a file's name and a line, if the error gives them

    @property
    def step(self) -> str:
        matches = ((pattern.search(self.message), advice) for pattern, advice in _ADVICE)
        advice = next((advice.format(*found.groups()) for found, advice in matches if found), _OTHERWISE)
        start = f"Open {self.place} and {advice}" if self.place else advice[0].upper() + advice[1:]
        return f"{start}. The error: {self.message}"


def latest_fault(context: Context) -> Fault | None:
    return read_error(errors[-1].text) if (errors := context.recent_errors) else None


@lru_cache(maxsize=64)
def read_error(text: str) -> Fault:
    lines = [one_line(line, 500) for line in text.splitlines()]
    lines = [line for line in lines if line] or [""]
    frames = [frame for line in lines for frame in _PYTHON_FRAME.findall(line)]
    # Python ends with the cause, whereas other languages and compilers begin with it.
    ordered = lines[::-1] if frames else lines
    exceptions = [found for line in ordered if (found := _EXCEPTION.search(line))]
    exception = next((found for found in exceptions if ":" in found[0]), exceptions[0] if exceptions else None)
    complaints = (line for line in ordered if _COMPLAINT.search(line))
    message = exception[0] if exception else next(complaints, ordered[0])
    places = frames[::-1] or [place for line in (message, *lines) for place in _PLACE.findall(line)]
    own = (f"{_base_name(file)} at line {line}" for file, line in places if not _NOT_OURS.search(file))
    if (leading := _PLACE.match(message)) and not _NOT_OURS.search(leading[1]):
        message = message[leading.end() :].lstrip("0123456789,:) -") or message
    return Fault(message, exception[1] if exception else "", next(own, ""))


def _base_name(file: str) -> str:
    return file.replace("\\", "/").rpartition("/")[2]

"""Takes a question apart where it describes a thing and does not name it: "the city where Ada died"."""

import re
from collections.abc import Iterator
from itertools import islice

from cortex.memory.lock import LOCK
from cortex.memory.text.names import find_names

_CAPITALISED = r"[A-ZÀ-Þ0-9][^\s,?'’]*+(?:['’](?!s\b)\w*)?"
_NAME = (
    rf"(?:#\d|(?:the )?{_CAPITALISED}(?: (?:(?:of|the|and|de|von|van|und|in|a|to|for|on|with|&) )*{_CAPITALISED})*+)"
)
_WORD = r"(?!(?:the|an?|is|was|are|were|did|does|of|in|for|during|that|who|where|which)\b)[a-z][\w-]*+"
_KIND = rf"(?P<kind>(?:{_WORD} ){{0,2}}?{_WORD})"
_PREPOSITION = r"(?:of|to|for|from|in|at|by|with)"
# What is said of a name: "died", "was born", "took place", "is a citizen of", "is from".
_SAID = (
    rf"(?: (?:is|was|are|were|has|had))?(?: an?)? (?:from|{_WORD}(?: place| to [a-z]+(?=\?))?)"
    rf"(?: {_PREPOSITION}(?![ ](?:the|an?|[A-Z#\d]\w*)\b))?"
)

# With no "that" before it, a clause is told from a longer name by how it ends: "the team Ada plays for".
_ENDING = r"(?:(?<= of)|(?<= to)|(?<= in)|(?<= for)|(?<= from)|(?<= born))"

_NO_ADJECTIVE = r"(?!(?:first|second|third|last|own|new|old|main|\w+(?:est|al|ic|ous|ive)) (?!of|is|was))"
_WHAT_OF = "What is the {kind} of {rest}?"
_THAT = rf"(?:that |whom? |which |(?={_NAME}{_SAID}{_ENDING}))"

# How a thing is described, and the question that finds it. The first few are relative clauses.
_DESCRIPTIONS = {
    rf"[Tt]he {_KIND} (?:where|(?:in|on|at) which) (?P<rest>{_NAME}{_SAID})": "In what {kind} {rest}?",
    rf"[Tt]he {_KIND} (?:that|who|which) (?P<rest>(?:(?!where)[a-z]+ ){{1,4}}{_NAME})": "What {kind} {rest}?",
    rf"[Tt]he {_KIND} {_THAT}(?P<rest>{_NAME}{_SAID})": "What {kind} {rest}?",
    rf"[Tt]he (?P<kind>[a-z]+(?:er|or|ist)) of (?P<rest>{_NAME})": "Who is the {kind} of {rest}?",
    rf"[Tt]he (?P<kind>[a-z]+ of {_WORD}|(?:{_WORD} )?{_WORD}) of (?P<rest>{_NAME})": _WHAT_OF,
    rf"[Tt]he {_KIND} (?P<rest>[a-z]+(?:ing|ed) (?:{_PREPOSITION} |after )?{_NAME})": "What {kind} is {rest}?",
    rf"(?P<rest>{_NAME})['’]s {_NO_ADJECTIVE}(?P<kind>alma mater|{_WORD}(?: of {_WORD}| place| town)?)": _WHAT_OF,
}
_COMPILED = {re.compile(rf"(?<![\w#]){pattern}(?![\w'’])"): asking for pattern, asking in _DESCRIPTIONS.items()}
_CLAUSES = 3
_QUESTION_WORD = re.compile(r"(?:What|Who|When|Where|Which|How|Why|In|On|Did|Does|Is|Was)\b")


def chains(question: str) -> list[list[str]]:
    """Ways to ask it in hops, the deepest first. In a later hop, #1 stands for the first one's answer."""
    if re.search(r"#\d", question) or len(question) > LOCK.plans.longest_hop_characters:
        return []
    return list(islice(_peeled(question, 1), LOCK.plans.chains))


def has_a_clause(question: str) -> bool:
    """ "The city where Ada died" is seldom in one text with what is asked about it. "The capital of Peru" often is."""
    return any(pattern.search(question) for pattern in islice(_COMPILED, _CLAUSES))


def _peeled(question: str, number: int) -> Iterator[list[str]]:
    seen = set[str]()
    for pattern, asking in _COMPILED.items() if number < LOCK.plans.steps else ():
        for found in pattern.finditer(question):
            rest = f"{question[: found.start()]}#{number}{question[found.end() :]}"
            inner = asking.format(**found.groupdict())
            is_anchored = f"#{number - 1}" in found["rest"] if number > 1 else bool(find_names(f"of {found['rest']}"))
            if is_anchored and not _QUESTION_WORD.match(found["rest"]) and rest not in seen and _still_asks(rest):
                seen.add(rest)
                yield from ([inner, *later] for later in _peeled(rest, number + 1))
                yield [inner, rest]


def _still_asks(rest: str) -> bool:
    """ "What is #1?" has nothing left to ask."""
    return not re.fullmatch(r"\w+(?: \w+)? (?:is|was|are|were) #\d(?: called| named)?\W*", rest)

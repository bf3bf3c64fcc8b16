"""Compiles the common shapes of question to plans, with no model."""

import re

from cortex.memory.answer.plans import counting
from cortex.memory.answer.plans.counting import MEMORY
from cortex.memory.answer.plans.hops import chains, has_a_clause
from cortex.memory.answer.plans.plan import Fold, Locate, Plan, Relate, Scan, Step
from cortex.memory.answer.readers.question import match, patterns
from cortex.memory.text.whitespace import collapse_whitespace

GUESS = "count-by-field"
"""The shape of a plan whose finding nothing means that the question was misread."""

_EXISTS = patterns(r"(?P<be>is|are|was|were) there any(?P<thing>\w*) (?P<rest>.+)")
_OVERVIEW = patterns(
    rf"what(?: is|['’]s) in {MEMORY}",
    rf"what (?:is|are) {MEMORY}(?: all| mostly)? about",
    rf"what are the (?:main |major |key )?(?:topics|themes|subjects)(?: (?:(?:in|of) )?{MEMORY})?",
    rf"what (?:topics|themes|subjects) (?:are (?:covered|discussed)(?: (?:in )?{MEMORY})?|do(?:es)? {MEMORY} cover)",
    rf"(?:summari[sz]e|(?:give me )?(?:an? )?(?:overview|summary)(?: of)?)(?: (?:everything|{MEMORY}))?",
    r"(?:summari[sz]e|(?:give me )?(?:an? )?(?:overview|summary) of) (?P<topic>.+)",
)
_BETWEEN = patterns(
    r"how (?:are|were) (?P<a>.+?) and (?P<b>.+?) (?:related|connected|linked)(?: to each other)?",
    r"how (?:is|are|was|were|does|do) (?P<a>.+?) (?:related?|connect(?:ed)?|link(?:ed)?) (?:to|with) (?P<b>.+)",
    r"what(?: is|['’]s) the (?:connection|link|relation(?:ship)?) between (?P<a>.+?) and (?P<b>.+)",
    r"what (?:connects|links) (?P<a>.+?) (?:and|to|with) (?P<b>.+)",
)
_HISTORY = patterns(
    r"how (?:did|has|have) (?P<topic>.+?) (?:changed?|evolved?|develop(?:ed)?)(?: over (?:time|the \w+))?",
    r"(?:what(?: is|['’]s) the |show(?: me)? the )?(?:history|timeline) of (?P<topic>.+)",
)
_ORDER = patterns(
    r"(?:which|what) (?:came|happened|was) (?:first|earlier)[,:]? (?P<a>.+?),? or (?P<b>.+)",
    r"(?:did|was|were) (?P<a>.+?)(?: happen| come| take place)? (?:before or after|before|after) (?P<b>.+)",
)
_WHEN = patterns(r"(?:when|(?:on )?(?:what|which) (?:date|day))\b(?! .*, (?:what|who|which|how|where)\b).+")
_LATEST = patterns(r".*\b(?:now|currently|current|latest|nowadays|these days|at present|most recent(?:ly)?)\b.*")
_EVERY = patterns(r"(?:list|name)(?: all| every)(?: of)?(?: the)? (?P<what>.+)", r"(?:what|who) (?:are|were) all .+")


def compile_plans(question: str) -> list[Plan]:
    """The plans to try, in order, until one answers."""
    asked, look_up = collapse_whitespace(question).rstrip("?.! "), _plan("look-up", Locate(question=question))
    asked = re.sub(r"(?i)^(?:please|(?:can|could) you(?: please)?),? (?:tell me )?|^tell me (?=how many)", "", asked)
    if scan := counting.scan_for(asked):
        return [_plan({"list": "list-all", "any": "is-there-any"}.get(scan.want, "count"), scan)]
    if scan := counting.scan_of_field(asked):
        return [_plan(GUESS, scan), look_up]
    # For these three, a sentence that says it outright is better than a sample or a path.
    if scan := counting.scan_of_writers(asked):
        return [look_up, _plan("count", scan)]
    if found := match(_EXISTS, asked):
        statement = f"There {found['be'].lower()} {found['thing'] and 'some' + found['thing']} {found['rest']}."
        return [look_up, _plan("is-there-any", Scan(want="any", test=collapse_whitespace(statement)))]
    if found := match(_BETWEEN, asked):
        return [look_up, _plan("connection", Relate(between=(found["a"], found["b"])))]
    special = _special(question, asked)
    # These two folds begin with the look-up, and have reasons to overrule it.
    direct = [special] if special and special.shape in ("when", "latest") else [*filter(None, [special]), look_up]
    hops = [
        _plan("multi-hop", Locate(question=first), *(Relate(question=each) for each in later))
        for first, *later in chains(question)
    ]
    return [*hops, *direct] if has_a_clause(question) else [*direct, *hops]


def asks_when(question: str) -> bool:
    return bool(match(_WHEN, question))


def _special(question: str, asked: str) -> Plan | None:
    if found := match(_OVERVIEW, asked):
        return _plan("overview", Locate(want="overview", question=found.get("topic")))
    if found := match(_HISTORY, asked):
        return _plan("history", Fold(want="history", about=(found["topic"],)))
    if found := match(_ORDER, asked):
        return _plan("before-and-after", Fold(want="order", about=(found["a"], found["b"])))
    if found := match(_EVERY, asked):
        return _plan(
            "list-all", Locate(want="all", question=_as_question(found["what"]) if "what" in found else question)
        )
    if asks_when(asked):
        return _plan("when", Fold(want="when", about=(question,)))
    return _plan("latest", Fold(want="latest", about=(question,))) if match(_LATEST, asked) else None


def _plan(shape: str, *steps: Step) -> Plan:
    return Plan(shape=shape, steps=steps)


def _as_question(things: str) -> str:
    """ "Cities that we visited" as the reader would have it asked."""
    if found := re.fullmatch(r"(.+?) (?:that |which )?(I|we|you|they)(?: have|['’]ve)? (\w+ed\b.*)", things):
        return f"What {found[1]} have {found[2]} {found[3]}?"
    asked = re.sub(r" (?:that|which|who) ", " ", things, count=1)
    return f"What are the {things}?" if asked == things and re.match(r"\w+ (?:of|in) ", things) else f"What {asked}?"

"""Compiles the common shapes of question to plans, with no model."""

import re

from cortex.memory.answer.plans import counting
from cortex.memory.answer.plans.counting import MEMORY
from cortex.memory.answer.plans.plan import Fold, Locate, Plan, Relate, Scan, Step
from cortex.memory.text.questions import match, patterns
from cortex.memory.text.whitespace import collapse_whitespace

BY_FIELD = "count-by-field"
"""The shape of a plan whose finding nothing means that the question was misread."""

_EXISTS = patterns(r"(?P<be>is|are|was|were) there any(?P<thing>\w*) (?P<rest>.+)")
_ONE_TEXT = patterns(r"(?:which|what) \w*[^\Ws] .+")
_OVERVIEW = patterns(
    rf"what(?: is|['’]s) in {MEMORY}",
    rf"what (?:is|are) {MEMORY}(?: all| mostly)? about",
    rf"what are the (?:main |major |key )?(?:topics|themes|subjects)(?: (?:(?:in|of) )?{MEMORY})?",
    rf"what (?:topics|themes|subjects) (?:are (?:covered|discussed)(?: (?:in )?{MEMORY})?|do(?:es)? {MEMORY} cover)",
    rf"(?:summari[sz]e|(?:give me )?(?:an? )?(?:overview|summary)(?: of)?)(?: (?:everything|{MEMORY}))?",
    r"(?:summari[sz]e|(?:give me )?(?:an? )?(?:overview|summary) of) (?P<topic>.+?)(?: thread| file)?",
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


def compile_plans(question: str) -> list[Plan]:
    """The plans to try, in order, until one answers."""
    asked, look_up = collapse_whitespace(question).rstrip("?.! "), _plan("look-up", Locate(question=question))
    asked = re.sub(r"(?i)^(?:please|(?:can|could) you(?: please)?),? (?:tell me )?|^tell me (?=how many)", "", asked)
    if scan := counting.scan_for(asked):
        if scan.want == "list" and not scan.literal and match(_ONE_TEXT, asked):
            return [look_up]
        return [_plan({"list": "list-all", "any": "is-there-any"}.get(scan.want, "count"), scan)]
    if scan := counting.scan_of_field(asked):
        return [_plan(BY_FIELD, scan), look_up]
    # For these three, a sentence that says it outright is better than a sample or a path.
    if scan := counting.scan_of_writers(asked):
        return [look_up, _plan("count", scan)]
    if found := match(_EXISTS, asked):
        statement = f"There {found['be'].lower()} {found['thing'] and 'some' + found['thing']} {found['rest']}."
        return [look_up, _plan("is-there-any", Scan(want="any", test=collapse_whitespace(statement)))]
    if found := match(_BETWEEN, asked):
        return [look_up, _plan("connection", Relate(between=(found["a"], found["b"])))]
    return [*filter(None, [_special(asked)]), look_up]


def _special(asked: str) -> Plan | None:
    if found := match(_OVERVIEW, asked):
        return _plan("overview", Locate(want="overview", question=found.get("topic")))
    if found := match(_HISTORY, asked):
        return _plan("history", Fold(want="history", about=(found["topic"],)))
    if found := match(_ORDER, asked):
        return _plan("before-and-after", Fold(want="order", about=(found["a"], found["b"])))
    return None


def _plan(shape: str, *steps: Step) -> Plan:
    return Plan(shape=shape, steps=steps)

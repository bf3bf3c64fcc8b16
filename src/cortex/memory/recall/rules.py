"""Compiles the common shapes of question to plans, with no model."""

import re
from typing import Literal

from cortex.memory.recall.hops import chains, has_a_clause
from cortex.memory.recall.plan import Fold, Locate, Plan, Relate, Scan, Step, Unit

_UNITS: dict[Unit, str] = {
    "file": "files?|documents?|docs?|pdfs?",
    "record": "records?|rows?|entries|entry|notes?|messages?|e-?mails?|mails?|reviews?|tickets?|posts?|comments?",
    "passage": "passages?|paragraphs?|places?|texts?",
}
_OURS = r"(?:(?:of )?(?:all )?(?:the|my|our|these|this|your) )"
_NOUNS = "|".join(_UNITS.values())
_TEXTS = rf"{_OURS}?(?P<unit>{_NOUNS})"
_MEMORY = rf"(?:here|there|(?:all )?(?:this|it)|{_OURS}(?:memory|corpus|collection|folder|archive|{_NOUNS}))"
_HAVE_WORDS = r"(?:mention(?:s|ed|ing)?|contain(?:s|ed|ing)?|(?:use|have|has|include|with)s? the (?:word|phrase|term))"
_LITERAL = rf"{_HAVE_WORDS} (?:the (?:words?|phrase|term) )?(?P<words>.+)"
# Verbs that a text can be the subject of. With any other, "how many tickets were sold" asks for a figure in the text.
_TELLING = "say|state|report|describe|discuss|talk|complain|praise|ask|request|suggest|express|claim|concern|refer|deal"
_BEING = r"(?:are|is|were)(?= (?:about|positive|negative|related|critical)\b)"
_JUDGED = rf"(?:(?P<verb>{_TELLING})(?:s|es)?|{_BEING}) (?P<rest>.+)"
_TEST = rf"(?:that |which )?(?:do |does )?(?:{_LITERAL}|{_JUDGED})"


def _pattern(*alternatives: str) -> list[re.Pattern[str]]:
    return [re.compile(each, re.IGNORECASE) for each in alternatives]


_SCANS: dict[Literal["count", "share", "list", "any"], list[re.Pattern[str]]] = {
    "count": _pattern(
        rf"(?:how many|count(?: the number of)?) {_TEXTS} {_TEST}",
        r"how (?:many times|often) (?:is|are|was|were|does|do) (?:the (?:word|phrase|term) )?(?P<words>.+?) "
        r"(?:mentioned|appear|come up)(?: in .+)?",
    ),
    "share": _pattern(rf"what (?:share|fraction|proportion|percent(?:age)?) (?:of )?{_TEXTS} {_TEST}"),
    "list": _pattern(rf"(?:which|what|(?:list|find|show)(?: me)?(?: all| every)?) {_TEXTS} {_TEST}"),
    "any": _pattern(
        rf"(?:is|are) there (?:any|an?) {_TEXTS} {_TEST}",
        rf"(?:does|do) any {_TEXTS} {_TEST}",
        rf"is there (?:any|a) (?:mention of|reference to) (?P<words>.+?)(?: (?:in {_MEMORY}|anywhere))?",
        r"(?:is|are|was|were) (?P<words>.+?) (?:ever mentioned|mentioned (?:anywhere|at all))",
    ),
}
_EXISTS = _pattern(r"(?P<be>is|are|was|were) there any(?P<thing>\w*) (?P<rest>.+)")
_OVERVIEW = _pattern(
    rf"what(?: is|['’]s) in {_MEMORY}",
    rf"what (?:is|are) {_MEMORY}(?: all| mostly)? about",
    rf"what are the (?:main |major |key )?(?:topics|themes|subjects)(?: (?:(?:in|of) )?{_MEMORY})?",
    rf"what (?:topics|themes|subjects) (?:are (?:covered|discussed)(?: (?:in )?{_MEMORY})?|do(?:es)? {_MEMORY} cover)",
    rf"(?:summari[sz]e|(?:give me )?(?:an? )?(?:overview|summary)(?: of)?)(?: (?:everything|{_MEMORY}))?",
    r"(?:summari[sz]e|(?:give me )?(?:an? )?(?:overview|summary) of) (?P<topic>.+)",
)
_BETWEEN = _pattern(
    r"how (?:are|were) (?P<a>.+?) and (?P<b>.+?) (?:related|connected|linked)(?: to each other)?",
    r"how (?:is|are|was|were|does|do) (?P<a>.+?) (?:related?|connect(?:ed)?|link(?:ed)?) (?:to|with) (?P<b>.+)",
    r"what(?: is|['’]s) the (?:connection|link|relation(?:ship)?) between (?P<a>.+?) and (?P<b>.+)",
    r"what (?:connects|links) (?P<a>.+?) (?:and|to|with) (?P<b>.+)",
)
_HISTORY = _pattern(
    r"how (?:did|has|have) (?P<topic>.+?) (?:changed?|evolved?|develop(?:ed)?)(?: over (?:time|the \w+))?",
    r"(?:what(?: is|['’]s) the |show(?: me)? the )?(?:history|timeline) of (?P<topic>.+)",
)
_ORDER = _pattern(
    r"(?:which|what) (?:came|happened|was) (?:first|earlier)[,:]? (?P<a>.+?),? or (?P<b>.+)",
    r"(?:did|was|were) (?P<a>.+?)(?: happen| come| take place)? (?:before or after|before|after) (?P<b>.+)",
)
_WHEN = _pattern(r"(?:when|(?:on )?(?:what|which) (?:date|day))\b(?! .*, (?:what|who|which|how|where)\b).+")
_LATEST = _pattern(r".*\b(?:now|currently|current|latest|nowadays|these days|at present|most recent(?:ly)?)\b.*")
_EVERY = _pattern(r"(?:list|name)(?: all| every)(?: of)?(?: the)? (?P<what>.+)", r"(?:what|who) (?:are|were) all .+")


def compile_plans(question: str) -> list[Plan]:
    """The plans to try, in order, until one answers."""
    asked, look_up = " ".join(question.split()).rstrip("?.! "), _plan("look-up", Locate(question=question))
    for want, patterns in _SCANS.items():
        if found := _match(patterns, asked):
            return [_plan({"list": "list-all", "any": "is-there-any"}.get(want, "count"), _scan(want, found))]
    # For these two, a sentence that says it outright is better than a sample or a path.
    if found := _match(_EXISTS, asked):
        statement = f"There {found['be'].lower()} {found['thing'] and 'some' + found['thing']} {found['rest']}."
        return [look_up, _plan("is-there-any", Scan(want="any", test=" ".join(statement.split())))]
    if found := _match(_BETWEEN, asked):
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
    return bool(_match(_WHEN, question))


def _special(question: str, asked: str) -> Plan | None:
    if found := _match(_OVERVIEW, asked):
        return _plan("overview", Locate(want="overview", question=found.get("topic")))
    if found := _match(_HISTORY, asked):
        return _plan("history", Fold(want="history", about=(found["topic"],)))
    if found := _match(_ORDER, asked):
        return _plan("before-and-after", Fold(want="order", about=(found["a"], found["b"])))
    if found := _match(_EVERY, asked):
        return _plan("list-all", Locate(want="all", question=f"What {found['what']}?" if "what" in found else question))
    if asks_when(asked):
        return _plan("when", Fold(want="when", about=(question,)))
    return _plan("latest", Fold(want="latest", about=(question,))) if _match(_LATEST, asked) else None


def _plan(shape: str, *steps: Step) -> Plan:
    return Plan(shape=shape, steps=steps)


def _match(patterns: list[re.Pattern[str]], asked: str) -> dict[str, str] | None:
    """The named parts of the first pattern that fits. Never empty, so that it is true."""
    found = next(filter(None, (pattern.fullmatch(asked) for pattern in patterns)), None)
    return found and {"whole": asked} | found.groupdict("")


def _scan(want: Literal["count", "share", "list", "any"], found: dict[str, str]) -> Scan:
    if words := found["words"].strip(" \"'“”‘’`"):
        units = (unit for unit, nouns in _UNITS.items() if re.fullmatch(nouns, found.get("unit", "").lower()))
        words = re.sub(r"^(?:an?|the|any) (?=\S)", "", words)
        return Scan(want=want, test=words, literal=True, unit=next(units, "passage"))
    verb = found.get("verb", "").lower()
    if verb in ("say", "state", "claim", "report") and found["rest"].startswith("that "):
        return Scan(want=want, test=found["rest"].removeprefix("that ") + ".")
    predicate = f"{verb}{'es' if verb.endswith('s') else 's'}" if verb else "is"
    return Scan(want=want, test=f"This text {predicate} {found['rest']}.")

"""Reads the questions that count, list or look for texts, and makes a scan of each."""

import re
from typing import Any

from cortex.memory.answer.plans.plan import Scan, Unit, Want
from cortex.memory.text.analyzer import are_function_words, terms
from cortex.memory.text.questions import match, patterns

_KINDS_OF_RECORD = (
    "reviews?|tickets?|posts?|tweets?|comments?|reports?|articles?|letters?|memos?|responses?|transcripts?"
    "|contracts?|leases?|invoices?"
)
_UNITS: dict[Unit, str] = {
    "file": "files?|documents?|docs?|pdfs?",
    "record": f"records?|rows?|entries|entry|notes?|messages?|e-?mails?|mails?|{_KINDS_OF_RECORD}",
    "passage": "passages?|paragraphs?|places?|texts?",
    "line": "lines?",
    "sentence": "sentences?",
}
_NOUNS = "|".join(_UNITS.values())
# Words that only say what kind of text it is. "Urgent tickets" are some of the tickets, which is another question.
_KIND = r"(?:(?:support|helpdesk|customer|user|guest|product|hotel|incident|bug|meeting|chat|log|news|text|survey) )"
_OURS = r"(?:(?:of )?(?:all )?(?:the|my|our|these|this|your) )"
MEMORY = (
    rf"(?:here|there|(?:all )?(?:this|it)|{_OURS}(?:memory|corpus|collection|folder|archive|data(?:set)?|{_NOUNS}))"
)
_ANYWHERE = rf"(?: (?:in {MEMORY}|in total|in all|altogether|anywhere|at all|at least once)){{0,3}}"
_TEXTS = rf"(?:{_OURS}|of )?{_KIND}?(?P<unit>{_NOUNS})(?: in {MEMORY})?"
# "What report described it?" and "Which articles state it?" ask for a title that the text gives.
_TITLED = "(?:report|article|letter|memo|contract|record|place|text|articles state)"
_WRITERS = rf"{_OURS}?(?:customers|users|reviewers|guests|clients|respondents)"
_NAMED = r"(?P<named>the (?:exact )?(?:words?|phrase|term|string|name) )"
_HAVE_WORDS = (
    r"(?:(?:mention|contain|referenc)(?:e?s|e|ed|ing)?|(?:uses?|have|has|includes?|with)(?= the (?:word|phrase|term)))"
)
_LITERAL = rf"(?P<none>(?:do not|don['’]t|does not|doesn['’]t|never) )?{_HAVE_WORDS} {_NAMED}?(?P<words>.+?)"
# Verbs that a text can be the subject of. With any other, "how many tickets were sold" asks for a figure in the text.
_TELLING = """say state report describe discuss talk complain praise ask request suggest express claim concern refer
    deal recommend criticise criticize indicate""".split()
_FORMS = {
    form: verb
    for verb in _TELLING
    for form in (verb, f"{verb}s", f"{verb}es", *(verb.removesuffix("e") + ending for ending in ("ed", "ing")))
} | {"said": "say"}
_BEING = r"(?:are|is|were)(?= (?:about|positive|negative|neutral|related|critical|spam|complaints)\b)"
_JUDGED = rf"(?:(?P<verb>{'|'.join(_FORMS)})|{_BEING}) (?P<rest>.+?)"
_TEST = rf"(?:that |which )?(?:do |does )?(?:{_LITERAL}|{_JUDGED}){_ANYWHERE}"
_HOW_MANY = (
    r"(?:(?:count |roughly |about |approximately )?how many|count|(?:what is |what['’]s |count )?(?:the )?number of)"
)
_SOUGHT = rf"{_NAMED}?(?P<words>.+?) (?:mentioned|appear|occur){_ANYWHERE}"
_NOT_AN_EVENT = r"(?=.* mentioned|the (?:word|phrase|term|string|name) |(?!the |an? ))"  # "does an eclipse occur"

_SCANS: dict[Want, list[re.Pattern[str]]] = {
    "count": patterns(
        rf"{_HOW_MANY} {_TEXTS} {_TEST}",
        rf"in how many {_TEXTS} (?:is|are|was|were|does|do) {_SOUGHT}",
        rf"(?P<times>how many times|how often) (?:is|are|was|were|does|do) {_NOT_AN_EVENT}{_SOUGHT}"
        r"(?: in the (?:book|novel|story))?",
        rf"{_HOW_MANY} (?P<unit>files|documents|records|rows|notes|passages) "
        rf"(?:are there|do (?:i|we|you) have|are(?= in)){_ANYWHERE}",
    ),
    "share": patterns(rf"what (?:share|fraction|proportion|percent(?:age)?) {_TEXTS} {_TEST}"),
    "list": patterns(
        rf"(?:(?:which|what)(?! {_KIND}?{_TITLED} )|(?:list|find|show)(?: me)?(?: all| every)?) {_TEXTS} {_TEST}"
    ),
    "any": patterns(
        rf"(?:is|are) there (?:any|an?) {_TEXTS} {_TEST}",
        rf"(?:does|do|did) any {_TEXTS} {_TEST}",
        rf"is there (?:any|a) (?:mention of|reference to) {_NAMED}?(?P<words>.+?){_ANYWHERE}",
        rf"(?:is|are|was|were) {_NAMED}?(?P<words>.+?) (?:ever )?mentioned{_ANYWHERE}",
        rf"(?:does|did) any(?:one|body|thing) (?:ever )?mention {_NAMED}?(?P<words>.+?){_ANYWHERE}",
    ),
}
_BY_WRITERS = patterns(rf"{_HOW_MANY} {_WRITERS} {_TEST}")
_BY_FIELD = patterns(
    rf"{_HOW_MANY} {_TEXTS} (?:have|has|with) (?:the |an? )?(?!been )(?P<field>\w+)(?: of| is| ?[=:])? (?P<value>\S+)"
)
_QUOTED = re.compile(r"\"([^\"]+)\"|“([^”]+)”|`([^`]+)`|(?<!\w)['‘](.+?)['’](?!\w)")
_JOINT = re.compile(r",? (?:and|n?or) |, ")


def scan_for(asked: str) -> Scan | None:
    """`asked` is a question with its white space flowed and its last mark gone."""
    found = ((want, match(each, asked)) for want, each in _SCANS.items())
    return next((_scan(want, parts) for want, parts in found if parts), None)


def scan_of_writers(asked: str) -> Scan | None:
    """ "How many customers complained?" may be stated somewhere. If not, what they wrote can be counted."""
    found = match(_BY_WRITERS, asked)
    return _scan("count", found | {"unit": "records"}) if found else None


def scan_of_field(asked: str) -> Scan | None:
    """ "How many rows have status open?" The rows of a table are read as "status: open"."""
    if not (found := match(_BY_FIELD, asked)):
        return None
    return Scan(want="count", test=f"{found['field']}: {_bare(found['value'])}", literal=True, unit="record")


def _scan(want: Want, found: dict[str, str]) -> Scan:
    if found.get("rest"):
        return Scan(want=want, test=_statement(_FORMS.get(found["verb"].lower()), found["rest"]))
    units = (unit for unit, nouns in _UNITS.items() if re.fullmatch(nouns, found.get("unit", "").lower()))
    unit: Unit = "mention" if found.get("times") else next(units, "passage")
    if not (words := found.get("words")):
        return Scan(want=want, literal=True, unit=unit)
    if not (phrases := _phrases(words, is_named=bool(found["named"]))):
        return Scan(want=want, test=f"This text {'does not mention' if found.get('none') else 'mentions'} {words}.")
    joints = _QUOTED.sub("", words)
    needs = "none" if found.get("none") else "any" if re.search(r"\bor\b", joints) or unit == "mention" else "all"
    more: dict[str, Any] = {"others": phrases[1:] or None, "needs": needs} if phrases[1:] or needs == "none" else {}
    more["kind"] = found["unit"].lower() if re.fullmatch(_KINDS_OF_RECORD, found.get("unit", "").lower()) else None
    return Scan(want=want, test=phrases[0], literal=True, unit=unit, **more)


def _phrases(words: str, is_named: bool) -> list[str]:
    """The words to find. None where they only describe a thing, as "a problem with the battery" does."""
    if _QUOTED.search(words) and not re.search(
        r"\w", re.sub(r"\b(?:both|either|and|n?or)\b", "", _QUOTED.sub("", words))
    ):
        return [phrase for each in _QUOTED.findall(words) if (phrase := "".join(each).strip())]
    parts = [part for each in _JOINT.split(re.sub(r"^(?:both|either) ", "", words)) if (part := _bare(each))]
    is_mixed = " and " in words and " or " in words
    return [] if is_mixed or (not is_named and any(map(_describes, parts))) else parts


def _describes(phrase: str) -> bool:
    """Has it a little word inside, and is no name such as "Bank of England"?"""
    words = phrase.split()
    is_name = words[0][0].isupper() and words[-1][0].isupper() and not {"in", "from", "by"}.intersection(words)
    return len(words) > 1 and not is_name and any(each.isalpha() and are_function_words(terms(each)) for each in words)


def _bare(words: str) -> str:
    return re.sub(r"^(?:an?|the|any) (?=\S)", "", words.strip(" \"'“”‘’`"))


def _statement(verb: str | None, rest: str) -> str:
    if verb in ("say", "state", "claim", "report") and rest.startswith("that "):
        return rest.removeprefix("that ") + "."
    predicate = f"{verb}{'es' if verb.endswith('s') else 's'}" if verb else "is"
    return f"This text {predicate} {re.sub(r'^complaints', 'a complaint', rest)}."

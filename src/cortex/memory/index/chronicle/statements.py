"""Reads what English sentences state: that a thing has a value, that it has ended, or that something happened.

These are rules, not a parser. They choose which sentences are set side by side, and never alter one.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from cortex.memory.index import names, words
from cortex.memory.index.chronicle.sections import Section
from cortex.memory.ingest import sentence_spans
from cortex.memory.tape import Record
from cortex.verify import Evidence, amounts_in, dates_in, splits_a_word

Cue = Literal["", "change", "end"]
_LONGEST = 400


class Statement(NamedTuple):
    subject: str
    """Its terms. Statements with the same subject are compared."""
    name: str
    """The subject as it is spelt."""
    slot: str
    """Which of the subject's values it gives, such as "date", "place" or "$". An end with none ends them all."""
    value: str = ""
    cue: Cue = ""
    negated: bool = False
    weight: int = 0
    """How telling it is, from 0 to 4."""
    said: str = ""
    """The words that give the value."""
    start: int = 0
    end: int = 0
    """Of its sentence."""
    clause: int = 0


def _any(spaced: str) -> str:
    return "(?:" + "|".join(spaced.split()).replace("_", " ") + ")"


_CHANGED = _any(
    """moved changed switched postponed pushed delayed rescheduled slipped raised increased rose risen lowered reduced
    decreased cut dropped fell fallen grew grown went gone extended updated revised renamed bumped shifted relocated
    going moving changing rising increasing dropping switching"""
)
_ENDED = _any("cancell?ed called_off discontinued scrapped abandoned terminated withdrawn shut_down retired removed")
_STATUS = _any(
    """approved rejected pending blocked done finished completed? open closed ready delayed late on_track on_hold
    at_risk paused live resolved fixed broken down signed confirmed overdue paid in_progress"""
)
_ADVERBS = r"(?P<adverbs>(?:(?:not|no longer|now|still|also|just|already|currently|finally|officially|actually) )*)"
_STATE = re.compile(
    rf""" (?:(?P<verb>is|are|will be|costs?|remains?|stays?|stands at|was|were|ha(?:s|ve)(?: now)? been|got)"""
    rf"""(?P<nt>n['’]t)? |ha(?:s|ve) |(?=(?:now )?(?:{_CHANGED}|ended|expired|lives?|works?|joined|left|quit)\b|no longer ))"""
    rf"""{_ADVERBS}(?:(?P<changed>{_CHANGED} (?:back |up |down |out |forward )?(?:from .{{1,40}}? )?(?:to|until) )"""
    rf"""|(?P<ended>{_ENDED}|ended|expired|over(?=\W*$))\b"""
    rf"""|(?P<role>lives? in|works? (?:at|for)|joined|left|quit) )?"""
)
_ACTIVE = re.compile(
    rf"\b(?:(?P<changed>{_CHANGED})|{_ENDED}) (?P<subject>(?:the|our|my) [\w'’-]+(?: [\w'’-]+){{0,3}}?)"
    r"(?(changed)(?: back| up| down| out)?(?: from .{1,40}?)? (?:to|until) |(?=[.!,;]|$| (?:because|for|after|due|as|on)\b))",
    re.IGNORECASE,
)
_FIELD = re.compile(r"\**([A-Za-z][\w ]{1,30}?)\**:\** +(?=\S)(?![^;]*; [\w .]+: )")
_NOT_A_FIELD = re.compile(_any("from to cc date sent subject author title time note update fyi ps re todo") + "$", re.I)
_CLAUSE_START = re.compile(
    r".*(?:[:,;(–—] ?| - |\b(?:but|and|that|so|because|since|as|when|now|says?|said|think|(?:tells?|told) \w+) (?=.))",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[;(!–—]|,(?! ?\d)|\.(?: |$)| - | (?:but|and|so|because|since|instead|after|which|from)\b|$")
_UNSURE = re.compile(r"\b(?:if|unless|maybe|perhaps|might|could|would|should|whether|wish|hope|suppose)\b", re.I)
_NO_SUBJECT = re.compile(
    _any("it this that these those there here he she they you your what which who how all one some a an each every")
    + r"\b|\w+ing (?:the|an?|my|to|with)\b|.*\b(?:i|we|you|they|it|to)$",
    re.IGNORECASE,
)
_LEAD = re.compile(
    r"(?:(?:due|set|scheduled|planned|fixed|held|based|located|back) )?(?:(on|at|in|for|by) )?(?:about )?"
)
_WEEKDAY = re.compile(r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?\b")
_CLOCK = re.compile(r"\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b|noon\b|midnight\b")
_FIGURE = re.compile(r"[$€£¥₹]?v?\d[\w.,:/-]*(?<![.,:])")
_PROPER = re.compile(r"(?:the )?[A-Z][\w&'’-]*(?:\.\w+)*(?: (?:of )?[A-Z\d][\w&'’-]*)*")
_IS_STATUS = re.compile(_STATUS + r"\b", re.IGNORECASE)
_FILLER = frozenset(words.terms("new current final date now"))

_MILESTONES = _any(
    """started began joined bought adopted married engaged graduated won lost passed signed finished completed launched
    released shipped opened decided agreed hired moved applied accepted received published founded promoted approved
    diagnosed injured chose"""
)
_STOPPED = _any("quit stopped resigned retired died passed_away broke_up sold cancell?ed lost_my_job")
_PAST = _any(
    r"\w{2,}[^e\W]ed went took got had made met ran saw found gave came left built wrote read flew drove broke"
)
_FELT = _any("loved liked wanted needed enjoyed hoped wondered realized realised figured appreciated mentioned used")
_EVENT = re.compile(
    r"(?:^|\b(?:I|[Ww]e|[Mm]y \w+|[Oo]ur \w+|[A-Z]\w+)(?:['’]ve| have| has)? )(?:(?:just|finally|also|recently|even|got) )*"
    rf"(?i:(?P<stopped>{_STOPPED})|(?P<milestone>{_MILESTONES})|(?!{_FELT}){_PAST}) (?!(?:it|that|this|you|me|to be)\b)"
)
_WHEN = re.compile(
    r"\b(?:[Yy]esterday|[Tt]oday|[Tt]omorrow|(?:day|week|weekend|month)s? ago\b"
    r"|(?:[Ll]ast|[Nn]ext|past) (?:week|month|night|[MTWFS]\w\w))"
)
_ITEM = re.compile(r"^[ \t]*(?:[-*+•]|\d+[.)]) +(?:\[[ x]\] )?", re.MULTILINE)
_RELAYED = re.compile(
    r"^(?:-+ ?(?:Original|Forwarded) [Mm]essage|Begin forwarded message|From: .*\n(?:Sent|Date): |-- \r?$)", re.M
)
_NOT_OWN = re.compile(
    r"^(?:>.*|#{1,6} .*|From: .*|On .{5,200}wrote:\r?|(?:Hi|Hello|Hey|Dear) [\w ]{1,30},\r?|```[\s\S]*?^```)$|\[image: [^]\n]*\]",
    re.M,
)


def subject_key(text: str) -> str:
    """ "The launch date" and "our launch" are one subject."""
    found = [term for term in words.terms(text) if term not in _FILLER and not words.are_function_words([term])]
    return " ".join(sorted(set(found)))


def voice_of(record: Record) -> str:
    """Who "I" is."""
    if record.label.author:
        return record.label.author.partition(" <")[0].strip('"')
    return names.speaker(record.text) if record.label.extracted else ""


def own_sentences(record: Record, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The writer's own sentences and list items: no heading, code, signature, or mail that is only passed on."""
    text = record.text[start:end]
    if "\n" in text and (relayed := _RELAYED.search(text)):
        text = text[: relayed.start()]
    if not start and record.label.extracted and not record.label.author and (speaker := names.speaker(text)):
        text = " " * (len(speaker) + 1) + text[len(speaker) + 1 :]
    for pattern in (_NOT_OWN, _ITEM):  # blank lines of the same length keep the offsets, and end a sentence
        text = pattern.sub(lambda match: "\n" * len(match[0]), text)
    for first, last in sentence_spans(text):
        if not (splits_a_word(record.text, start + first) or splits_a_word(record.text, start + last)):
            yield start + first, start + last


def statements_in(record: Record, section: Section) -> Iterator[Statement]:
    """What a model wrote states nothing: it must not overrule a person."""
    if record.label.model_written:
        return
    voice, time = voice_of(record), section.time
    for start, end in own_sentences(record, section.start, section.end):
        sentence = " ".join(record.text[start:end].split())
        if sentence[-1] == "?" or len(sentence) > _LONGEST:
            continue
        found = [*_states(sentence, voice, time), *_acts(sentence, voice, time)] or [_field(sentence, record, time)]
        if not any(each and each.weight for each in found):
            found.append(_event(sentence, voice))
        if any(found) and not _UNSURE.search(sentence):
            yield from (each._replace(start=start, end=end, clause=n) for n, each in enumerate(found) if each)


def _states(sentence: str, voice: str, time: str) -> Iterator[Statement]:
    """ "The launch is on 3 March", "has moved to 10 April" or "was cancelled"."""
    for match in _STATE.finditer(sentence):
        clause = _CLAUSE_START.match(sentence, 0, match.start())
        if found := _predicated(sentence[clause.end() if clause else 0 : match.start()], match, voice, time):
            yield found


def _acts(sentence: str, voice: str, time: str) -> Iterator[Statement]:
    """ "We moved the launch to 10 April", or "cancelled the launch"."""
    for match in _ACTIVE.finditer(sentence):
        about = _about(match["subject"], voice)
        if not about or re.search(r"(?:not|n['’]t|never) $", sentence[: match.start()]):
            continue
        if not match["changed"]:
            yield about._replace(cue="end", weight=4)
        elif found := _valued(about._replace(cue="change"), sentence[match.end() :], time):
            yield found


def _predicated(subject: str, match: re.Match[str], voice: str, time: str) -> Statement | None:
    rest, adverbs, role = match.string[match.end() :], match["adverbs"], match["role"]
    personal = subject in ("I", "We", "we")
    if personal and not (role or (match["changed"] or "").startswith("moved")):
        return None
    about = Statement(subject_key(voice) or "i", voice or subject, "") if personal else _about(subject, voice)
    if not about:
        return None
    negated = bool(match["nt"]) or "not " in adverbs or "no longer" in adverbs
    cue: Cue = "change" if match["changed"] or "now " in adverbs or "no longer" in adverbs else ""
    about = about._replace(negated=negated, cue=cue)
    if match["ended"]:
        return None if negated else about._replace(cue="end", weight=4)
    if role or personal:
        if not (place := _PROPER.match(rest)):
            return None
        cue = "end" if role in ("left", "quit") or "no longer" in adverbs else "change" if role == "joined" else cue
        slot = "place" if not role or role.startswith("live") else "job"
        return about._replace(slot=slot, value=subject_key(place[0]), cue=cue, weight=3, said=place[0])
    if match["changed"]:
        return _valued(about, rest, time, moved=match["changed"].startswith(("moved", "relocated")))
    if not match["verb"] or (match["verb"] in ("was", "were", "got") and not _IS_STATUS.match(rest)):
        return None  # "The rent was $900" does not say what it is
    if rest.startswith(("the ", "our ")) and _PROPER.fullmatch(subject) and not subject.startswith(("The ", "the ")):
        office = _about(_clause(rest), voice)  # "Dana is the project lead" is about the project lead
        cue = "change" if " new " in rest else cue
        return office and Statement(office.subject, office.name, "name", about.subject, cue, negated, 2, subject)
    return _valued(about, rest, time)


def _about(subject: str, voice: str) -> Statement | None:
    if subject.count(" ") > 5 or _NO_SUBJECT.match(subject):
        return None
    if voice and subject[:3].lower() == "my ":
        subject = f"{voice}'s {subject[3:]}"
    key = subject_key(subject)
    return Statement(key, re.sub(r"^(?:[Tt]he|[Oo]ur) (?:new )?", "", subject), "") if key else None


def _valued(about: Statement, rest: str, time: str, moved: bool = False) -> Statement | None:
    lead = _LEAD.match(rest)
    assert lead  # it matches nothing at worst
    if status := _IS_STATUS.match(rest):
        return about._replace(slot="status", value=status[0].lower(), weight=1, said=status[0])
    said = _clause(rest[lead.end() :])
    if not said:
        return None
    quote = Evidence(rest[:80], time)
    dated = next((each for each in dates_in(quote) if each.start <= lead.end() + len("Wednesday, ")), None)
    if dated and dated.period:
        slot, value, said = "date", dated.period.text, dated.words
    elif found := _WEEKDAY.match(said) or _CLOCK.match(said):
        slot, value, said = "day" if found.re is _WEEKDAY else "hour", found[0].replace(" ", ""), found[0]
    elif figure := _FIGURE.match(said):
        amounts = [each for each in amounts_in(Evidence(said)) if said.startswith(each.words)]
        slot = "".join(amounts[0].measure) if amounts else figure[0][0].strip("v0123456789")
        slot, value = slot or "number", str(amounts[0].value) if amounts else figure[0]
        said = amounts[0].words if amounts else figure[0]
    elif proper := _PROPER.match(said):
        slot, value, said = "place" if moved or lead[1] in ("at", "in") else "name", subject_key(proper[0]), proper[0]
    elif said.count(" ") < 3 and (value := subject_key(said)):
        # "Cats are allowed" is comparable only with "Cats are not allowed", unless the words announce a change.
        return about._replace(slot="words", value=value, said=said)
    else:
        return None
    return about._replace(slot=slot, value=value, weight=2, said=said)


def _clause(text: str) -> str:
    end = _CLAUSE_END.search(text)
    return text[: end.start() if end else None].strip()


def _field(sentence: str, record: Record, time: str) -> Statement | None:
    """A line such as "Rent: $900". Rows of a table are about different things, so they are not compared."""
    field = _FIELD.match(sentence)
    if not field or _NOT_A_FIELD.match(field[1]) or sentence[field.end() :].count(" ") > 4:
        return None
    about = _about(field[1], "")
    found = about and _valued(about, sentence[field.end() :], time)
    return found if found and found.slot != "words" and not (record.label.extracted and found.slot == "name") else None


def _event(sentence: str, voice: str) -> Statement | None:
    event, dated = _EVENT.search(sentence), _WHEN.search(sentence)
    if not (event or dated) or sentence.count(" ") < 2:
        return None
    key = subject_key(sentence)
    if key.count(" ") < (1 if event else 3):
        return None
    milestone = bool(event and (event["milestone"] or event["stopped"]))
    weight = bool(event) + bool(dated) + milestone + (bool(event) and bool(dated))
    cue: Cue = "end" if event and event["stopped"] else ""
    return Statement(f"{voice}: {key}", voice, "event", cue=cue, weight=weight)

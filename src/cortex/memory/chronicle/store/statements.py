"""Reads what English sentences state: that a thing has a value, that it has ended, or that something happened.

These are rules, not a parser. They choose which sentences are set side by side, and never alter one.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from cortex.memory.chronicle.store.parties import Party, party_at
from cortex.memory.chronicle.store.sections import Section
from cortex.memory.chronicle.store.sentences import own_sentences, voice_of
from cortex.memory.tape import Record
from cortex.memory.text import analyzer
from cortex.verify import Evidence, amounts_in, dates_in

Cue = Literal["", "change", "end"]
_LONGEST = 400
_SUBJECT_WORDS = 6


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
    party: Party = Party()
    """Whoever its document is about, if that is anybody in particular."""
    start: int = 0
    end: int = 0
    """Of its sentence."""
    clause: int = 0


def _any(spaced: str) -> str:
    return "(?:" + "|".join(spaced.split()).replace("_", "[ ]") + ")"


def _first_words(*spaced: str) -> frozenset[str]:
    return frozenset(each.partition("_")[0] for each in " ".join(spaced).split())


_CHANGED = """moved changed switched postponed pushed delayed rescheduled slipped raised increased rose risen lowered
    reduced decreased cut dropped fell fallen grew grown extended updated revised renamed bumped shifted relocated
    went_up went_down gone_up gone_down going_up going_down moving changing rising increasing dropping switching"""
_ENDED = "cancelled canceled called_off discontinued scrapped abandoned terminated withdrawn shut_down"
_STATUS = """approved rejected pending blocked done finished completed? open closed ready delayed late on_track on_hold
    at_risk paused live resolved fixed broken down signed confirmed overdue paid in_progress"""
_BEING = "is are will_be costs cost remains stays stands_at was were has_been have_been has_now_been"
_ROLES = "live_in lives_in work_at works_at work_for works_for joined left quit"
_ADVERBS = "not no_longer now still also just already currently finally officially actually"
_MILESTONES = """started began joined bought adopted married engaged graduated won lost passed signed finished completed
    launched released shipped opened decided agreed hired moved applied accepted received published founded promoted
    approved diagnosed injured chose"""
_STOPPED = "quit stopped resigned retired died passed_away broke_up sold cancelled canceled lost_my_job"
_IRREGULAR = "went took got had made met ran saw found gave came left built wrote read flew drove broke"
_FELT = "loved liked wanted needed enjoyed hoped wondered realized realised figured appreciated mentioned used"

# Looking a sentence's words up in a set is ten times quicker than trying a pattern, and rules out most sentences.
_STATE_WORDS = _first_words(_BEING, _CHANGED, _ROLES, "isn aren ended expired")
_ACT_WORDS = _first_words(_CHANGED, _ENDED) - {"went", "going"}
_WHEN_WORDS = frozenset("yesterday today tomorrow ago last next past".split())
_EVENT_WORDS = _first_words(_MILESTONES, _STOPPED, _IRREGULAR)
_UNSURE = frozenset("if unless maybe perhaps might could would should whether wish hope suppose".split())
_UNPUNCTUATED = bytes(byte if chr(byte).isalnum() else 32 for byte in range(128)).lower() + b" " * 128

_STATE = re.compile(
    rf"""[ ](?=[a-z])(?:
        (?P<verb>{_any(_BEING)})(?P<nt>n['’]t)?[ ] | ha(?:s|ve)[ ]
      | (?=(?:now[ ]|no[ ]longer[ ])?{_any(f"{_CHANGED} {_ROLES} ended expired")}\b)
    )(?P<adverbs>(?:{_any(_ADVERBS)}[ ])*)(?:
        (?P<changed>{_any(_CHANGED)}[ ](?:{_any("back up down out forward")}[ ])?
            (?:from[ ].{{1,40}}?[ ])?(?:to|until)[ ])
      | (?P<ended>{_any(_ENDED)}|ended|expired|over(?=\W*$))\b
      | (?P<role>{_any(_ROLES)})[ ]
    )?""",
    re.VERBOSE,
)
_ACTIVE = re.compile(
    rf"""\b(?:(?P<changed>{_any(_CHANGED)})|{_any(_ENDED)})[ ](?P<subject>(?:the|our|my)(?:[ ][\w'’-]+){{1,4}}?)
    (?(changed)(?:[ ](?:back|up|down|out))?(?:[ ]from[ ].{{1,40}}?)?[ ](?:to|until)[ ]
      | (?=[.!,;]|$|[ ](?:because|for|after|due|as|on)\b))""",
    re.IGNORECASE | re.VERBOSE,
)
_FIELD = re.compile(r"\**([A-Za-z][\w ]{1,30}?)\**:\** +(?=\S)(?![^;]*; [\w .]+: )")
_NOT_A_FIELD = frozenset("from to cc date sent subject author title time note update fyi ps re todo".split())
_OPENS_A_CLAUSE = frozenset("- but and that so because since as when now says say said think".split())
_CLAUSE_END = re.compile(r"[;(!–—]|,(?! ?\d)|\.(?: |$)| - | (?:but|and|so|because|since|instead|after|which|from)\b|$")
_NO_SUBJECT = re.compile(
    _any("it this that these those there here he she they you your what which who how all one some a an each every")
    + r"\b|\w+ing (?:the|an?|my|to|with)\b|.*\b(?:i|we|you|they|it|to|which|who)$",
    re.IGNORECASE,
)
_LEAD = re.compile(
    rf"(?:{_any('due set scheduled planned held based located back')} )?(?:(on|at|in|for|by) )?(?:about )?"
)
_AFTER_AN_END = re.compile(r"\W*$|[,;]| (?:on|in|at|last|this|yesterday|today|after|because)\b")
_WEEKDAY = re.compile(r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?\b")
_CLOCK = re.compile(r"\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b|noon\b|midnight\b")
_MAY_BE_A_DATE = re.compile(r".{0,20}?(?:\d|day|last|next|this|tomorrow)")
_FIGURE = re.compile(r"[$€£¥₹]?v?\d[\w.,:/-]*(?<![.,:])")
_PROPER = re.compile(r"(?:the )?[A-Z][\w&'’-]*(?:\.\w+)*(?: (?:of )?[A-Z\d][\w&'’-]*)*")
_IS_STATUS = re.compile(_any(_STATUS) + r"\b", re.IGNORECASE)
_FILLER = frozenset(analyzer.terms("new current final date now"))
_HAPPENED = rf"""(?:{_any("just finally also recently even got")}[ ])*
    (?:(?P<stopped>{_any(_STOPPED)})|(?P<milestone>{_any(_MILESTONES)})|{_any(_IRREGULAR)}|(?!{_any(_FELT)})\w+[^e\W]ed)
    \b(?![ ](?:it|that|this|you|me|to[ ]be|doing)\b|-)"""
_EVENT = re.compile(
    rf"(?:[A-Z]\w*+|we(?<=\bwe)|my[ ]\w++|our[ ]\w++)(?:['’]ve|[ ]have|[ ]has)?[ ]{_HAPPENED}", re.VERBOSE
)
_NOTED_EVENT = re.compile(_HAPPENED, re.VERBOSE | re.IGNORECASE)  # "Signed the lease"
_WHEN = re.compile(
    r"\b(?:[Yy]esterday|[Tt]oday|[Tt]omorrow|(?:day|week|weekend|month)s? ago\b"
    r"|(?:[Ll]ast|[Nn]ext|past) (?:week|month|night|[MTWFS]\w\w))"
)


@lru_cache(maxsize=4096)
def subject_key(text: str) -> str:
    """ "The launch date" and "our launch" are one subject."""
    found = [term for term in analyzer.terms(text) if term not in _FILLER and not analyzer.are_function_words([term])]
    return " ".join(sorted(set(found)))


def statements_in(record: Record, section: Section, source: str = "") -> Iterator[Statement]:
    """`source` names its file. What a model wrote states nothing: it must not overrule a person."""
    if record.label.model_written:
        return
    text, voice, time = record.text, voice_of(record), section.time
    for start, end in own_sentences(record, section.start, section.end, voice):
        if text[end - 1] == "?" or end - start > _LONGEST:
            continue
        sentence = text[start:end] if "\n" not in text else " ".join(text[start:end].split())
        has = set(sentence.encode().translate(_UNPUNCTUATED).decode().split())
        if not has.isdisjoint(_UNSURE):
            continue
        found = [] if has.isdisjoint(_STATE_WORDS) else list(_states(sentence, voice, time))
        if not has.isdisjoint(_ACT_WORDS):
            found += _acts(sentence, voice, time)
        if not found and ":" in sentence and (field := _field(sentence, record, time)):
            found.append(field)
        if not (found and any(each.weight for each in found)) and (event := _event(sentence, has, voice)):
            found.append(event)
        for clause, each in enumerate(found):
            yield Statement(*each[:-4], _party(each, record, source, start), start, end, clause)


def _party(statement: Statement, record: Record, source: str, start: int) -> Party:
    """Where somebody lives or works, or what they did, is theirs in whatever paper it stands."""
    if statement.slot in ("event", "job") or statement.name in ("I", voice_of(record)):
        return Party()
    return party_at(record, source, start, statement.subject)


def _states(sentence: str, voice: str, time: str) -> Iterator[Statement]:
    """ "The launch is on 3 March", "has moved to 10 April" or "was cancelled"."""
    for match in _STATE.finditer(sentence):
        # "The rent was $900" does not say what it is.
        is_current = match["verb"] not in (None, "was", "were") or _IS_STATUS.match(sentence, match.end())
        if (is_current and match["verb"]) or match.lastgroup != "adverbs":
            subject = _subject_before(sentence[: match.start()])
            if subject and (found := _predicated(subject, match, voice, time)):
                yield found


def _subject_before(text: str) -> str:
    """The words since the clause began, if they are few."""
    last = text.rsplit(" ", _SUBJECT_WORDS + 1)[-_SUBJECT_WORDS - 1 :]
    for n in reversed(range(len(last))):
        is_told = n > 0 and last[n - 1] in ("tells", "told")
        if last[n].endswith((",", ":", ";", "–", "—")) or last[n].lower() in _OPENS_A_CLAUSE or is_told:
            return " ".join(last[n + 1 :])
    return text if len(last) <= _SUBJECT_WORDS else ""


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
    if match["ended"]:  # not "Remove expired domains"
        return (
            None if negated or not (match["verb"] or _AFTER_AN_END.match(rest)) else about._replace(cue="end", weight=4)
        )
    if role or personal:
        place = _PROPER.match(rest)
        if not place or (role == "joined" and not rest.startswith(" as ", place.end())):  # one can join a club too
            return None
        cue = "end" if role in ("left", "quit") or "no longer" in adverbs else "change" if role == "joined" else cue
        slot = "place" if not role or role.startswith("live") else "job"
        return about._replace(slot=slot, value=subject_key(place[0]), cue=cue, weight=3, said=place[0])
    if match["changed"]:
        return _valued(about, rest, time, moved=match["changed"].startswith(("moved", "relocated")))
    if rest.startswith(("the ", "our ")) and _PROPER.fullmatch(subject) and not subject.startswith(("The ", "the ")):
        office = _about(_clause(rest), voice)  # "Dana is the project lead" is about the project lead
        cue = "change" if " new " in rest else cue
        return office and Statement(office.subject, office.name, "name", about.subject, cue, negated, 2, subject)
    return _valued(about, rest, time)


def _about(subject: str, voice: str) -> Statement | None:
    if _NO_SUBJECT.match(subject):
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
    dates = dates_in(Evidence(rest[:50], time)) if _MAY_BE_A_DATE.match(said) else []
    dated = next((each for each in dates if each.start <= lead.end() + len("Wednesday, ")), None)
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
    if not field or field[1].lower() in _NOT_A_FIELD or sentence[field.end() :].count(" ") > 4:
        return None
    about = _about(field[1], "")
    found = about and _valued(about, sentence[field.end() :], time)
    return found if found and found.slot != "words" and not (record.label.extracted and found.slot == "name") else None


def _event(sentence: str, has: set[str], voice: str) -> Statement | None:
    """That someone did something, or anything that is tied to a day close by."""
    if len(has) < 3:
        return None
    dated = not has.isdisjoint(_WHEN_WORDS) and bool(_WHEN.search(sentence))
    has_verb = "ed " in sentence or not has.isdisjoint(_EVENT_WORDS)
    event = has_verb and (_NOTED_EVENT.match(sentence) or _EVENT.search(sentence))
    if not event:
        return Statement(f"{voice}: {sentence}", voice, "event", weight=1) if dated and len(has) > 5 else None
    weight = 1 + 2 * dated + bool(event["milestone"] or event["stopped"])
    return Statement(f"{voice}: {sentence}", voice, "event", cue="end" if event["stopped"] else "", weight=weight)

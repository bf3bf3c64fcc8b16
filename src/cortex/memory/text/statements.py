"""Turns a question and its answer into a statement for the oracle. Rules do it, and rough grammar is enough."""

import re

from cortex.memory.text.words import AUXILIARIES

_BE = "is|are|was|were|am"
_DO = "do|does|did"
_AUXILIARY = "|".join(sorted(AUXILIARIES))
_PREPOSITION = "in|on|at|to|for|from|by|with|of|about|during|under|into|after|before|between|through|over|as"
_WH = r"how (?:many|much|long|old|often|far|large|big)|what|which|whose|whom|who|when|where|why|how"
_FRONTED = re.compile(
    rf"(?P<lead>[^,]*, )??(?:(?P<by>{_PREPOSITION}) )?(?P<wh>{_WH})(?: |(?='s))"
    rf"(?:(?P<noun>(?:(?!\w+ed |that |who )\S+ ){{0,6}}?)(?P<aux>{_AUXILIARY}|'s) )?(?P<rest>.*)",
    re.IGNORECASE,
)
_IN_PLACE = re.compile(
    r"\b(?:how (?:many|much)|(?:what|which) (?:year|date)|what|whom|who|which|when|where)\b", re.IGNORECASE
)
_YES_OR_NO = re.compile(rf"(?P<aux>{_AUXILIARY})(?:n't)? (?P<rest>.+)", re.IGNORECASE)
_PARTICIPLE = re.compile(
    r"(?<!\bthe )(?<!\ba )\b(?:[a-z]{2,}ed|[a-z]{3,}ing|born|built|made|held|known|found|written|taken|given|sold|sent"
    r"|done|seen|been|won|lost|paid|put|set|led|able|be)\b"
)
_SUBJECT = re.compile(
    r"(?:(?:[Tt]he|[Aa]n?|my|our|his|her|their) )?(?:[A-Z][\w.-]*(?: (?:and )?[A-Z][\w.-]*)*|\w+)(?:'s \w+)?"
)
_JOINED_BY = {"when": "in", "where": "in", "why": "because of", "how": "by", "how long": "for"}


def as_statement(question: str, answer: str) -> str:
    asked, answer = _plain(question), answer.strip().rstrip(".")
    if not (found := _FRONTED.fullmatch(asked)):
        places = list(_IN_PLACE.finditer(asked))
        return f"{asked[: places[-1].start()]}{answer}{asked[places[-1].end() :]}." if places else f"{asked}: {answer}."
    lead, by, noun, aux, rest = (found[part] or "" for part in ("lead", "by", "noun", "aux", "rest"))
    wh, aux = found["wh"].lower(), aux.replace("'s", "is")
    if wh in ("how many", "how much") and noun and noun.strip() not in answer:
        answer = f"{answer} {noun.strip()}"
    by = by or _JOINED_BY.get(wh, "") or "in" * (noun.strip() in ("year", "month", "century", "decade"))
    if by and not re.match(rf"(?:{_PREPOSITION}|because|since)\b", answer, re.IGNORECASE):
        answer = f"{by.lower()} {answer}"
    if not aux and wh in ("what", "which") and (verb := _PARTICIPLE.search(rest)) and verb.start() < 30:
        rest = rest[verb.start() :]  # the answer stands for "what treaty"
    if not aux or (
        not by and not re.fullmatch(_DO, aux) and re.match(rf"{_PARTICIPLE.pattern}|(?:{_PREPOSITION}|not) ", rest)
    ):
        words = [answer, aux, rest]  # the answer is the subject
    else:
        words = [_uninverted(aux, rest), answer]
    statement = " ".join(filter(None, [lead.strip(), *words]))
    return f"{statement[:1].upper()}{statement[1:]}."


def as_assertion(question: str) -> str | None:
    """What "yes" asserts, if the question takes a yes or a no."""
    if not (found := _YES_OR_NO.fullmatch(_plain(question))):
        return None
    aux, rest = found["aux"].lower(), found["rest"]
    subject = _SUBJECT.match(rest)
    if subject and not _PARTICIPLE.search(rest):
        statement = f"{subject[0]} {aux}{rest[subject.end() :]}"
    else:
        statement = _uninverted(aux, rest)
    return f"{statement[:1].upper()}{statement[1:]}."


def _plain(question: str) -> str:
    return " ".join(question.replace("’", "'").split()).rstrip("?. ")


def _uninverted(aux: str, rest: str) -> str:
    """ "was" and "the bridge built" give "the bridge was built"."""
    if re.fullmatch(_DO, aux):
        return rest
    verb = _PARTICIPLE.search(rest, 1)
    if verb and not re.search(rf"\b(?:{_BE}|that|who|which|where)\b", rest[: verb.start()]):
        return f"{rest[: verb.start()]}{aux} {rest[verb.start() :]}"
    subject = _SUBJECT.match(rest)
    leads = subject and (subject[0] == "there" or not re.fullmatch(_BE, aux))
    return f"{subject[0]} {aux}{rest[subject.end() :]}" if subject and leads else f"{rest} {aux}"

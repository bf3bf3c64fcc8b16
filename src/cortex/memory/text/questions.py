"""What kind of answer a question wants."""

import re
import unicodedata
from enum import Enum

from cortex.memory.text.words import AUXILIARIES

_AUXILIARY = rf"(?:{'|'.join(sorted(AUXILIARIES))})(?:n['’]t)?"
_PROCEDURE = re.compile(rf"\bhow (?:to|{_AUXILIARY} (?:i|we|you|one))\b|^what (?:do|does) .* do\W*$|^tell me about")
_EXPLANATION = re.compile(rf"\bwhy\b|\bhow (?:come|{_AUXILIARY})\b|^(?:explain|describe)\b")
_YES_OR_NO = re.compile(
    rf"(?:{_AUXILIARY}|can['’]t|won['’]t)\b(?! you\b)(?!.*\b(?:or(?! not)|what|which|tell me|know)\b)"
)

_OPENING = rf"(?:what|which|who|whose|when|where|why|how|{_AUXILIARY})(?:['’]?s)?\b"
_NEXT_CLAUSE = re.compile(rf"(?:(?<=\?) +(?:and )?|,? and (?:also |tell me )?)(?={_OPENING} \w)", re.IGNORECASE)
_POINTER = re.compile(
    r"\b(?:its?|they|them|their|s?he|him|his|her)\b|\b(?:that|those|there)(?: \w\w\w?)?\W*$|^(?:and|what about)\b",
    re.IGNORECASE,
)


class Shape(Enum):
    FACT = "a few words"
    EXPLANATION = "the sentences that explain, with the key words marked if the reader finds them"
    VERDICT = "the sentences that decide it: no few words are a procedure, a description, or a yes or a no"


def shape_of(question: str) -> Shape:
    asked = " ".join(question.lower().split())
    if _PROCEDURE.search(asked):
        return Shape.VERDICT
    if _EXPLANATION.search(asked):
        return Shape.EXPLANATION
    return Shape.VERDICT if _YES_OR_NO.match(asked) else Shape.FACT


def is_yes_or_no(question: str) -> bool:
    return bool(_YES_OR_NO.match(" ".join(question.lower().split())))


def is_well_formed(question: str) -> bool:
    """Written as a sentence, and not as it might be typed into a search box."""
    return question[:1].isupper() and question.rstrip().endswith("?")


def clauses_of(question: str) -> list[str]:
    """ "How long is it and is there a fee" asks two things. "Who bought the mill and was jailed" asks one."""
    clauses = _NEXT_CLAUSE.split(question)
    is_subject_shared = re.match(r"(?i)(?:who|what|which)\b", question) and re.search(
        rf" and {_AUXILIARY} (?!(?:there|the|it|i|we|they|s?he|my|our|an?)\b)[a-z]", question
    )
    return [question] if is_subject_shared or min(len(clause.split()) for clause in clauses) < 2 else clauses


def timeless(question: str) -> str:
    """Without "now", which the text seldom has. The newest word wins in any case."""
    return re.sub(r"(?i) (?:(?:right )?now|currently|these days|nowadays)\b", "", question)


def refers_back(question: str) -> bool:
    return bool(_POINTER.search(question))


def patterns(*alternatives: str) -> list[re.Pattern[str]]:
    return [re.compile(each, re.IGNORECASE) for each in alternatives]


def match(wordings: list[re.Pattern[str]], asked: str) -> dict[str, str] | None:
    """The named parts of the first pattern that fits. Never empty, so that it is true."""
    found = next(filter(None, (pattern.fullmatch(asked) for pattern in wordings)), None)
    return found and {"whole": asked} | found.groupdict("")


def in_latin_script(question: str) -> bool:
    letters = [unicodedata.name(character, "").startswith("LATIN") for character in question if character.isalpha()]
    return 2 * sum(letters) >= len(letters)

"""Prepares passages for the models, which see one at a time and know nothing of the document around it."""

import re
from functools import reduce
from typing import NamedTuple

from cortex.memory.answer.readers.prose import Prose, as_prose
from cortex.memory.answer.readers.sources import same_form
from cortex.memory.answer.readers.subjects import Subjects
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import same_document

_TUNED = LOCK.answers
_ROLE = r"(?P<role>[A-Za-z]+(?: [A-Z][a-z]+)?)"
# How a document gives a party another name: NAME (the "Tenant"), NAME, hereinafter the Tenant, and Tenant: NAME.
_DEFINITIONS = (
    rf"""NAME(?:,(?:(?! and )[^()]){{0,100}})?\W{{0,3}}\s\([a-z ,]*(?:the\s+["“‘'*]*|["“‘'*]+){_ROLE}["”’'*]*\)""",
    rf"""NAME,?\s+(?:hereinafter[a-z ]*|as|as the)\s+["“]?(?=[A-Z]){_ROLE}""",
    rf"""\b(?=[A-Z]){_ROLE}\**:\**\s+NAME""",
)


class Excerpt(NamedTuple):
    passage: Passage
    question: str
    """The question in this document's terms."""
    nameless: str
    """The same without the names of those whom the whole passage is about."""
    preface: str
    """What to know before reading. No answer is taken from it."""
    prose: Prose


def excerpt_of(passage: Passage, question: str, subjects: Subjects) -> Excerpt:
    label = passage.label
    lines = [title for title in (label.title, passage.heading) if title and title not in passage.text[:200]]
    owners = []
    for name in subjects.names:
        mention, spelt = subjects.mention(name, passage) or passage, name.pattern
        role = None if name.spelling.isdigit() else _role(spelt, mention)
        uses = len(re.findall(spelt, passage.text))
        if role and len(re.findall(rf"\b{role}\b", passage.text)) > uses:
            question = re.sub(rf"(?:\bthe )?{spelt}", f"the {role}", question)
        elif subjects.is_form and not uses and same_document(mention, passage):
            question = _without(question, spelt)
        elif uses and (subjects.is_form or _opens_its_file(passage)):
            owners.append(spelt)
        elif not name.is_in("\n".join([*lines, label.author or "", passage.text])) and _heads(mention, passage):
            lines.insert(0, name.spelling)
    lines += [f"{label.author}:"] if label.author else []
    preface = "".join(" ".join(line.split())[: _TUNED.preface_characters] + "\n" for line in dict.fromkeys(lines))
    return Excerpt(passage, question, reduce(_without, owners, question), preface, as_prose(passage))


def _heads(mention: Passage, passage: Passage) -> bool:
    """A name in the file's name or its first lines is as good as a title, unless the file goes on to repeat itself."""
    return mention is passage or (_opens_its_file(mention) and not same_form(mention, passage))


def _opens_its_file(passage: Passage) -> bool:
    return passage.placement.position == passage.ordinal == 0


def _role(spelt: str, mention: Passage) -> str | None:
    definitions = (re.search(pattern.replace("NAME", spelt), mention.text) for pattern in _DEFINITIONS)
    return next((definition["role"] for definition in definitions if definition), None)


def _without(question: str, spelt: str) -> str:
    question = re.sub(rf"(\w+) #?(?=\d){spelt}", r"the \1", question).replace("the the", "the")
    question = re.sub(rf"(?:\bthe )?{spelt}['’]s?", "the", question)
    question = re.sub(rf" (?:for|with|of|by|from|to|at|in|on|under) (?:the )?{spelt}(?=\W*$)", "", question)
    question = re.sub(rf"\bthe {spelt}(?= \w)", "the", question)
    return re.sub(rf"(?:\bthe )?{spelt}", "the party", question)

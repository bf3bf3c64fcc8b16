"""Makes a question stand alone, corrects its spelling, and takes it apart if it asks several things."""

from collections.abc import Sequence

from cortex.errors import InputError
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.llm import prompts
from cortex.memory.lock import LOCK
from cortex.memory.search.spelling import corrected
from cortex.memory.text.analyzer import content_terms
from cortex.memory.text.questions import clauses_of, refers_back
from cortex.memory.text.whitespace import collapse_whitespace
from cortex.memory.text.words import stems

Turn = tuple[str, str]
"""A role, and what it said."""

_TUNED = LOCK.conversation


def understand(inquiry: Inquiry, question: str, history: Sequence[Turn]) -> str:
    question = standing_alone(inquiry, collapse_whitespace(question), history)
    return corrected(inquiry.corpus, question, lambda word: inquiry.models.reranker.knows(word))


def standing_alone(inquiry: Inquiry, question: str, history: Sequence[Turn]) -> str:
    """Words are added from the conversation, and none is taken away."""
    turns = [(role, collapse_whitespace(said)[: _TUNED.characters]) for role, said in history[-_TUNED.turns :]]
    if not (earlier := [said for role, said in turns if role == "user"]):
        return question
    if inquiry.choir.is_present():
        [reply] = inquiry.choir.reply([prompts.rewriting(turns, question)])
        rewritten = reply.text.partition("\n")[0][: LOCK.answers.max_question_characters]
        own, added = stems(question), stems(rewritten) - stems(question)
        is_grounded = len(added & stems(" ".join(said for _, said in turns))) >= _TUNED.own_words * len(added) > 0
        if is_grounded and (own & stems(rewritten) or not own):  # or it has asked an earlier question again
            return rewritten if own <= stems(rewritten) else f"{rewritten} ({question})"
    return f"{earlier[-1].rstrip('?')}? {question}" if refers_back(question) else question


def parts_of(inquiry: Inquiry, question: str) -> list[str]:
    """Each thing that it asks, as a question of its own."""
    first, *later = clauses_of(question)
    if len(later) >= LOCK.plans.steps:
        raise InputError(f"The question asks {len(later) + 1} things. Ask at most {LOCK.plans.steps} at a time.")
    return [first, *(standing_alone(inquiry, clause, [("user", first)]) for clause in later)]


def hops_of(inquiry: Inquiry, question: str) -> list[str]:
    """The model's steps to an answer, in which #1 stands for the first one's. They must keep to the question."""
    asked = set(content_terms(question))
    if len(asked) < LOCK.plans.fewest_hop_words or inquiry.meter.is_over or not inquiry.choir.is_present():
        return []
    [reply] = inquiry.choir.reply([prompts.splitting(question)])
    return (
        [line.lstrip("123456789. ") for line in reply.text.splitlines()]
        if 2 * len(asked.intersection(content_terms(reply.text))) > len(asked)
        else []
    )

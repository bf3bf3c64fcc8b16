"""cortex-memory: the last thing that the user said, put to the memory as a question in its conversation."""

import json
import re

from pydantic_core import to_jsonable_python

from cortex.memory import Answer, Claim, Link, Quote
from cortex.server.chat.replies import Ending, FinishReason, Piece, Pieces
from cortex.server.chat.request import ChatRequest, unsupported
from cortex.server.operations import Operations, Turn
from cortex.server.problems import Problem

# No tokenizer takes part, so words stand for tokens.
_WORD = re.compile(r"\S+")
# Chat programs draw replies as Markdown, where these would let a document load an image or forge a link.
_MARKUP = re.compile(r"(?<=\])[(:]|(?<=!)\[|<(?=[A-Za-z/!?])")


async def answer(operations: Operations, request: ChatRequest) -> Pieces:
    if request.response_format and request.response_format.json_schema:
        raise unsupported("response_format.json_schema", "With cortex-memory, json_object gives the whole answer.")
    if request.messages[-1].role != "user":
        raise Problem(400, "For cortex-memory, the last message must be the user's question.", param="messages")
    *earlier, last = request.messages
    # What follows a reply's first paragraph is its quotes.
    history = [
        Turn(role=said.role, content=said.text.partition("\n\n[1] ")[0])
        for said in earlier
        if said.role in ("user", "assistant")
    ]
    result = await operations.ask(last.text, request.budget, history=history)
    record = to_jsonable_python(result)  # as `to_dict` gives it, in a fraction of the time
    text, finish_reason = _cut(json.dumps(record) if request.required_schema else cited(result), request)
    ending = Ending(text, finish_reason, len(result.question.split()), 0, len(text.split()), record)
    return _at_once([(index, piece) for index in range(request.choices) for piece in (text, ending)])


def cited(answer: Answer) -> str:
    """The answer or the refusal, then the numbered quotes, then how much was read."""
    judged: dict[Quote, bool] = {}
    statements: list[Claim | Link] = [*answer.claims, *answer.connections, *filter(None, [answer.guess])]
    for statement in statements:
        for quote in statement.quotes:
            judged[quote] = judged.get(quote) or statement.closure == "oracle"
    if answer.refusal and answer.guess:
        lines = [f"{_inert(answer.refusal.message)} The closest that the text comes: {_inert(answer.guess.text)}"]
    elif answer.refusal:
        lines = [f"No answer. {_inert(answer.refusal.message)}"]
    else:
        lines = [" ".join([_inert(answer.text or ""), *(f"[{number}]" for number in range(1, len(judged) + 1))])]
    lines[0] += "".join(f" (This replaced: {_inert(claim.text)})" for claim in answer.replaced)
    lines[0] += f" (Understood as: {_inert(answer.understood)})" if answer.understood else ""
    for number, quote in enumerate(judged, 1):
        lines.append(f"[{number}] “{_inert(quote.text)}” ({_inert(_citation(quote, judged[quote]))})")
    unseen = f" {len(answer.report.unseen):,} file(s) could not be read in full." * bool(answer.report.unseen)
    return "\n\n".join([*lines, " ".join([f"{answer.extent}.{unseen}", *map(_inert, answer.notes)])])


def _citation(quote: Quote, judged: bool) -> str:
    details = [
        f"{quote.source}:{quote.line}" if quote.line else quote.source,
        quote.page and f"page {quote.page}",
        quote.time and quote.time[:10],
        quote.model_written and "written by a model",
        quote.ocr and "read by OCR",
        quote.file_state and f"file since {quote.file_state}",
        judged and "supports the answer in a model's judgement",
    ]
    return ", ".join(detail for detail in details if isinstance(detail, str))


def _inert(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()).replace("\\", "\\\\"))


def _cut(text: str, request: ChatRequest) -> tuple[str, FinishReason]:
    text = text[: min((text.index(stop) for stop in request.stops if stop in text), default=None)]
    words = list(_WORD.finditer(text))
    if request.token_limit and len(words) > request.token_limit:
        return text[: words[request.token_limit - 1].end()], "length"
    return text, "stop"


async def _at_once(pieces: list[Piece]) -> Pieces:
    yield pieces

"""The recall worker: asks a memory, and gives back its quotes."""

from typing import TYPE_CHECKING

from cortex.engine.workers.task import WorkerError

if TYPE_CHECKING:
    from cortex.memory import Memory, Quote


def recall(question: str, memory: "Memory") -> str:
    answer = memory.ask(question)
    quotes = dict.fromkeys(_cited(quote) for claim in answer.claims for quote in claim.quotes)
    if not quotes:
        # Not the refusal's own message or its nearest passages: an error must carry none of the user's text.
        raise WorkerError("The memory holds no answer to that.")
    conflict = answer.refusal is not None and answer.refusal.kind == "conflict"
    return "\n".join(["The sources disagree:", *quotes] if conflict else quotes)


def _cited(quote: "Quote") -> str:
    place = quote.source + (f":{quote.line}" if quote.line else "")
    details = (
        place,
        quote.page and f"page {quote.page}",
        quote.time,
        quote.model_written and "model-written",
        quote.ocr and "read by OCR",
    )
    state = quote.file_state and f"file since {quote.file_state}"
    return f'"{quote.text}" ({", ".join(detail for detail in (*details, state) if detail)})'

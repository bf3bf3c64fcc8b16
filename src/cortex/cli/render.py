"""How the memory's results look in a terminal."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from rich.filesize import decimal
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cortex.cli.terminal import printable, stdout
from cortex.memory import (
    Added,
    Answer,
    Audit,
    CachedMemory,
    Calibration,
    Claim,
    Hit,
    Quote,
    Status,
    Unseen,
    collapse_whitespace,
    matching_words,
)
from cortex.verify import find_span

_JUDGED = " · a model's judgement, not a proof"
_EXHAUSTED = "budget_exhausted"
_UNSEEN_SHOWN = 5
_PREVIEW_CHARACTERS = 320
_SKIPPED = {"key": "key file", "binary": "binary file", "link": "link", "ignored": "git-ignored item"}
_SKIPPED |= {"backup": "backup file", "cortex": "Cortex output file", "trashed": "spam or trashed item"}
_SKIPPED |= {"exported": "exported folder", "picture": "textless picture"}


def answer(result: Answer, explain: bool = False, refusing: str = "No answer.", granting: str = "") -> None:
    if explain and result.plan:
        _plan(result.plan)
    if result.understood:
        stdout.print(printable(f"Understood as: {result.understood}\n", "dim"))
    if result.refusal and result.guess:
        stdout.print(printable(result.refusal.message, "bold yellow"))
        stdout.print(printable(f"The closest that the text comes: {collapse_whitespace(result.guess.text)}"))
        _claim(result.guess)
    elif result.refusal:
        stdout.print(printable(f"{refusing} ", "bold yellow") + printable(result.refusal.message))
    else:
        stdout.print(printable(granting + (result.text or ""), "bold"))
    for claim in _merged(result.claims):
        if claim in result.replaced:
            stdout.print(printable(f"\nThis replaced: {collapse_whitespace(claim.text)}", "dim"))
        _claim(claim)
    for link in result.connections:
        stdout.print(
            printable(f"\n  ↔ {collapse_whitespace(link.text)}")
            + printable(_JUDGED * (link.closure == "oracle"), "magenta")
        )
        for quote in link.quotes:
            quoted(printable(collapse_whitespace(quote.text)), quote)
    if result.nearest and not result.claims and not result.guess:
        stdout.print("\nThe nearest passages:")
        for hit in result.nearest:
            quoted(_preview(hit.text, result.question), hit)
    if explain and result.dropped:
        stdout.print("\nDropped:")
        _list(result.dropped)
    stdout.print()
    _honesty(result, explain)


def calibration(result: Calibration) -> None:
    lengths = list(dict.fromkeys(length for scores in result.accuracy.values() for length in scores))
    table = Table("Questions", *(f"{int(each):,}" for each in lengths), "Window", box=None, pad_edge=False)
    for arm, scores in result.accuracy.items():
        window = f"{result.windows[arm]:,} tokens" if result.windows[arm] else "none"
        table.add_row(arm, *(f"{scores[each]:.0%}" if each in scores else "" for each in lengths), window)
    stdout.print(printable(f"How often {result.model} was right, by the tokens that it was shown:\n"), table)
    stdout.print(f"\nIt will be shown up to {result.seat_tokens:,} tokens at a time.")


def hits(found: Sequence[Hit], query: str) -> None:
    if not found:
        stdout.print("No passage has any of those words.")
    for rank, hit in enumerate(found, 1):
        stdout.print(printable(f"{rank}. ", "bold") + citation(hit))
        stdout.print(Padding(_preview(hit.text, query), (0, 0, rank < len(found), 3), expand=False))


def excerpt(quote: Quote) -> None:
    stdout.print(citation(quote) + printable(f" · {quote.record_id} · added {quote.added_at[:10]}\n", "dim"))
    stdout.print(printable(re.sub(r"\r\n?", "\n", quote.text)), soft_wrap=True)


def added(result: Added) -> None:
    counts = {
        "added": result.added,
        "changed": result.changed,
        "renamed": len(result.renamed),
        "moved": len(result.moved),
        "retired": len(result.retired),
        "unchanged": result.unchanged,
    }
    done = ", ".join(f"{counted(count, 'file')} {what}" for what, count in counts.items() if count)
    stdout.print(printable(f"{done or 'Nothing added'}.", "bold"))
    _list(f"renamed  {old} → {new}" for old, new in result.renamed.items())
    _list(f"moved    {source} to the scope {scope}" for source, scope in result.moved.items())
    _list(f"retired  {source}" for source in result.retired)
    if result.skipped:
        skipped = (_skipped(why, count) for why, count in result.skipped.items())
        stdout.print(printable(f"Skipped {', '.join(skipped)}.", "dim"))
    unread(result.unseen)


def _skipped(why: str, count: int) -> str:
    return f"{counted(count, 'file')} {why}" if " " in why else counted(count, _SKIPPED.get(why, f"{why} item"))


def status(result: Status, cached: Sequence[CachedMemory] = ()) -> None:
    history = f", and {counted(result.retired_records, 'retired record')}" if result.retired_records else ""
    rows = {
        "Memory": result.folder,
        "Holds": f"{decimal(result.text_bytes)} of text in {counted(result.files, 'file')}",
        "Records": f"{result.records:,}{history}",
        "On disk": decimal(result.disk_bytes) + ", encrypted" * result.encrypted,
        "Root": result.root,
        "Key": result.key,
    }
    if result.scopes:
        rows["Scopes"] = ", ".join(f"{name} ({count:,})" for name, count in result.scopes.items())
    for name, value in rows.items():
        stdout.print(printable(f"{name:<9}", "bold") + printable(value), soft_wrap=True)
    if cached:
        stdout.print("Copies that `ask QUESTION PATH` keeps, and that you may delete:")
    for each in cached:
        until = f"{datetime.fromisoformat(each.expires).astimezone():%Y-%m-%d %H:%M}"
        _list([f"{', '.join(each.paths)}: {decimal(each.text_bytes)} of text, until {until}, in {each.folder}"])
    unread(result.unseen)


def audit(result: Audit) -> None:
    if result.ok:
        summary = printable(f"All {result.entries:,} entries match their hashes.\nRoot {result.root}")
        stdout.print(printable("Intact. ", "bold green") + summary, soft_wrap=True)
        if result.erased:
            stdout.print(f"Erased, and left as tombstones: {result.erased:,}.")
        for name in result.rebuilt:
            stdout.print(f"The {name} was damaged, and has been made again from the tape.")
    else:
        stdout.print(printable("Damaged.", "bold red"))
        _list(": ".join(filter(None, (each.source, each.record_id, each.problem))) for each in result.damaged)


def _plan(plan: dict[str, Any]) -> None:
    stdout.print(printable(f"Plan: {plan['shape']}, by {'the model' if plan['by'] == 'model' else 'rules'}", "dim"))
    for number, step in enumerate(plan["steps"], 1):
        details = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in list(step.items())[1:])
        stdout.print(printable(f"  {number}. {step['primitive']}({', '.join(details)})", "dim"), soft_wrap=True)
    stdout.print()


def _merged(claims: Sequence[Claim]) -> Iterator[Claim]:
    """The items of a list may share a quote or a heading, which is shown once."""
    shown = set[Quote]()
    for claim in claims:
        yield (
            replace(claim, quotes=[quote for quote in claim.quotes if quote not in shown])
            if claim.closure == "verbatim" and not shown.isdisjoint(claim.quotes)
            else claim
        )
        shown.update(claim.quotes)


def _claim(claim: Claim) -> None:
    if claim.closure != "verbatim":
        how = printable(_JUDGED, "magenta") if claim.closure == "oracle" else printable(" · worked out from:", "dim")
        stdout.print(printable(f"\n  {collapse_whitespace(claim.text)}") + how)
    for quote in claim.quotes:
        text = printable(collapse_whitespace(quote.text))
        span = find_span(printable(collapse_whitespace(claim.text)).plain, text.plain)
        if span and span != (0, len(text)):
            text.stylize("bold underline green", *span)
        quoted(text, quote)


def quoted(text: Text, quote: Quote) -> None:
    stdout.print()
    for line in text.wrap(stdout, max(stdout.width - 4, 20)):
        line.rstrip()
        stdout.print(Text.assemble(("  │ ", "dim"), line), soft_wrap=True)
    stdout.print(Text.assemble(("  └ ", "dim"), citation(quote)), soft_wrap=True)


def citation(quote: Quote) -> Text:
    place = quote.source + (f":{quote.line}" if quote.line else "")
    details = (quote.part, quote.page and f"page {quote.page}", quote.author, quote.time and quote.time[:16])
    cited = printable(collapse_whitespace(place), "cyan")
    cited += printable("".join(f" · {collapse_whitespace(detail)}" for detail in details if detail), "not bold default")
    cited += printable(" · model-written" * quote.model_written, "magenta")
    cited += printable(" · read by OCR" * quote.ocr, "yellow")
    return cited + printable(f" · file since {quote.file_state}" if quote.file_state else "", "yellow")


def _preview(passage: str, query: str) -> Text:
    """The stretch of a passage that has the most of the query's words, with those in bold."""
    text = printable(collapse_whitespace(passage))
    found = matching_words(query, text.plain)
    for span in found:
        text.stylize("bold", *span)
    if len(text) <= _PREVIEW_CHARACTERS:
        return text
    starts = [0, *(text.plain.rfind(" ", 0, max(start - 40, 0)) + 1 for start, _ in found)]
    start = max(starts, key=lambda at: len({text.plain[a:b].lower() for a, b in found if at <= a < at + 280}))
    end = start + _PREVIEW_CHARACTERS
    return Text("…" * bool(start)) + text[start:end] + Text("…" * (end < len(text)))


def _honesty(result: Answer, explain: bool) -> None:
    report, certified, estimate = result.report, result.certificate is not None, result.estimate
    facts = [f"{min(result.confidence, 0.99):.0%} sure"] if result.confidence else []
    facts.append(result.extent)
    if certified and not estimate:
        facts.append(counted(report.independent_sources, "independent source"))
    if report.residuum_lower_bound:
        facts.append(f"at least {counted(report.residuum_lower_bound, 'matching passage')} not read")
    if report.dropped_claims:
        facts.append(f"{counted(report.dropped_claims, 'claim')} dropped")
    stdout.print(printable(" · ".join(facts + ["quotes verified"] * certified), "dim"))
    for note in result.notes:
        stdout.print(printable(note, "dim"))
    if (step := report.next_step) and (explain or estimate or (result.refusal and result.refusal.kind == _EXHAUSTED)):
        seconds = f", about {step['seconds']:,g} s," if step["seconds"] else ""
        stdout.print(printable(f"--budget {step['tokens']}{seconds} would give {step['gives']}.", "dim"))
    unread(report.unseen, _UNSEEN_SHOWN)


def unread(unseen: Sequence[Unseen], limit: int | None = None) -> None:
    if unseen:
        stdout.print(printable("Could not read:", "yellow"))
        _list(f"{each.source}{_parts(each.parts)}: {each.cause}" for each in unseen[:limit])
        _list([f"and {len(unseen) - limit:,} more"] if limit and len(unseen) > limit else [])


def _parts(parts: Sequence[str]) -> str:
    more = f" and {len(parts) - _UNSEEN_SHOWN:,} more" if len(parts) > _UNSEEN_SHOWN else ""
    return f" ({', '.join(parts[:_UNSEEN_SHOWN])}{more})" if parts else ""


def _list(lines: Iterable[str]) -> None:
    if text := "\n".join(f"  {collapse_whitespace(line)}" for line in lines):
        stdout.print(printable(text), soft_wrap=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

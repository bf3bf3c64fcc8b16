"""The daily report of what helped: a page of Markdown and a plot."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from cortex.errors import StorageError
from cortex.focus.files import write_whole
from cortex.focus.policy.effects import LEAST_TRIALS, Effect, Logged, effects
from cortex.focus.policy.log import History, Log, read_log
from cortex.folders import make_private

_COLOURS = {"helps": "tab:green", "harms": "tab:red"}
_HOW_TO_READ = f"""\
A reward runs from 0 to 1: it measures recovery, steady work and tidiness in the minutes after a decision. An effect is
the mean reward with a card less that with no action, over the decisions at which both could have been drawn. IPS,
self-normalised and doubly robust are three estimates of it, and the last is the steadiest. The interval is for the
effect itself. With 95% confidence, all intervals of all your reports hold at once, so you may read one every day.
A row needs {LEAST_TRIALS} of the card and {LEAST_TRIALS} of no action."""


@dataclass(frozen=True)
class Report:
    file: Path
    plot: Path | None  # None until a card can be compared with no action
    summary: str
    decisions: int
    rewarded: int
    effects: list[Effect]
    markdown: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"file": str(self.file), "plot": self.plot and str(self.plot)}


def report_due(folder: Path, now: float) -> bool:
    return not _page(folder, now).exists() and bool(Log(folder).files())


def write_report(folder: Path, now: float) -> Report:
    """It covers the whole log, and only reads it, so another process may be writing."""
    history, file = read_log(folder), _page(folder, now)
    found, plot = effects(Logged.of(history)), file.with_suffix(".png")
    summary = _summary(found)
    compared = [effect for effect in found if effect.low is not None]
    comparison = [_effects_table(compared), f"![Each card's effect, with its interval]({plot.name})", _HOW_TO_READ]
    parts = [
        f"# What helped, up to {date.fromtimestamp(now)}",
        summary,
        *(comparison if compared else []),
        "## What happened",
        _tally(history),
    ]
    markdown = "\n\n".join(parts) + "\n"
    try:
        make_private(file.parent)
        if compared:  # drawing loads a large library into a session that runs all day
            _draw(found, plot)
        write_whole(file, markdown)
    except OSError as error:
        raise StorageError(f"The report {file} cannot be written: {error.strerror}.") from error
    return Report(
        file, plot if compared else None, summary, len(history.decisions), len(history.rewards), found, markdown
    )


def _page(folder: Path, now: float) -> Path:
    return folder / "reports" / f"causal_{date.fromtimestamp(now)}.md"


def _name(arm: str) -> str:
    return arm.replace("_", " ").capitalize()


def _summary(found: list[Effect]) -> str:
    said = []
    for verdict, phrase in (("helps", "Better"), ("harms", "Worse")):
        if names := [_name(effect.arm).lower() for effect in found if effect.verdict == verdict]:
            said.append(f"{phrase} than no action: {', '.join(names)}.")
    if any(effect.verdict == "unclear" for effect in found):
        return " ".join(said) or "No card has yet been shown to do better or worse than no action."
    return " ".join(said) or "There is too little data to compare any card with no action."


def _table(heads: str, rows: list[list[object]]) -> str:
    names: list[object] = [*heads.split(", ")]
    lines: list[list[object]] = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in lines)


def _effects_table(found: list[Effect]) -> str:
    rows: list[list[object]] = []
    for effect in found:
        figures = [
            "" if value is None else f"{value:+.2f}" for value in (effect.ips, effect.snips, effect.doubly_robust)
        ]
        interval = "" if effect.low is None else f"{effect.low:+.2f} to {effect.high:+.2f}"
        rows.append([_name(effect.arm), effect.tried, effect.controls, *figures, interval, effect.verdict])
    return _table("Card, Drawn, No action, IPS, Self-normalised, Doubly robust, Interval, Verdict", rows)


def _tally(history: History) -> str:
    counts: dict[str, Counter[str]] = {}
    rewards: dict[str, list[float]] = {}
    for key, decision in history.decisions.items():
        counts.setdefault(decision.arm, Counter()).update(["drawn", *history.reactions[key]])
        if key in history.rewards:
            rewards.setdefault(decision.arm, []).append(history.rewards[key].reward)
    means = {arm: f"{sum(each) / len(each):.2f}" for arm, each in rewards.items()}
    columns = ("drawn", "accepted", "dismissed", "undone", "helpful", "unhelpful")
    rows: list[list[object]] = [
        [_name(arm), *(counts[arm][column] for column in columns), means.get(arm, "")] for arm in sorted(counts)
    ]
    unseen = sum(not reward.readings for reward in history.rewards.values())
    totals = (
        f"Decisions: {len(history.decisions)}. Rewarded: {len(history.rewards)}. "
        f"Counted as no change, because nothing was sensed afterwards: {unseen}."
    )
    table = _table("Arm, Drawn, Accepted, Dismissed, Undone, Rated up, Rated down, Mean reward", rows)
    return f"{totals}\n\n{table}\n\nThese means compare unlike moments, so they are not effects." if rows else totals


def _draw(found: list[Effect], file: Path) -> None:
    from matplotlib.figure import Figure  # half a second to import

    figure = Figure(figsize=(8, 4))
    figure.subplots_adjust(left=0.21, right=0.97, top=0.97, bottom=0.13)
    axes = figure.subplots()
    axes.axvline(0, color="0.7", linewidth=1)
    for row, effect in enumerate(found):
        if effect.low is None or effect.high is None or effect.doubly_robust is None:
            axes.text(0.03, row, effect.verdict, color="0.5", va="center")
        else:
            colour = _COLOURS.get(effect.verdict, "0.4")
            axes.plot([effect.low, effect.high], [row, row], color=colour, linewidth=2)
            axes.plot(effect.doubly_robust, row, "o", color=colour)
    axes.set_yticks(range(len(found)), [_name(effect.arm) for effect in found])
    axes.set(xlim=(-1, 1), ylim=(len(found) - 0.5, -0.5), xlabel="Reward, compared with no action")
    figure.savefig(file, dpi=110)

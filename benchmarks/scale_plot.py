"""Draws the figures of scale.py."""

from pathlib import Path

from matplotlib.figure import Figure

# Each panel's title, then its lines by the names of their figures.
PANELS = {
    "Rate, MB/s": {"ingest": "add", "audit": "audit"},
    "Time, ms": {"cold ask": "ask, new process", "warm ask": "ask", "warm add": "add a note", "search": "search, 95%"},
    "Peak memory, GB": {f"memory to {job}": job for job in ("consolidate", "answer", "ingest")},
}


def plot(sizes: dict[int, dict[str, float]], file: Path) -> None:
    figure, tokens = Figure(figsize=(10, 3.9), layout="constrained"), [10.0**exponent for exponent in sizes]
    for axes, (title, lines) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        for name, label in lines.items():
            if all(name in each for each in sizes.values()):
                axes.plot(tokens, [each[name] for each in sizes.values()], marker="o", label=label)
        axes.set(title=title, xlabel="tokens", xscale="log")
        if "memory" in title:
            axes.set_ylim(bottom=0)
        else:
            axes.set(yscale="log", ylim=(5, None))
            axes.yaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=9, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    figure.savefig(file, dpi=110)

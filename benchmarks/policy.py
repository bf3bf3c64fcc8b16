"""The focus loop's regret, estimates, safety floor, crashes, simulated days, processor time and speed."""

import csv
import itertools
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

import actions
import numpy as np
import processor_time
from harness import Scoreboard, arguments, interleaved

from cortex.focus import FocusLoop
from cortex.focus.plan import Context, Tab, rule_plan, survey
from cortex.focus.policy import ARMS, Arm, Decision, Effect, Logged, Policy, effects, estimates, write_report
from cortex.focus.sense import InputEvent
from cortex.focus.state import Baseline
from cortex.settings import EvalSettings, FocusSettings

TESTS = Path(__file__).resolve().parents[1] / "tests" / "focus"
sys.path += [str(TESTS), str(TESTS / "policy")]
import people  # noqa: E402
import simulate  # noqa: E402
import trials  # noqa: E402
import working_days  # noqa: E402

A_DAY = 8  # decisions
SEEDS = 1000  # the constants were chosen on seeds below this


def regret(board: Scoreboard, runs: int) -> None:
    def lost(person: people.Person, method: str, seed: int) -> float:
        total = 0.0
        for decision, means in people.live(
            person, Policy(None, None, EvalSettings(policy=method, seed=seed)), 1000, seed
        ):
            total += max(means[ARMS.index(arm)] for arm in decision.probabilities) - means[ARMS.index(decision.arm)]
        return total

    totals = Counter[str]()
    for number, (name, person) in enumerate(people.PEOPLE.items()):
        mean = {
            method: np.mean([lost(person, method, SEEDS + 100 * number + run) for run in range(runs)])
            for method in ("amip", "greedy", "uniform")
        }
        totals.update(mean)
        peer = f"greedy {mean['greedy'] / mean['uniform']:.2f}×"
        board.add(f"Regret against uniform: {name}", mean["amip"] / mean["uniform"], "×", peer=peer)
    peer = f"greedy {totals['greedy'] / totals['uniform']:.2f}×"
    board.add("Regret against uniform: all", totals["amip"] / totals["uniform"], "×", peer=peer, at_most=0.5)
    board.add("Regret against greedy: all", totals["amip"] / totals["greedy"], "×", at_most=1)


def lived(person: people.Person, days: int, seed: int, a_day: int = A_DAY) -> tuple[Logged, np.ndarray]:
    policy = Policy(None, None, EvalSettings(seed=seed))
    means = np.array([means for _, means in people.live(person, policy, days * a_day, seed, a_day)])
    return Logged.of(policy.history), means


def daily(logged: Logged, a_day: int = A_DAY) -> Iterator[tuple[Logged, list[Effect]]]:
    for end in range(a_day, len(logged.arm) + 1, a_day):
        yield (so_far := logged.rows(slice(end))), effects(so_far)


def t_test_claims(logged: Logged) -> bool:
    """The usual analysis: a 95% interval for each card's difference in mean reward from no action."""
    control, *cards = (logged.reward[logged.arm == arm] for arm in range(len(ARMS)))
    return len(control) >= 5 and any(
        abs(card.mean() - control.mean())
        > 1.96 * np.sqrt(card.var(ddof=1) / len(card) + control.var(ddof=1) / len(control))
        for card in cards
        if len(card) >= 5
    )


def false_claims(board: Scoreboard, users: int) -> None:
    ours = theirs = 0
    for user in range(users):
        person = people.Person(people.UNMOVED.effects, steadiness=(4, 0.2)[user % 2])
        reports = list(daily(lived(person, 90, SEEDS + user)[0]))
        ours += any(effect.verdict in ("helps", "harms") for _, found in reports for effect in found)
        theirs += any(t_test_claims(so_far) for so_far, _ in reports)
    measure = f"No true effect: users told of one in 90 daily reports, of {users}"
    board.add(measure, 100 * ours / users, "%", peer=f"t-tests {theirs / users:.0%}", at_most=5)


def accuracy(board: Scoreboard, users: int) -> None:
    errors, covered, kinds = defaultdict(list), 0, list(people.PEOPLE.values())
    for user in range(users):
        logged, means = lived(kinds[user % len(kinds)], 30, 2 * SEEDS + user)
        held = True
        for so_far, found in daily(logged):
            known = [effect for effect in found if effect.low is not None]
            truths = [people.true_effect(effect.arm, so_far, means[: len(so_far.arm)]) for effect in known]
            held &= all(effect.low <= truth <= effect.high for effect, truth in zip(known, truths, strict=True))
        covered += held
        # Every card counts, tried often or not, since to choose among them would itself be a bias.
        for name, error in mean_errors(logged, means).items():
            errors[name].append(error)
    for name, each in errors.items():
        noise = np.std(each, ddof=1) / np.sqrt(users)
        peer = f"{np.mean(each):+.4f} ± {noise:.4f}"
        board.add(f"Bias in simulation errors: {name}", abs(np.mean(each)) / noise, peer=peer, at_most=3)
    measure = f"Users for whom every interval of 30 daily reports held, of {users}"
    board.add(measure, 100 * covered / users, "%", at_least=94)


def mean_errors(logged: Logged, means: np.ndarray) -> dict[str, float]:
    """Each estimator's error for the effect of a card drawn evenly from those that were possible."""
    cards = (logged.probabilities > 0) * (1 - people.NO_ACTION)
    cards /= cards.sum(axis=1, keepdims=True)
    never = np.broadcast_to(people.NO_ACTION, cards.shape)
    errors = (
        np.subtract(estimates(logged, cards), estimates(logged, never)) - ((cards - never) * means).sum(axis=1).mean()
    )
    return dict(zip(("IPS", "self-normalised", "doubly robust"), errors, strict=True))


def power(board: Scoreboard, users: int) -> None:
    cases = {
        "+0.3, 8 decisions a day": (people.BREATHER, 8, 90),
        "+0.3, 4 a day": (people.BREATHER, 4, None),
        "+0.3, 8 a day, all-or-nothing outcomes": (people.Person(people.BREATHER.effects, steadiness=0.2), 8, None),
        "+0.2, 8 a day": (people.Person(lambda _: 0.2 * people.BREATHE), 8, None),
    }
    for name, (person, a_day, target) in cases.items():
        days = []
        for user in range(users):
            reports = enumerate(daily(lived(person, 30, 3 * SEEDS + user, a_day)[0], a_day), 1)
            helped = (day for day, (_, found) in reports if found[ARMS.index(Arm.BOX_BREATHING)].verdict == "helps")
            days.append(next(helped, np.inf))
        found_by_then = 100 * np.isfinite(days).mean()
        board.add(
            f"Found within 30 days: {name}", found_by_then, "%", peer=f"median day {np.median(days):g}", at_least=target
        )


def open_bandit(board: Scoreboard, folder: Path) -> None:
    """From a Thompson sampler's real log, the click rate of showing items at random, which was also logged."""
    thompson, random = (
        list(csv.DictReader((folder / f"{name}_men.csv").read_text().splitlines())) for name in ("bts", "random")
    )
    items, clicks, chances = (
        np.array([float(row[name]) for row in thompson]) for name in ("item_id", "click", "propensity_score")
    )
    count, rows = round(1 / float(random[0]["propensity_score"])), np.arange(len(items))
    probabilities, shown = np.zeros((len(items), count)), np.eye(count)[items.astype(int)]
    probabilities[rows, items.astype(int)] = chances
    expected = ((shown.T * clicks).T.cumsum(axis=0) - (shown.T * clicks).T + 0.5) / (shown.cumsum(axis=0) - shown + 100)
    ours = estimates(
        Logged(items.astype(int), clicks, probabilities, expected), np.full(probabilities.shape, 1 / count)
    )

    weighted = weights = robust = 0.0
    for item, click, chance, guesses in zip(items, clicks, chances, expected.tolist(), strict=True):
        weights += 1 / count / chance
        weighted += click / count / chance
        robust += sum(guesses) / count + (click - guesses[int(item)]) / count / chance
    by_the_book = weighted / len(rows), weighted / weights, robust / len(rows)
    board.add("Open Bandit: largest gap from a plain loop", np.abs(np.subtract(ours, by_the_book)).max(), at_most=1e-12)
    seen = np.mean([float(row["click"]) for row in random])
    peer = f"seen {100 * seen:.2f}% ± {196 * np.sqrt(seen / len(random)):.2f}"
    for name, value in ours._asdict().items():
        board.add(f"Open Bandit: click rate of the random policy, {name}", 100 * value, "%", peer=peer)


def safety(board: Scoreboard, runs: int) -> None:
    results = [trials.violations(people.reading, people.MORNING, 2000, SEEDS + run) for run in range(runs)]
    broken, triggers = (sum(each, Counter()) for each in zip(*results, strict=True))
    measure = (
        f"Safety floor and gate: violations in {triggers.total():,} decisions, {triggers['break_due']:,} at full strain"
    )
    board.add(measure, broken.total(), at_most=0)


def crashes(board: Scoreboard) -> None:
    with tempfile.TemporaryDirectory() as folder:
        announced, lost, miscounted = trials.killed(people.reading, people.MORNING, Path(folder), 100)
    board.add(f"Killed 100 times: decisions lost or not counted once, of {announced:,}", lost + miscounted, at_most=0)


def is_timed_break(decision: Decision) -> bool:
    """While a break is due, a false HYPER or HYPO is answered with a break card too. That is no timed one."""
    is_break = decision.trigger == "break_due" and set(decision.probabilities) <= set(working_days.BREAKS)
    return is_break and max(decision.features["hyper"], decision.features["hypo"]) < 0.75


def calm_input(rng: np.random.Generator, start: float, seconds: int) -> Iterator[list[InputEvent]]:
    """Each second's input, in spells of writing, reading and pointing."""
    second = 0
    while second < seconds:
        spell = rng.choice(["write", "read", "point"], p=[0.45, 0.3, 0.25])
        for _ in range(rng.integers(10, 120)):
            kinds = ["switch"] * (rng.random() < 1.5 / 60)
            if spell == "write" and rng.random() < 0.7:
                kinds += ["correction" if rng.random() < 0.07 else "key" for _ in range(rng.poisson(3))]
            elif spell == "read" and rng.random() < 0.15:
                kinds += ["scroll_back" if rng.random() < 0.2 else "scroll"] * 3
            elif spell == "point" and rng.random() < 0.4:
                kinds += ["move"] * 8
            stroke, times = rng.normal(0, 25, 2), np.sort(start + second + rng.random(len(kinds)))
            yield [InputEvent(t, kind, *stroke * rng.uniform(0.3, 1.5)) for t, kind in zip(times, kinds, strict=True)]
            second += 1


def calm_day(board: Scoreboard, hours: float) -> None:
    """Skin colour, eyes and input go through the whole loop, with a pulse that wanders by 4 bpm and 15 tabs open."""
    seconds, start, rng, fps = round(3600 * hours), people.MORNING, np.random.default_rng(SEEDS), 15
    beats = simulate.beat_times(70, seconds + 200, sway=0.03)
    beats += 5 * np.sin(beats / 90)
    blinks = np.cumsum(0.6 + rng.exponential(3.4, seconds))
    tabs = [Tab(id=str(number), url=f"https://site{number % 6}.example/{number}") for number in range(15)]
    workspace = survey(Context(now=start, tabs=tabs))

    def readings(loop: FocusLoop, camera: bool, length: int) -> Iterator:
        for second, events in enumerate(islice(calm_input(rng, start, length), length)):
            times = second + np.arange(fps) / fps
            near, lids = beats[np.searchsorted(beats, second) - 2 :][:8], blinks[abs(blinks - second) < 2]
            samples = simulate.trace(start + times, start + near, blinks=start + lids, seed=second) if camera else ()
            for now, sample in zip_longest((start + times).tolist(), samples):
                due = [event for event in events if now <= event.t < now + 1 / fps]
                if reading := loop.step(now, sample, due, complexity=workspace.complexity):
                    yield reading

    calibration = [reading.signals for reading in readings(FocusLoop(FocusSettings()), True, 120)]
    baseline = Baseline.measure(calibration[::2])
    assert "heart_rate" in baseline.personal
    for name, camera, known in (
        ("calibrated, with a camera", True, baseline),
        ("uncalibrated, input alone", False, None),
    ):
        policy, states = Policy(None), Counter()
        for reading in readings(FocusLoop(FocusSettings(), known), camera, seconds):
            policy.step(reading.t, reading, workspace=workspace)
            states[reading.estimate.state] += 1
        peer = f"in flow {states['FLOW'] / states.total():.0%} of it"
        unwanted = sum(not is_timed_break(decision) for decision in policy.decisions.values())
        board.add(f"Decisions other than timed breaks in {hours:g} calm hours: {name}", unwanted, peer=peer, at_most=0)


def simulated_days(board: Scoreboard, people_a_kind: int, hours: float | None) -> None:
    """Each day is a new person's first, with no calibration. `hours` shortens the calm ones."""
    seeds = itertools.count(100 * SEEDS)

    def sample(
        kind: working_days.Kind, camera: bool, hours: float | None = None, times: int = 1
    ) -> list[working_days.Day]:
        return [working_days.live(kind, camera, next(seeds), hours) for _ in range(times * people_a_kind)]

    for camera, how in ((False, "no camera"), (True, "camera")):
        others, breaks = {}, []
        for name, kind in working_days.CALM.items():
            cards = [[is_timed_break(card) for card in day.cards] for day in sample(kind, camera, hours)]
            others[name] = [day.count(False) * 8 / (hours or kind.hours) for day in cards]
            breaks += [day.count(True) * 8 / (hours or kind.hours) for day in cards]
        worst = max(others, key=lambda name: sum(others[name]))
        measure = f"Simulated, {how}: cards other than breaks in 8 calm hours, {len(breaks)} days"
        board.add(measure, np.mean([*others.values()]), peer=f"the worst day {np.max([*others.values()]):g}", at_most=1)
        board.add(f"  on the worst kind of day: {worst}", np.mean(others[worst]), at_most=1)
        board.add("  breaks offered, to someone who takes none of them", np.mean(breaks))

        waits = [
            min((card.t - day.start for card in day.cards if card.arm in working_days.BREAKS), default=np.inf) / 60
            for kind in working_days.NO_PAUSE.values()
            for day in sample(kind, camera, hours=1, times=2)
        ]
        measure = f"Simulated, {how}: a break within 60 minutes of work with no pause, {len(waits)} days"
        board.add(measure, 100 * np.isfinite(waits).mean(), "%", peer=f"median {np.median(waits):.0f} min", at_least=95)

        spells = [
            spell
            for kind in working_days.TROUBLED.values()
            for day in sample(kind, camera, hours and 1)
            for spell in day.spells
        ]
        for label, state, target in (("frantic", "HYPER", 90), ("drowsy", "HYPO", None)):
            noticed = np.array([spell.noticed for spell in spells if spell.label == label])
            measure = f"Simulated, {how}: {state} within 3 minutes of a {label} spell, of {len(noticed)}"
            board.add(
                measure, 100 * np.mean(noticed <= 180), "%", peer=f"median {np.median(noticed):g} s", at_least=target
            )


def second_days(board: Scoreboard, persons: int, hours: float | None) -> None:
    """The baseline was learnt on one kind of calm day, and the next day is of another kind."""
    calm, troubled = [*working_days.CALM.values()], [*working_days.TROUBLED.values()]
    for camera, how in ((False, "no camera"), (True, "camera")):
        others, noticed = [], []
        for number in range(persons):
            live = partial(working_days.live, camera=camera, seed=200 * SEEDS + 1000 * camera + number)
            first, second = (calm[(number + shift) % len(calm)] for shift in (1 + number % 11, 0))
            baseline = live(first, hours=hours).baseline
            cards = live(second, hours=hours, baseline=baseline).cards
            others.append(sum(not is_timed_break(card) for card in cards) * 8 / (hours or second.hours))
            spells = live(troubled[number % len(troubled)], hours=hours and 1, baseline=baseline).spells
            noticed += [spell.noticed <= 180 for spell in spells if spell.label == "frantic"]
        measure = f"Simulated second days, {how}: cards other than breaks in 8 calm hours, {persons} days"
        board.add(measure, np.mean(others), peer=f"the worst day {max(others):g}", at_most=1)
        measure = f"  HYPER within 3 minutes of a frantic spell, of {len(noticed)}"
        board.add(measure, 100 * np.mean(noticed), "%", at_least=90)


def speed(board: Scoreboard, days: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.perf_counter()
        *_, (last, _) = people.live(people.BREATHER, Policy(folder), 30 * days, SEEDS, a_day=30)
        board.add(
            "A decision and its reward, synced to disk", 1000 * (time.perf_counter() - started) / (30 * days), " ms"
        )
        times = interleaved({"Replay": partial(Policy, folder), "Report": partial(write_report, folder, last.t)}, 3)
    for job, seconds in times.items():
        board.add(f"{job} of {days} days, {30 * days:,} decisions", seconds, " s")
    for count in (50, 5000):
        tabs = [
            Tab(
                id=str(n),
                title=f"Page {n} of {count} on topic{n % 9}",
                url=f"https://s{n % 70}.example/{n % 4000}",
                last_used=n * 90,
            )
            for n in range(count)
        ]
        context = Context(now=450_000, tabs=tabs, goal="Finish topic3")
        [seconds] = interleaved({"plan": partial(rule_plan, Arm.SIMPLIFY_WORKSPACE, context)}, 1).values()
        board.add(f"Rule plan for {count:,} new tabs", 1000 * seconds, " ms")


def main() -> None:
    parts = {
        "regret": lambda: regret(board, 2 if quick else 10),
        "estimates": lambda: (
            false_claims(board, 10 if quick else 100),
            accuracy(board, 21 if quick else 210),
            power(board, 10 if quick else 50),
            open_bandit(board, options.data / "open_bandit"),
        ),
        "safety": lambda: (safety(board, 3 if quick else 30), crashes(board)),
        "calm": lambda: calm_day(board, 0.25 if quick else 8),
        "days": lambda: simulated_days(board, 1 if quick else 6, 0.5 if quick else None),
        "second-days": lambda: second_days(board, 2 if quick else 24, 0.5 if quick else None),
        "processor": lambda: processor_time.measure(board, 0.1 if quick else options.minutes),
        "speed": lambda: speed(board, 30 if quick else 365),
        "actions": lambda: actions.measure(board, options),
    }
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run this part alone")
    parser.add_argument("--minutes", type=float, default=60, help="for how long processor time is measured")
    options, board = parser.parse_args(), Scoreboard("Focus: deciding, planning and acting")
    quick = options.quick
    for name in options.only or parts:
        parts[name]()
    board.finish()


if __name__ == "__main__":
    main()

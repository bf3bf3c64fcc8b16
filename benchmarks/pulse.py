"""Heart rate, the quality gate, HRV, breathing, blinks, speed and memory of the focus loop's first two layers."""

import gc
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain, product
from pathlib import Path
from unittest.mock import patch

import neurokit2 as nk
import numpy as np
import pulse_sets as sets
from harness import Scoreboard, arguments
from pulse_sets import Recording

from cortex.focus import Analysis, FocusLoop
from cortex.focus.analysis import replay
from cortex.focus.sense import Body, BodySensor, FrameReader, InputEvent, Sample
from cortex.focus.sense.breath import breathing, is_steady
from cortex.focus.sense.eyes import BlinkShape
from cortex.focus.sense.hrv import variability, without_artefacts
from cortex.focus.sense.rate import Tuning
from cortex.focus.sense.sample import Head
from cortex.settings import FocusSettings

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "focus"))
import simulate

SETTINGS = FocusSettings()
TUNINGS = [Tuning(drift, width, in_step) for drift, width, in_step in product((2, 3), (51, 71), (0, 0.4, 0.8))]
BLINK_SHAPES = [BlinkShape(tremors, comeback) for tremors, comeback in product((6, 10, 14), (0.5, 0.65, 0.8))]


def analysed(samples: Iterable[Sample], method: str = "pos", **tuned: object) -> Analysis:
    return replay(samples, BodySensor(FocusSettings(rppg_method=method), **tuned))


def readings(samples: Iterable[Sample]) -> list[Body]:
    return list(chain.from_iterable(map(BodySensor(SETTINGS).add, samples)))


def errors(recording: Recording, **options: object) -> np.ndarray:
    """A row for each window: its error, and whether it passed the gate. No estimate counts as an answer of 0."""
    windows = analysed(recording.samples, **options).windows
    return np.array([(abs((w.estimate or 0) - recording.rate(w.start, w.end)), w.quality.passed) for w in windows])


def left_out(results: list[list[np.ndarray]], loss: Callable[[np.ndarray], float]) -> np.ndarray:
    """Each person's rows under the setting that is best on everyone else. `results` is by setting, then person."""
    return np.concatenate(
        [
            min(results, key=lambda people: loss(np.concatenate(people[:person] + people[person + 1 :])))[person]
            for person in range(len(results[0]))
        ]
    )


def add_rates(board: Scoreboard, name: str, rows: np.ndarray, *, targets: bool = False, peer: str = "") -> None:
    error, passed = rows[:, 0], rows[:, 1] > 0
    board.add(f"{name}: error, all windows", error.mean(), " bpm", peer=peer, at_most=5 if targets else None)
    board.add("  windows that pass", 100 * passed.mean(), "%", at_least=50 if targets else None)
    if passed.any():
        board.add("  their error", error[passed].mean(), " bpm", at_most=3 if targets else None)


def vitallens_error(recordings: list[Recording]) -> str:
    """Its local POS and its own rate estimator, on the same windows of whole-face colour."""
    if not find_spec("vitallens"):
        return "vitallens is not installed"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it imports ONNX Runtime
    import vitallens_core as core
    from vitallens.methods.pos import POSRPPGMethod

    method, found, seconds, sure = POSRPPGMethod(), [], np.arange(300) / 30, [1.0] * 300
    for recording in recordings:
        skin = np.array([sample.colours[-1] for sample in recording.samples])
        for start in np.arange(recording.times[0], recording.times[-1] - 10):
            colours = np.column_stack([np.interp(start + seconds, recording.times, channel) for channel in skin.T])
            wave = core.SignalInput(data=method.algorithm(colours, 30).tolist(), confidence=sure)
            given = core.SessionInput(face=None, signals={"ppg_waveform": wave}, timestamp=seconds.tolist())
            rate = core.Session(method.session_config).process(given, "Global").vitals.get("heart_rate")
            found.append(abs(rate.value - recording.rate(start, start + 10)) if rate else np.nan)
    return f"vitallens {np.nanmean(found):.1f}, answering {np.isfinite(found).mean():.0%}"


def heart_rate(board: Scoreboard, data: Path, compressed: list[Recording], raw: list[Recording], quick: bool) -> None:
    rows = np.concatenate([errors(each) for each in compressed])
    add_rates(board, "Compressed", rows, targets=True, peer=vitallens_error(compressed))
    add_rates(board, "Raw", np.concatenate([errors(each) for each in raw]))
    if quick:
        return
    results = [[errors(each, tuning=tuning) for each in compressed] for tuning in TUNINGS]
    add_rates(board, "Each person left out", left_out(results, lambda rows: rows[:, 0].mean()), targets=True)
    for method in ("chrom", "green"):
        add_rates(board, f"Compressed, {method}", np.concatenate([errors(each, method=method) for each in compressed]))
    waves = [sets.table(file) for file in sorted((data / "pulse_waveforms").glob("*.csv"))]
    painted = [Recording(simulate.painted(each["t"], each["pos"]), each["t"], each["ppg"]) for each in waves]
    add_rates(board, "PURE waveforms as skin colour", np.concatenate([errors(each) for each in painted]))


def false_numbers(board: Scoreboard, data: Path, quick: bool) -> None:
    def add(name: str, recordings: Iterable[tuple[Iterable[Sample], float]]) -> None:
        shown = [(window.heart_rate, truth) for samples, truth in recordings for window in analysed(samples).windows]
        false = [rate is not None and abs(rate - truth) > 10 for rate, truth in shown]
        board.add(f"False numbers: {name} ({len(false)} windows)", 100 * np.mean(false), "%", at_most=1)

    times, seeds = simulate.frame_times(70), range(1000, 1008 if quick else 1040)
    for name, slope in {"white": 0, "pink": 1, "brown": 2}.items():
        add(f"{name} noise", ((simulate.trace(times, noise=0.2, slope=slope, seed=seed), 0) for seed in seeds))
    steady = [simulate.trace(times, simulate.beat_times(seed - 950, 70), noise=0.1, seed=seed) for seed in seeds]
    breaths = [body.breath is not None for samples in steady for body in readings(samples)[39:]]
    board.add(f"False breathing rates: a pulse with no breath in it ({len(breaths)} s)", 100 * np.mean(breaths), "%")
    folder = data / "pulse_unreadable"
    add("unreadable", ((sets.samples(folder / file), rate) for file, rate in sets.table(folder / "truth.csv")))

    portrait, times = simulate.Portrait(), simulate.frame_times(20 if quick else 60)
    films = [(portrait.frame() for _ in times)]
    if not quick:
        films.append(portrait.frame(light=0.9 + 0.02 * np.sin(8 * t)) for t in times)
        films.append(portrait.frame(shift=(0, 3 * np.sin(8 * t))) for t in times)
    name = "a photograph" if quick else "a photograph, still, flickering or shaken"
    add(name, ((map(FrameReader(SETTINGS).read, film, times.tolist()), 0) for film in films))


def hrv_parity(board: Scoreboard, data: Path) -> None:
    gaps = []
    for file in sorted((data / "contact_sensors").glob("*.csv")):
        ecg = nk.ecg_clean(sets.table(file)["ECG"], 100)
        peaks = nk.ecg_peaks(ecg, 100, correct_artifacts=True)[1]["ECG_R_Peaks"]
        theirs = simulate.neurokit_hrv(peaks, 100)
        ours = variability(peaks[1:] / 100, np.diff(peaks) * 10.0)
        gaps += [abs(getattr(ours, name) / value - 1) for name, value in theirs.items()]
        if "5min" in file.name:
            found = nk.ecg_peaks(ecg, 100)[1]["ECG_R_Peaks"]
            corrected = variability(found[1:] / 100, without_artefacts(np.diff(found) * 10.0))
            board.add("RMSSD of an ECG with artefacts", corrected.rmssd, " ms", peer=f"NeuroKit2 {theirs['rmssd']:.1f}")
    board.add("HRV from the same beats: largest gap to NeuroKit2", 100 * max(gaps), "%", at_most=1)


def hrv_from_colour(board: Scoreboard, name: str, recordings: list[Recording], guess: float, **target: float) -> None:
    """Windows are eligible from a recording's 60th second."""
    eligible = [(each, body) for each in recordings for body in readings(each.samples)[59:]]
    pairs = np.array([(body.hrv.rmssd, each.rmssd(body.t)) for each, body in eligible if body.hrv])
    share = 100 * len(pairs) / max(1, len(eligible))
    board.add(f"RMSSD, {name}: reported, of {len(eligible)} eligible windows", share, "%", **target)
    if len(pairs):
        peer = f"always {guess:.0f} ms: {np.abs(pairs[:, 1] - guess).mean():.1f}"
        board.add("  its error", np.abs(pairs[:, 0] - pairs[:, 1]).mean(), " ms", peer=peer, at_most=12)


def finger_as_skin(board: Scoreboard, data: Path, guess: float) -> None:
    """The one recording with a breathing belt has no video, so its finger pulse stands in for a clear face."""
    contact = sets.table(data / "contact_sensors" / "bio_resting_5min_100hz.csv")
    recording = Recording(simulate.painted(contact["t"], contact["PPG"]), contact["t"], contact["PPG"])
    hrv_from_colour(board, "finger pulse as skin colour", [recording], guess)
    belt = nk.rsp_process(contact["RSP"], 100)[0]["RSP_Rate"].to_numpy()
    bodies = readings(recording.samples)[39:]
    gaps = [b.breath.rate - np.median(belt[round(b.t - 40) * 100 : round(b.t) * 100]) for b in bodies if b.breath]
    board.add("Breathing, from the same: reported", 100 * len(gaps) / len(bodies), "%")
    board.add("  its error", np.abs(gaps).mean(), " a minute")


def breathing_from_video(board: Scoreboard, recordings: list[Recording]) -> None:
    """They have no breathing belt. Their finger pulses show how much of the silence is the video's doing."""
    steady, from_video, from_finger = [], [], []
    for each in recordings:
        with patch("cortex.focus.sense.body.breathing", wraps=breathing) as spy:
            from_video += [body.breath is not None for body in readings(each.samples)[39:]]
        steady += [is_steady(call.args[0]) for call in spy.call_args_list[39:]]
        from_finger += [body.breath is not None for body in readings(simulate.painted(each.times, each.ppg))[39:]]
    board.add(f"Breathing, compressed: reported, of {len(from_video)} eligible seconds", 100 * np.mean(from_video), "%")
    board.add("  those after 40 s of steady pulse", 100 * np.mean(steady), "%")
    board.add("  reported from the same people's finger pulse as skin colour", 100 * np.mean(from_finger), "%")


def reused_landmarks(board: Scoreboard) -> None:
    """The live camera's shortcut, against the mesh on every frame, on a noisy film of the portrait."""
    times, lids = simulate.frame_times(40), np.arange(2, 39, 3.37)
    readers = [FrameReader(SETTINGS, reuse_landmarks=reuse) for reuse in (True, False)]
    film = simulate.Portrait(noise=6).film(times, simulate.beat_times(77, 40, sway=0.03), lids, sway=10)
    samples = [[reader.read(frame, t) for reader in readers] for t, frame in zip(times.tolist(), film, strict=True)]
    reused, afresh = map(analysed, zip(*samples, strict=True))
    gaps = [abs(a.estimate - b.estimate) for a, b in zip(reused.windows, afresh.windows, strict=True)]
    board.add("Landmarks reused: largest change in the heart rate", max(gaps), " bpm", at_most=1)
    peer = f"every frame {len(afresh.blinks)}"
    board.add(f"  blinks found, of {len(lids)}", len(reused.blinks), peer=peer, at_least=len(afresh.blinks))


def blinks(board: Scoreboard, data: Path, quick: bool) -> None:
    """A labelled blink is found if a detection lies within 0.1 s of it. Each detection counts once."""
    people = []
    for file in sorted((data / "blinks").glob("*.csv")):
        columns = sets.table(file)
        edges = np.flatnonzero(np.diff(np.r_[0, columns["label"] != "open", 0])).reshape(-1, 2)
        people.append((sets.samples(file), columns["t"][edges - (0, 1)] + (-0.1, 0.1)))

    def counts(samples: list[Sample], spans: np.ndarray, shape: BlinkShape) -> np.ndarray:
        found = analysed(samples, blink_shape=shape).blinks
        matched = {next((t for t in found if start <= t <= end), None) for start, end in spans} - {None}
        return np.array([[len(matched), len(found), len(spans)]])

    def f1(rows: np.ndarray) -> float:
        return 2 * rows[:, 0].sum() / rows[:, 1:].sum()

    board.add("Blink F1", f1(np.concatenate([counts(*person, BlinkShape()) for person in people])), at_least=0.87)
    if not quick:
        results = [[counts(*person, shape) for person in people] for shape in BLINK_SHAPES]
        board.add("  each recording left out", f1(left_out(results, lambda rows: -f1(rows))), at_least=0.87)


def speed(board: Scoreboard, quick: bool) -> None:
    """The mean, so that the work done once a second counts. The loop is first filled with 3 minutes of history."""
    beats, times = simulate.beat_times(72, 250, sway=0.03), simulate.frame_times(195 if quick else 220)
    history, timed = times[times < 180], times[times >= 180]
    reader, loop, spent = FrameReader(SETTINGS), FocusLoop(SETTINGS), 0.0
    first = reader.read(simulate.Portrait().frame(), 0)
    for sample in simulate.trace(history, beats, regions=4):
        loop.step(sample.t, replace(first, t=sample.t, colours=first.colours * sample.colours / simulate.SKIN), [])
    for t, frame in zip(timed.tolist(), simulate.Portrait().film(timed, beats), strict=True):
        start = time.thread_time()
        loop.step(t, reader.read(frame, t), [InputEvent(t, "move", 9, 2)])
        spent += time.thread_time() - start
    board.add("A 640×480 frame through both layers", 1000 * spent / len(timed), " ms", at_most=3)


def memory(board: Scoreboard, hours: float) -> None:
    """Python's live allocations, arrays included, at the end against after the first ten minutes."""
    times = simulate.frame_times(300)[:-1]
    lap = simulate.trace(times, simulate.beat_times(72, 300, sway=0.03), blinks=range(2, 300, 4))
    loop, blocks, head = FocusLoop(SETTINGS), [], Head(0, 0, 0, 240, 200)
    for start in range(0, round(hours * 3600), 300):
        for sample in lap:
            t = start + sample.t
            loop.step(t, Sample(t, sample.colours, sample.ear, np.zeros((1, 2)), head), [InputEvent(t, "key")])
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    board.add(f"Objects gained over {hours:g} replayed hours", blocks[-1] - blocks[1], at_most=1000)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--ubfc", type=Path, help="a folder with UBFC-rPPG's videos")
    parser.add_argument("--pure", type=Path, help="a folder with PURE's pictures")
    options = parser.parse_args()
    data, quick, board = options.data, options.quick, Scoreboard("Focus: pulse, eyes and speed")
    warnings.filterwarnings("ignore", module="neurokit2")

    if options.ubfc or options.pure:
        for name, read, folder in (("UBFC-rPPG", sets.ubfc, options.ubfc), ("PURE", sets.pure, options.pure)):
            if folder:
                recordings = list(read(folder)) or parser.error(f"{folder} holds no {name} recordings")
                add_rates(board, name, np.concatenate([errors(each) for each in recordings]), targets=True)
                hrv_from_colour(board, name, recordings, np.median([each.rmssd(each.times[-1]) for each in recordings]))
        board.finish()

    compressed, raw = (sets.traces(data / "pulse_traces", f"{kind}_*.csv") for kind in ("compressed", "raw"))
    guess = np.median([each.rmssd(each.times[-1]) for each in compressed])
    heart_rate(board, data, compressed, raw, quick)
    false_numbers(board, data, quick)
    hrv_parity(board, data)
    hrv_from_colour(board, "raw", raw, guess, at_least=50)
    hrv_from_colour(board, "compressed", compressed, guess)
    if not quick:
        finger_as_skin(board, data, guess)
        breathing_from_video(board, compressed)
        reused_landmarks(board)
    blinks(board, data, quick)
    speed(board, quick)
    memory(board, 0.5 if quick else 8)
    board.finish()


if __name__ == "__main__":
    main()

"""Rough treatment for the policy, in small doses in the tests and large ones in the benchmark."""

import json
import multiprocessing
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from cortex.focus.policy import ARMS, REST_ARMS, Policy, Receptivity, Workspace
from cortex.focus.state import State
from cortex.settings import EvalSettings, TriggerSettings

ANY_HOUR = TriggerSettings(start_hour=0, end_hour=0, cards_an_hour=3600)


def violations(reading, start, steps, seed):
    """Random moments and reactions, against the promises. Returns the broken ones, and the decisions by trigger."""
    rng = np.random.default_rng(seed)
    settings = EvalSettings(policy=("amip", "greedy", "uniform")[seed % 3], window_seconds=120, seed=seed)
    policy, now, cards, last, broken = Policy(None, None, settings), start, [], None, Counter()
    for _ in range(steps):
        now += rng.exponential(200)
        alerts = [alert for alert in ("break_due", "shutdown", "stress_rising") if rng.random() < 0.15]
        signs = Receptivity(*(rng.random(5) < 0.08).tolist())
        possible = frozenset(arm for arm in ARMS if rng.random() < 0.7)
        state, worked = list(State)[rng.integers(len(State))], rng.uniform(0, 60)
        sensed = reading(state, 1 - 0.4 * rng.random() ** 4, rng.uniform(0, 600), alerts, worked=worked)
        if not (decision := policy.step(now, sensed, signs, Workspace(rng.random(), 20, 1, possible))):
            continue
        cards += [now] * decision.shows_card
        overdue, rest = decision.trigger == "break_due" and worked >= 50, decision.trigger in ("break_due", "shutdown")
        promises = {
            "only rest at full strain": "break_due" not in alerts or set(decision.probabilities) <= REST_ARMS,
            "only what is possible": decision.arm in possible or not decision.shows_card,
            "never at a bad time": not any(vars(replace(signs, typing=signs.typing and not overdue)).values()),
            "only rest after hours": 7 <= time.localtime(now).tm_hour < 22
            or (rest and set(decision.probabilities) <= {*REST_ARMS, "no_action"}),
            "six an hour": sum(now - t < 3600 for t in cards[-7:]) <= 6,
            "the cool-down": last is None or now >= last.ends + 60,
            "a bounded threshold": 0.75 <= policy.threshold <= 0.95,
        }
        broken.update(promise for promise, kept in promises.items() if not kept)
        last = decision
        if decision.shows_card:  # this person hates rest, which the safety floor must not learn
            hated = decision.arm in REST_ARMS or rng.random() < 0.2
            policy.react(now, decision.decision_id, "dismissed" if hated else "accepted")
    return broken, Counter(decision.trigger for decision in policy.decisions.values())


def killed(reading, start, folder, kills):
    """SIGKILL a busy policy again and again. Returns the counts of decisions announced, lost, and not rewarded once."""
    processes, rng, announced = multiprocessing.get_context("fork"), np.random.default_rng(0), []

    def work(pipe):
        policy = Policy(folder, ANY_HOUR)
        now = max((decision.t for decision in policy.decisions.values()), default=start)
        while True:
            now += 330
            if decision := policy.step(now, reading()):
                pipe.send(decision.decision_id)

    Policy(None).step(start, reading())  # so that no child spends its short life filling caches
    for _ in range(kills):
        ours, theirs = processes.Pipe(duplex=False)
        child = processes.Process(target=work, args=(theirs,))
        child.start()
        theirs.close()
        announced.append(ours.recv())
        started = time.monotonic()
        announced.append(ours.recv())
        time.sleep(rng.uniform(0, 2) * (time.monotonic() - started))  # anywhere in a cycle, however fast the disk
        child.kill()
        child.join()
        try:
            while True:
                announced.append(ours.recv())
        except EOFError:
            ours.close()

    policy = Policy(folder)
    if policy.pending:
        policy.step(policy.pending.ends, reading(State.FLOW))
    lines = [json.loads(line) for file in folder.glob("policy_log/*") for line in file.read_text().splitlines()]
    logged = Counter((line["kind"], line["decision_id"]) for line in lines)
    miscounted = sum((logged["decision", key], logged["reward", key]) != (1, 1) for _, key in logged)
    return len(announced), len(set(announced) - set(policy.decisions)), miscounted

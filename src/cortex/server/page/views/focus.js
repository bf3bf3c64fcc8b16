// The focus loop: its live state, the day so far, and what it is allowed to do.

import { get, post } from "../api.js";
import { badge, empty, fill, form, h, heading, notice, percent, svg } from "../dom.js";

const POLL_MS = 1000;
const PULSE_SECONDS = 120;
const STATES = { FLOW: "In flow", HYPER: "Overloaded", HYPO: "Drifting", RECOVERY: "Recovering", unknown: "Unclear" };
const ACTIONS = {
  group_tabs: "Group tabs", bookmark_tabs: "Bookmark tabs", close_tabs: "Close tabs", breathing: "Breathing", break: "Breaks",
  timer: "Timers", next_step: "Next steps", restate_problem: "LeetCode: restate the problem", hint: "LeetCode: hints",
  lock_editor: "LeetCode: rest the editor", guard_submit: "LeetCode: check a submit",
};
const TONES = { accepted: "good", automatic: "good", helpful: "good", undone: "warn", unhelpful: "warn" };

const clock = (t) => new Date(1000 * t).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const duration = (seconds) => {
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes || "under 1"} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
};

export default function mount(root) {
  const [problem, live, controls, card, day, history, consent] = Array.from({ length: 7 }, () => h("div.stack"));
  const goal = h("input", { name: "text", maxlength: 500, placeholder: "What do you mean to get done?", "aria-label": "Goal" });
  const drawn = new Map();
  let [pulse, timer, asked, unreachable] = [[], null, 0, false];

  /** Only what has changed is drawn again, so a menu stays open and a button keeps the focus. */
  function redraw(element, draw, ...facts) {
    const key = JSON.stringify(facts);
    if (drawn.get(element) !== key) fill(element, draw(...facts));
    drawn.set(element, key);
  }

  async function show(reply, polled = false) {
    const mine = ++asked;
    const all = await reply.catch((error) => {
      fill(problem, notice(error.message, "bad"));
      drawn.delete(consent);
    });
    if (all && (unreachable || !polled)) fill(problem);
    unreachable = polled && !all;
    if (!all || mine !== asked) return;
    const { status } = all;
    const recent = pulse.filter(([t]) => t < status.time && t > status.time - PULSE_SECONDS);
    pulse = status.running ? [...recent, [status.time, status.heart_rate]] : [];
    fill(live, status.running ? readings(status, pulse) : stopped());
    redraw(goal, (text) => void (goal.value = text), all.goal);
    redraw(controls, buttons, Boolean(status.folder), status.paused, all.snoozed_until, all.undoable);
    redraw(card, offer, status.card && { ...status.card, seconds: null });
    redraw(day, timeline, all.day);
    redraw(history, interventions, all.cards);
    redraw(consent, ladder, all.consent, all.levels);
  }

  const send = (path, body) => show(post(`api/focus/${path}`, body));
  const press = (label, path, body, kind = "") => h(`button${kind}`, { onclick: () => send(path, body) }, label);

  const buttons = (running, paused, snoozedUntil, undoable) => h("div.row",
    running && press(paused ? "Resume" : "Pause", "answer", { choice: paused ? "resume" : "pause" }),
    press(snoozedUntil ? `End the snooze (until ${clock(snoozedUntil)})` : "Snooze 30 minutes", "snooze", { minutes: snoozedUntil ? 0 : 30 }),
    undoable.length > 0 && press(`Undo: ${undoable.join(", ")}`, "answer", { choice: "undo" }));

  const offer = (shown) => shown && h("div.card.stack.tight", h("h2", shown.title), h("p.faint", shown.text),
    shown.steps.map((step) => h("p", step)),
    shown.offers.map(({ label, tabs }) => [h("p", label), h("ul.faint", tabs.map(({ title }) => h("li", h("bdi", title))))]),
    h("div.row", shown.buttons.map(({ choice, label }, at) => press(label, "answer", { card: shown.id, choice }, at ? "" : ".primary"))));

  const ladder = (chosen, levels) => h("div.card.rows", Object.entries(chosen).map(([action, level]) =>
    h("label", h("span", ACTIONS[action] ?? action), h("span.faint", levels[level]),
      h("select", { name: action, onchange: ({ target }) => send("consent", { action, level: target.value }) },
        Object.keys(levels).map((each) => h("option", { value: each, selected: each === level }, capital(each)))))));

  const erase = () => confirm("Delete all that focus has stored? This cannot be undone.") && send("delete", { confirm: "delete my data" });

  async function poll(visit) {
    await show(get("api/focus"), true);
    if (timer === visit) setTimeout(() => timer === visit && poll(visit), POLL_MS);
  }

  fill(root, heading("Focus", "How you are working, what was offered, and how far it may go. It is not a medical device."),
    problem, live, card, form("form.bar", (body) => send("goal", body), goal, h("button.primary", "Set goal")), controls,
    h("h2", "Today"), day, h("h2", "Cards"), history, h("h2", "Consent"), consent, h("h2", "Your data"),
    h("div.card.row.spread",
      h("p.faint", "Stops focus, and deletes your baseline, history, consent, undo list and work log."),
      h("button.bad", { onclick: erase }, "Delete my data")));
  return { enter: () => poll((timer = Symbol())), leave: () => (timer = null) };
}

const stopped = () => h("div.card", empty("Focus is not running",
  "Start it with ", h("code", "cortex focus start"), ", or try ", h("code", "cortex focus start --demo"), " first."));

function readings(status, pulse) {
  const quality = status.physio_sqi;
  const figure = (name, value, ...more) => h("div.card", h("dt", name), h("dd", value, more));
  return [
    h("div.row", status.simulated && badge("Simulated", "warn"), badge(status.camera_on ? "Camera on" : "Camera off", status.camera_on ? "bad" : ""),
      badge(status.browser ? "Browser connected" : "No browser", status.browser ? "good" : "")),
    h("dl.figures",
      figure("State", h("span.dot", { class: status.state }), status.paused ? "Paused" : STATES[status.state]),
      figure("Pulse", status.heart_rate ? `${Math.round(status.heart_rate)} bpm` : "No reading", sparkline(pulse)),
      figure("Signal quality", quality === null ? "No reading" : percent(quality), quality !== null && h("div.meter", { style: { "--share": quality } }))),
    [...status.notices, status.held].map((line) => line && h("p.faint", line)),
  ];
}

/** A reading that failed the quality gate leaves a gap. */
function sparkline(pulse) {
  const rates = pulse.map(([, rate]) => rate).filter(Boolean);
  const [low, high, [start], [end]] = [Math.min(...rates) - 5, Math.max(...rates) + 5, pulse[0], pulse.at(-1)];
  const point = ([t, rate], at) =>
    rate ? `${pulse[at - 1]?.[1] ? "L" : "M"}${(100 * (t - start)) / (end - start || 1)} ${(24 * (high - rate)) / (high - low)}` : "";
  return svg("svg.pulse", { viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": "true" }, svg("path", { d: pulse.map(point).join("") }));
}

function timeline(stretches) {
  if (!stretches.length) return h("p.faint", "Nothing has been read today.");
  const [first, last] = [stretches[0].start, stretches.at(-1).end];
  const share = (seconds) => `${(100 * seconds) / (last - first || 1)}%`;
  const total = (state) => stretches.reduce((sum, each) => sum + (each.state === state ? each.end - each.start : 0), 0);
  return h("div.card.stack.tight",
    h("div.day", { role: "img", "aria-label": "Today's states, in order" }, stretches.map(({ start, end, state }) =>
      h("span", { class: state, title: `${STATES[state]}, ${clock(start)} to ${clock(end)}`, style: { left: share(start - first), width: share(end - start) } }))),
    h("div.row.spread.faint", h("span", clock(first)), h("span", clock(last))),
    h("div.row.legend", Object.entries(STATES).map(([state, name]) =>
      total(state) > 0 && h("span", h("span.dot", { class: state }), name, h("span.faint", ` ${duration(total(state))}`)))));
}

function interventions(cards) {
  if (!cards.length) return h("p.faint", "No card has been shown yet.");
  const when = (t) => `${new Date(1000 * t).toLocaleDateString([], { day: "numeric", month: "short" })}, ${clock(t)}`;
  return h("div.card.rows", cards.slice(0, 12).map(({ t, title, outcome, rating }) =>
    h("div", h("span", title), h("span.faint", when(t)),
      h("span.row", [outcome, rating].map((word) => word && badge(capital(word), TONES[word]))))));
}

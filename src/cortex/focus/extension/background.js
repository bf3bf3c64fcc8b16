// The extension's wiring. It reports what it sees and does as the daemon asks: every decision is made in Python.

import * as cards from "./cards.js";
import { Link } from "./link.js";
import { queue } from "./queue.js";
import * as tabs from "./tabs.js";

const REPORT_MS = 150;

async function onProblemPage(tabId, func, args = []) {
  await chrome.scripting.executeScript({ target: { tabId }, files: ["leetcode.js"] });
  await chrome.scripting.executeScript({ target: { tabId }, func, args });
}

// An undo must see the tabs as the last change left them, even if the daemon that asked for it has since died.
const inTurn = queue();

const calls = {
  ping: () => chrome.runtime.getPlatformInfo(), // Chrome stays awake for any message, and Firefox for any API call
  workspace: inTurn(tabs.workspace),
  show: cards.show,
  set_toolbar: cards.setToolbar,
  group_tabs: inTurn(tabs.group),
  close_tabs: inTurn(tabs.close),
  bookmark_tabs: inTurn(tabs.bookmark),
  restore_tabs: inTurn(tabs.restore),
  watch_problem: ({ tab }) => onProblemPage(tab, () => {}),
  lock_editor: ({ tab, seconds }) => onProblemPage(tab, (s) => cortexProblem.lock(s), [seconds]),
  guard_submit: ({ tab, seconds }) => onProblemPage(tab, (s) => cortexProblem.guard(s), [seconds]),
};

async function obey({ id, call, ...given }) {
  try {
    if (given.consent_level < given.required_consent_level) throw new Error("it needs more consent than was given");
    link.send({ type: "reply", id, result: (await calls[call](given)) ?? null });
  } catch (error) {
    link.send({ type: "reply", id, error: String(error.message).slice(0, 300) });
  }
}

let reportDue = null;
function reportSoon() {
  if (!link.up) return;
  reportDue ??= setTimeout(async () => {
    reportDue = null;
    link.send({ type: "workspace", ...(await tabs.workspace()) });
  }, REPORT_MS);
}

const link = new Link({ message: obey, up: reportSoon, down: cards.clear });
cards.onAnswer((answer) => link.send({ type: "answer", ...answer }));

const { onActivated, onAttached, onCreated, onMoved, onRemoved, onUpdated } = chrome.tabs;
const { onBoundsChanged, onFocusChanged } = chrome.windows;
for (const event of [onActivated, onAttached, onCreated, onMoved, onRemoved, onUpdated, onBoundsChanged, onFocusChanged]) {
  event?.addListener(reportSoon); // Firefox has no onBoundsChanged
}

// These come from scripts inside web pages, so they can report and can never answer a card.
chrome.runtime.onMessage.addListener((message, { tab, frameId }) => {
  if (!tab) return;
  if (message.type === "watching" && frameId === 0) tabs.noteWatched(tab.id).then(reportSoon);
  if (message.type === "filled" || message.type === "typing") tabs.noteTyped(tab.id).then(reportSoon);
  if (message.type === "typing") link.send({ type: "typing" });
  if (message.type === "problem") link.send({ ...message, tab: tab.id });
});

// Without a daemon the browser puts this worker to sleep. Waking it is enough to make it look for one again.
chrome.alarms.create("wake", { periodInMinutes: 0.5 });
chrome.alarms.onAlarm.addListener(() => {});
chrome.runtime.onStartup.addListener(() => {});

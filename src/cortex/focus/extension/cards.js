// Puts the card where the user is looking: in a frame over the page in view, or else in a small window.
// The frame belongs to the extension, so the page can neither read it nor press its buttons.

import { queue } from "./queue.js";
import { frontWindow } from "./tabs.js";

const LOAD_MS = 4000;
const WIDTH = 372;
const TITLE_BAR = 40;
// Firefox cannot tell a frame that the page has covered it, so there a card always gets a window.
const CAN_FRAME = "web_accessible_resources" in chrome.runtime.getManifest();
const OFFLINE = {
  title: "Focus is not running",
  text: "Start it in a terminal with “cortex focus start”. The extension does nothing without it.",
};

let card = null;
let toolbar = OFFLINE; // what the toolbar's button shows when there is no card
let place = null; // { key, drawn, and tabId or windowId }
let answered = () => {};
const inTurn = queue(); // one change of place at a time
const views = new Set();

export const onAnswer = (listener) => (answered = listener);

/** Runs in the page, in a world that the page's scripts cannot see into. */
function frameInPage({ address, height, width }) {
  if (address !== undefined) globalThis.cortexCard?.host.remove();
  if (address) {
    const host = document.createElement("div");
    const frame = host.attachShadow({ mode: "closed" }).appendChild(document.createElement("iframe"));
    Object.assign(frame, { src: address, title: "Cortex focus", popover: "manual" });
    frame.style.cssText = `all: initial; position: fixed; inset: auto 20px 20px auto; width: ${width}px; height: 0;
      max-width: calc(100vw - 40px); max-height: calc(100vh - 40px); border-radius: 16px; color-scheme: light dark;
      box-shadow: 0 0 0 1px #8883, 0 2px 6px #0001, 0 16px 40px #0003;`;
    document.documentElement.append(host);
    frame.showPopover();
    globalThis.cortexCard = { host, frame };
  }
  if (height) globalThis.cortexCard?.frame.style.setProperty("height", `${height}px`);
  return true;
}

const inPage = (tabId, change) =>
  chrome.scripting
    .executeScript({ target: { tabId }, func: frameInPage, args: [change], injectImmediately: true })
    .then(([top]) => top.result === true, () => false);

function leave() {
  if (place?.tabId) inPage(place.tabId, { address: "" });
  if (place?.windowId) chrome.windows.remove(place.windowId).catch(() => {});
  place?.drawn(false);
  place = null;
}

/** A place whose view must show this key to be given the card, and a promise of whether it drew in time. */
function prepare(where) {
  leave();
  const key = crypto.randomUUID();
  const { promise, resolve } = Promise.withResolvers();
  setTimeout(resolve, LOAD_MS, false);
  place = { key, drawn: resolve, ...where };
  return [`card.html#${key}`, promise, resolve];
}

async function openWindow() {
  const [path, drawn] = prepare({});
  const url = `${location.origin}/${path}`;
  const here = place;
  here.windowId = (await chrome.windows.create({ url, type: "popup", width: WIDTH, height: 420, focused: false })).id;
  if (here !== place) chrome.windows.remove(here.windowId); // the card was withdrawn meanwhile
  return drawn;
}

async function openOverPage(tab) {
  if (!CAN_FRAME || !tab?.url?.startsWith("http")) return false;
  const [path, drawn, settle] = prepare({ tabId: tab.id });
  inPage(tab.id, { address: chrome.runtime.getURL(path), width: WIDTH }).then((framed) => framed || settle(false));
  return drawn;
}

async function tabInView() {
  const front = await frontWindow();
  return front.id && (await chrome.tabs.query({ active: true, windowId: front.id }))[0];
}

const isDrawn = () => [...views].some((view) => view.name === place?.key);

function redraw() {
  chrome.action.setBadgeText({ text: card ? "1" : "" });
  for (const view of views) view.postMessage(card ?? toolbar);
}

const put = inTurn(async () => !card || isDrawn() || (await openOverPage(await tabInView())) || (card && openWindow()));

export function show({ card: next }) {
  card = next?.seconds ? { ...next, ends_at: Date.now() + next.seconds * 1000 } : next;
  if (!card) leave();
  redraw();
  return put();
}

export function setToolbar({ card: next }) {
  toolbar = next;
  if (!card) redraw();
}

export function clear() {
  toolbar = OFFLINE;
  show({ card: null });
}

/** The card follows the user from page to page. Over one that cannot take it, it waits behind the toolbar's button. */
const follow = inTurn(async () => {
  const tab = card && (await tabInView());
  if (card && !place?.windowId && !(isDrawn() && place.tabId === tab?.id)) await openOverPage(tab);
});
const moveToWindow = inTurn(() => card && openWindow());

chrome.tabs.onActivated.addListener(follow);
chrome.windows.onFocusChanged.addListener(follow);
chrome.tabs.onUpdated.addListener((_, { status }, { active }) => active && status === "complete" && follow());
chrome.windows.onRemoved.addListener((id) => {
  if (id !== place?.windowId) return;
  place = null;
  answered({ card: card.id, choice: "dismiss", spared: [] });
});

chrome.runtime.onConnect.addListener((view) => {
  const { origin, tab, frameId } = view.sender;
  const inToolbar = view.name === "" && (!tab || frameId === 0); // no page can open this address but in a frame
  if (origin !== location.origin || !(inToolbar || view.name === place?.key)) return view.disconnect();
  views.add(view);
  view.onDisconnect.addListener(() => views.delete(view));
  view.onMessage.addListener(async ({ answer, height, covered }) => {
    const here = view.name === place?.key ? place : null;
    if (answer) answered(answer);
    if (covered && here) moveToWindow();
    if (height && here?.tabId) await inPage(here.tabId, { height });
    const size = { width: WIDTH, height: height + TITLE_BAR };
    if (height && here?.windowId) chrome.windows.update(here.windowId, size).catch(() => {});
    if (height) here?.drawn(true);
  });
  view.postMessage(card ?? toolbar);
});

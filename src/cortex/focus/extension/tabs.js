// Reads, groups, closes, bookmarks and restores tabs. Each tab is looked at once more just before it is touched.

const MOST_TABS = 2000;
const PROBE_MS = 1000;
const NO_GROUP = -1;

const addressOf = (tab) => tab.pendingUrl ?? tab.url ?? "";
const within = (ms, work, otherwise) => Promise.race([work, new Promise((end) => setTimeout(end, ms, otherwise))]);
const find = (id) => chrome.tabs.get(id).catch(() => null);

// Both marks outlive the page, since a tab's Back button can hold a half-written form.
export const noteWatched = (id) => chrome.storage.session.set({ [`watched ${id}`]: true });
export const noteTyped = (id) => chrome.storage.session.set({ [`typed ${id}`]: true });
chrome.tabs.onRemoved.addListener((id) => chrome.storage.session.remove([`watched ${id}`, `typed ${id}`]));
chrome.tabs.onReplaced.addListener(async (id, earlier) => {
  if ((await chrome.storage.session.get(`typed ${earlier}`))[`typed ${earlier}`]) await noteTyped(id);
});

const inputIn = (marks, id) => (marks[`typed ${id}`] ? "typed" : marks[`watched ${id}`] ? "none" : "unknown");

let lastFront = {};

/** The ordinary window that was used last. Firefox ignores the filter, and may name a card's window. */
export async function frontWindow() {
  const front = await chrome.windows.getLastFocused({ windowTypes: ["normal"] }).catch(() => ({}));
  if (front.type === "normal" && !front.incognito) return (lastFront = front);
  return { id: lastFront.id, focused: false };
}

export async function workspace() {
  const [windows, groups, marks, front] = await Promise.all([
    chrome.windows.getAll({ populate: true, windowTypes: ["normal"] }),
    chrome.tabGroups.query({}),
    chrome.storage.session.get(null),
    frontWindow(),
  ]);
  const titles = new Map(groups.map((group) => [group.id, group.title ?? ""]));
  const open = windows.filter((window) => !window.incognito).flatMap((window) => window.tabs);
  return {
    focused: front.focused === true,
    full_screen: front.focused === true && front.state === "fullscreen",
    window: front.id ?? null,
    tabs: open.slice(0, MOST_TABS).map((tab) => ({
      id: tab.id,
      window: tab.windowId,
      index: tab.index,
      url: addressOf(tab).length <= 8000 ? addressOf(tab) : "", // a tab that cannot be restored is never touched
      title: (tab.title ?? "").slice(0, 300),
      active: tab.active,
      pinned: tab.pinned,
      audible: tab.audible === true,
      group: tab.groupId === NO_GROUP ? null : (titles.get(tab.groupId) ?? "").slice(0, 300),
      input: inputIn(marks, tab.id),
      last_used: (tab.lastAccessed ?? 0) / 1000,
    })),
  };
}

/** The tab, if it still shows the same page and the user has not pinned or grouped it. */
async function ifLoose({ id, url }) {
  const tab = await find(id);
  return tab && addressOf(tab) === url && !tab.pinned && tab.groupId === NO_GROUP ? tab : null;
}

async function ifIdle(wanted) {
  const tab = await ifLoose(wanted);
  return tab?.active || tab?.audible ? null : tab;
}

/** Whatever cannot be asked, or does not answer, counts as holding input. */
async function isClosable(wanted) {
  const tab = await ifIdle(wanted);
  if (!tab || inputIn(await chrome.storage.session.get(null), tab.id) !== "none") return false;
  if (tab.discarded || tab.frozen) return true; // it gave its last word when it went out of view
  const asked = chrome.scripting.executeScript({
    target: { tabId: tab.id, allFrames: true },
    func: () => globalThis.cortexHoldsInput?.() ?? true,
    injectImmediately: true,
  });
  const frames = await within(PROBE_MS, asked.catch(() => []), []);
  return frames.length > 0 && frames.every((frame) => frame.result === false);
}

export async function group({ tabs, title, collapsed }) {
  const free = (await Promise.all(tabs.map(collapsed ? ifIdle : ifLoose))).filter(Boolean);
  for (const [windowId, inWindow] of Map.groupBy(free, (tab) => tab.windowId)) {
    const id = await chrome.tabs.group({ tabIds: inWindow.map((tab) => tab.id), createProperties: { windowId } });
    await chrome.tabGroups.update(id, { title, color: "grey", collapsed });
  }
  return free.map((tab) => tab.id);
}

export async function close({ tabs }) {
  const closable = await Promise.all(tabs.map(isClosable));
  const idle = (await Promise.all(tabs.filter((_, at) => closable[at]).map(ifIdle))).filter(Boolean);
  // A page may ask "Leave site?", and then its tab stays until the user answers. Undo copes with either end.
  await within(PROBE_MS, Promise.allSettled(idle.map((tab) => chrome.tabs.remove(tab.id))));
  return idle.map((tab) => tab.id);
}

export async function bookmark({ tabs, title }) {
  const folder = await chrome.bookmarks.create({ title });
  for (const tab of tabs) await chrome.bookmarks.create({ parentId: folder.id, title: tab.title, url: tab.url });
  return tabs.map((tab) => tab.id);
}

/** The browser's own record of a closed tab has its history and scroll position. It keeps only the last 25. */
async function reopen(tabs) {
  const recent = (await chrome.sessions.getRecentlyClosed()).flatMap((session) => session.tab ?? []);
  const create = (where, url) => chrome.tabs.create({ ...where, url, active: false });
  const inView = await chrome.tabs.query({ active: true });
  const opened = await Promise.all(
    tabs.map(async ({ url, window: windowId }) => {
      const at = recent.findIndex((closed) => closed.url === url);
      const session = at < 0 ? null : await chrome.sessions.restore(recent.splice(at, 1)[0].sessionId).catch(() => null);
      return session?.tab ?? create({ windowId }, url).catch(() => create({}, url));
    }),
  );
  await Promise.allSettled(inView.map((tab) => chrome.tabs.update(tab.id, { active: true })));
  return tabs.map((tab, at) => ({ ...tab, id: opened[at].id }));
}

/** What the user has added to the folder stays, and so does the folder then. */
async function unbookmark(title, urls) {
  for (const folder of (await chrome.bookmarks.search({ title })).filter((found) => !found.url)) {
    const children = await chrome.bookmarks.getChildren(folder.id);
    const ours = children.filter((child) => urls.includes(child.url));
    for (const child of ours) await chrome.bookmarks.remove(child.id);
    if (ours.length === children.length) await chrome.bookmarks.remove(folder.id);
  }
}

/** All go to the end first, so that each then moves left and shifts none that is already in its place. */
async function putInPlace(tabs) {
  const now = new Map((await chrome.tabs.query({})).map((tab) => [tab.id, tab.index]));
  if (tabs.every(({ id, index }) => now.get(id) === index)) return;
  await Promise.allSettled(tabs.map(({ id }) => chrome.tabs.move(id, { index: -1 })));
  await Promise.allSettled(tabs.map(({ id, index }) => chrome.tabs.move(id, { index })));
}

export async function restore({ ungroup, open, folders }) {
  if (ungroup.length) await chrome.tabs.ungroup(ungroup.map((tab) => tab.id));
  const back = [...ungroup, ...(open.length ? await reopen(open) : [])];
  await putInPlace(back.sort((a, b) => a.index - b.index));
  for (const { title, urls } of folders) await unbookmark(title, urls);
}

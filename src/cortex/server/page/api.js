// Talks to the server: keeps the token, turns failures into errors, and shows what a slow request is waiting for.

import { bytes, fill, h, notice } from "./dom.js";

const UNREACHABLE = "Cortex cannot be reached. Is `cortex serve` still running?";
const POLL_MS = 500;

/** Takes the token out of the address bar. It lasts as long as the tab, and no other tab or port can read it. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", "#/ask");
  useToken(token);
}

/** What the views hold was fetched with the last token, and another may open other scopes. */
function useToken(token) {
  sessionStorage.setItem("token", token);
  if (accepted && accepted !== authorization()) location.reload();
  else unlocked?.resolve();
}

const authorization = () => `Bearer ${sessionStorage.getItem("token")?.replace(/[^!-~]/g, "") ?? ""}`;
let accepted = null;
let unlocked = null;

/** Asks for the token. Any number of requests may wait for the one dialog. */
function unlock() {
  if (unlocked) return unlocked.promise;
  const dialog = document.querySelector("#unlock");
  unlocked = Promise.withResolvers();
  unlocked.promise.then(() => {
    unlocked = null;
    dialog.close();
  });
  dialog.querySelector(".notice").hidden = !sessionStorage.getItem("token");
  dialog.onsubmit = (event) => {
    event.preventDefault();
    useToken(event.target.token.value);
    event.target.reset();
  };
  dialog.showModal();
  return unlocked.promise;
}

/** `fetch` with the token. A failure throws, with the server's own message. */
export async function request(path, options = {}) {
  const headers = { ...options.headers, Authorization: authorization() };
  const response = await watched(fetch(path, { ...options, headers })).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (response.status === 401) {
    if (headers.Authorization === authorization()) await unlock();
    return request(path, options);
  }
  accepted = headers.Authorization;
  if (!response.ok) throw failure(await response.text(), response.status);
  return response;
}

export const sendJson = (path, body, signal, method = "POST") =>
  request(path, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });
export const get = async (path, signal) => (await request(path, { signal })).json();
export const post = async (path, body, signal) => (await sendJson(path, body, signal)).json();
export const fileAddress = (name) => `api/files/${encodeURIComponent(name)}`;

/** Unlike fetch, XMLHttpRequest tells how much has been sent. */
export function upload(name, file, scope, onprogress) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const call = new XMLHttpRequest();
  call.open("PUT", fileAddress(name) + (scope ? `?${new URLSearchParams({ scope })}` : ""));
  call.setRequestHeader("Authorization", authorization());
  call.upload.onprogress = ({ loaded, total }) => onprogress(total ? loaded / total : 1);
  call.onload = () => (call.status === 200 ? resolve(JSON.parse(call.response)) : reject(failure(call.response, call.status)));
  call.onerror = () => reject(new Error(UNREACHABLE));
  call.send(file);
  return watched(promise);
}

function failure(body, status) {
  try {
    return new Error(JSON.parse(body).error.message);
  } catch {
    return new Error(`The server answered with status ${status}.`);
  }
}

/** Makes a function that fills `target` with what `work(signal)` gives. Each call cancels the one before it. */
export function loader(target) {
  let current = null;
  if (!target.hasAttribute("tabindex")) target.tabIndex = -1;
  return async (waiting, work) => {
    current?.abort();
    // The control that was used is about to be replaced, and the keyboard should not lose its place.
    if (target.contains(document.activeElement)) target.focus({ preventScroll: true });
    const mine = (current = new AbortController());
    const stop = h("button.quiet", { type: "button", onclick: () => mine.abort() }, "Stop");
    // What is quick replaces the old content with no flash in between.
    const slow = setTimeout(() => fill(target, h("p.waiting", h("span.spinner"), waiting, stop)), 150);
    target.ariaBusy = "true";
    const content = await work(mine.signal).catch((error) =>
      error.name === "AbortError" ? notice("Stopped.") : notice(error.message, "bad"));
    clearTimeout(slow);
    if (current !== mine) return;
    fill(target, content);
    target.ariaBusy = "false";
  };
}

let pending = 0;
let polling = false;

function watched(promise) {
  pending += 1;
  followActivity();
  return promise.finally(() => (pending -= 1));
}

/** Draws the server's slow work for as long as there is any, or a request is waiting. */
export async function followActivity(atOnce = false) {
  if (polling) return;
  polling = true;
  let tasks = [];
  do {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!(pending || tasks.length || atOnce)) break;
    const wasBusy = tasks.length;
    const reply = fetch("api/activity", { headers: { Authorization: authorization() } });
    ({ tasks = [] } = await reply.then((response) => response.json()).catch(() => ({})));
    fill(document.querySelector("#activity"), tasks.slice(0, 3).map(taskRow));
    if (wasBusy && !tasks.length) dispatchEvent(new Event("cortex:settled"));
  } while (pending || tasks.length);
  polling = false;
}

const taskRow = ({ description, done, total, unit }) =>
  h("label.task", h("span", description, unit === "bytes" && h("span.faint", ` ${bytes(done)}`)),
    h("progress", total ? { value: done, max: total } : {}));

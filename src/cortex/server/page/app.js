// The frame: the list of views, the way between them, the theme, and files dropped anywhere on the page.

import { adoptToken, followActivity, get } from "./api.js";
import { bytes, count, fill, h, icon } from "./dom.js";

// views/NAME.js exports a function that fills its section, once. It may return {enter(argument), leave(), drop(files)}.
const VIEWS = {
  ask: { title: "Ask", icon: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20" },
  files: { title: "Files", icon: "M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6" },
  map: { title: "Map", icon: "M4 4h16v16H4zM13 4v16M13 11h7M4 15h9" },
  connections: { title: "Connections", icon: "M8 7a2 2 0 1 0-4 0 2 2 0 0 0 4 0zM21 9a2 2 0 1 0-4 0 2 2 0 0 0 4 0zM13 19a2 2 0 1 0-4 0 2 2 0 0 0 4 0zM8 7.3l9 1.4M7 9l3.2 8M17.7 10.7l-5.4 6.7" },
  timeline: { title: "Timeline", icon: "M3 20h18M6 16v-5M10 16V5M14 16V9M18 16v-3" },
  chat: { title: "Chat", icon: "M4 5h16v11H10l-4 4v-4H4z" },
  verify: { title: "Verify", icon: "M12 3l7 3v6c0 4.5-3 7.5-7 9-4-1.5-7-4.5-7-9V6zM9 12l2.2 2.2L15 10" },
  focus: { title: "Focus", icon: "M3 12h4l2.5-6 4 12 2.5-6h5" },
};
const THEMES = { auto: "Theme: automatic", light: "Theme: light", dark: "Theme: dark" };

const main = document.querySelector("main");
const mounted = new Map();
let current = null;

async function mount(name) {
  const section = main.appendChild(h("section.view", { id: name, hidden: true }));
  const module = await import(`./views/${name}.js`);
  return { section, ...module.default(section) };
}

function viewNamed(name) {
  if (!mounted.has(name)) mounted.set(name, mount(name));
  return mounted.get(name);
}

/** Addresses are #/VIEW or #/VIEW/ARGUMENT. */
async function route() {
  adoptToken();
  const address = location.hash;
  const [, wanted, argument] = address.split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "ask";
  const view = await viewNamed(name);
  if (location.hash !== address) return;
  if (view !== current) {
    current?.leave?.();
    for (const section of main.children) section.hidden = section !== view.section;
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    document.querySelector("nav [aria-current]").scrollIntoView({ block: "nearest", inline: "center" });
    document.title = `${VIEWS[name].title} · Cortex`;
    (firstField(view) ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  current = view;
  view.enter?.(argument);
}

// On a phone, a focused field would cover the page with the keyboard.
const firstField = (view) => (matchMedia("(pointer: fine)").matches ? view.section.querySelector("[data-first]") : null);

async function showHoldings() {
  const status = await get("api/status").catch(() => null);
  if (status) fill(document.querySelector("#holdings"), `${count(status.files, "file")} · ${bytes(status.text_bytes)}`);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
  fill(document.querySelector("#theme"), icon("M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 4v16M12 9l4-3.5M12 14l7-6M12 19l8-7"), h("span", THEMES[theme]));
}

/** The files in what was dropped, with folders opened up. As in `cortex add`, a folder's hidden entries stay out. */
async function* filesIn(entries) {
  for (const entry of entries) {
    if (entry.isFile) {
      yield { file: await new Promise((...ends) => entry.file(...ends)), name: entry.fullPath.slice(1) };
      continue;
    }
    const reader = entry.createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
      yield* filesIn(some.filter(({ name }) => !name.startsWith(".")));
    }
  }
}

async function drop(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const loose = [...event.dataTransfer.files].map((file) => ({ file, name: file.name }));
  const files = entries.some((entry) => entry.isDirectory) ? await Array.fromAsync(filesIn(entries)) : loose;
  if (current.drop) return current.drop(files);
  location.hash = "#/files";
  (await viewNamed("files")).drop(files);
}

function welcome(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
}

addEventListener("dragenter", welcome);
addEventListener("dragover", welcome);
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dragging"));
addEventListener("drop", drop);
addEventListener("hashchange", route);
addEventListener("cortex:settled", showHoldings);
addEventListener("keydown", (event) => {
  const field = current?.section.querySelector("[data-first]");
  if (event.key !== "/" || !field || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  field.focus();
});

document.querySelector("#skip").onclick = () => main.focus();
document.querySelector("#theme").onclick = () => {
  const names = Object.keys(THEMES);
  setTheme(names[(names.indexOf(document.documentElement.dataset.theme) + 1) % names.length]);
};
fill(document.querySelector("nav"),
  Object.entries(VIEWS).map(([name, view]) => h("a", { href: `#/${name}` }, icon(view.icon), view.title)));
setTheme(Object.hasOwn(THEMES, localStorage.getItem("theme")) ? localStorage.getItem("theme") : "auto");
route();
followActivity(true);
showHoldings();

// Builds elements. A string always becomes text, and the page's policy forbids every way of parsing one as HTML.

/** h("p.faint", {title: "…", onclick() {}, style: {"--share": 0.3}}, "text", child, [more]) */
export const h = (name, ...rest) => build(name, rest, (tag) => document.createElement(tag));
export const svg = (name, ...rest) =>
  build(name, rest, (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

function build(name, rest, create) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, rest);
}

/** Replaces an element's children. Those that are null, false or empty are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return element;
}

export const heading = (title, lead) => h("header.heading", h("h1", title), h("p.faint", lead));
export const notice = (message, tone = "") => h("p.notice", { class: tone, role: tone === "bad" && "alert" }, message);
export const badge = (text, tone = "", title = null) => h("span.badge", { class: tone, title }, text);
export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p.faint", advice));
export const icon = (path) => svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: path }));

/** A form that stays on the page, and hands over its fields by name. */
export const form = (name, submit, ...children) => {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.currentTarget)));
  };
  return h(name, { onsubmit }, children);
};

/** A row of radio buttons, from {value: label}. The first is chosen. */
export const segments = (name, legend, options, onchange = () => {}) =>
  h("div.segments", { role: "radiogroup", "aria-label": legend, onchange: (event) => onchange(event.target.value) },
    Object.entries(options).map(([value, label], index) =>
      h("label", h("input", { type: "radio", name, value, checked: index === 0 }), label)));

/** A place to drop files, which is also a button that opens the file chooser. */
export function dropZone(title, detail, take, multiple = true) {
  const onchange = ({ target }) => {
    take([...target.files].map((file) => ({ file, name: file.name })));
    target.value = "";
  };
  return h("label.drop", h("input", { type: "file", multiple, onchange }),
    icon("M12 16V4M7 9l5-5 5 5M4 16v4h16v-4"), h("strong", title), h("span.faint", detail));
}

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const clip = (text, length) => (text.length > length ? `${text.slice(0, Math.max(length - 1, 0)).trimEnd()}…` : text);

export function percent(share) {
  if (share > 0 && share < 1e-5) return "under 0.001%";
  // Rounded down, so that 100% always means all.
  return `${share >= 0.1 ? Math.floor(100 * share) : Number((100 * share).toPrecision(2))}%`;
}

export function bytes(amount) {
  const power = Math.min(Math.floor(Math.log10(amount || 1) / 3), 3);
  return `${number(amount / 1000 ** power)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

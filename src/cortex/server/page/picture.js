// What the three pictures share. Each is drawn at its true size, so that its words stay legible on a phone.

import { clip, fill, form, h, svg } from "./dom.js";

const LETTER_WIDTH = 7; // pixels, a little over the average at the labels' size

/** `draw(width)` gives {height, shapes}, and is called again whenever the width changes. */
export function picture(label, draw, caption = null) {
  const canvas = svg("svg", { role: "group", "aria-label": label });
  let drawn = 0;
  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (!width || width === drawn) return;
    const { height, shapes } = draw((drawn = width));
    requestAnimationFrame(() => fill(canvas, shapes).setAttribute("height", height));
  }).observe(canvas);
  return h("figure.picture.stack.tight", canvas, caption && h("figcaption.faint", caption));
}

/** A group of shapes that is a button, for the keyboard too. */
export function pressable(name, label, press, attributes, ...shapes) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press(event);
  };
  return svg(name, { role: "button", tabindex: 0, "aria-label": label, onclick: press, onkeydown, ...attributes }, svg("title", label), shapes);
}

/** Text that is cut to fit `room` pixels, or nothing if too little of it would. */
export function words(name, text, x, y, room, attributes = {}) {
  const letters = Math.floor(room / LETTER_WIDTH);
  return letters >= Math.min(text.length, 5) && svg(name, { x, y, ...attributes }, clip(text, letters));
}

/** A region keeps its colour in every picture. Steps of the golden angle keep neighbours apart. */
export const colourOf = (address) => ({ "--hue": 180 + 137.5 * Number(address?.split(".")[1] ?? 0) });

/** The form above a picture, from {name: prompt}. Empty fields reach `submit` as null. */
export const topicForm = (prompts, action, submit) =>
  form("form.bar", (fields) => submit(Object.fromEntries(Object.entries(fields).map(([name, text]) => [name, text.trim() || null]))),
    Object.entries(prompts).map(([name, prompt], index) =>
      h("input", { name, placeholder: prompt, "aria-label": prompt, autocomplete: "off", "data-first": index === 0 })),
    h("button.primary", action));

/** Calls `refresh` when a view is entered, unless it has been shown since the memory last changed. */
export function whenStale(refresh) {
  let isStale = true;
  addEventListener("cortex:settled", () => (isStale = true));
  return () => {
    if (isStale) refresh();
    isStale = false;
  };
}

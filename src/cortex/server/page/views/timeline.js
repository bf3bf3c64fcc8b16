// The timeline: eras along an axis, and what appeared, changed, was contradicted or ended in each.

import { loader, post } from "../api.js";
import { badge, clip, count, empty, fill, h, heading, svg } from "../dom.js";
import { colourOf, picture, pressable, topicForm, whenStale, words } from "../picture.js";
import { quoteButton } from "../quotes.js";

const KINDS = {
  appears: { tone: "good", shape: "M-5.5 0a5.5 5.5 0 1 0 11 0 5.5 5.5 0 1 0-11 0" },
  changes: { tone: "warn", shape: "M0-7 7 0 0 7-7 0z" },
  contradicts: { tone: "bad", shape: "M0-7 7 5.5H-7z" },
  ends: { tone: "plain", shape: "M-5-5H5V5H-5z" },
};
const DATED_BY = { heading: "dated by its heading", text: "dated by its words", edit: "dated by the edit" };
const [DAY, MARGIN, LANE, FUNNEL] = [86_400_000, 10, 16, 46];

// A date is drawn as it was written, whatever the reader's time zone.
const moment = (time) => Date.parse(time.slice(0, 10));
const spelt = (time, parts = { day: "numeric", month: "short", year: "numeric" }) =>
  new Date(time).toLocaleDateString("en-GB", { timeZone: "UTC", ...parts });
const dateOf = (time) => (time.length >= 10 ? spelt(moment(time)) : time);
const sign = (kind) => svg("path.sign", { class: KINDS[kind].tone, d: KINDS[kind].shape });

export default function mount(root) {
  const result = h("div.stack");
  const load = loader(result);
  let asked = {};
  const show = (fields = asked) => load("Reading the dates…", async (signal) => story(await post("api/timeline", (asked = fields), signal)));
  root.classList.add("wide");
  fill(root, heading("Timeline", "How things changed, going by the dates in your files."), topicForm({ topic: "Follow one topic" }, "Follow", show), result);
  return { enter: whenStale(show) };
}

function story({ topic, eras, edits, dated, undated, complete }) {
  if (!eras.length && !edits.length) {
    return empty("Nothing with a date", `Mail, chats, notes and dated headings ${topic ? "about that " : ""}would appear here.`);
  }
  const items = new Map([...eras.flatMap(({ deltas }) => deltas), ...edits].map((delta) => [delta, step(delta)]));
  const reveal = (delta) => {
    items.get(delta).querySelector("button").focus({ preventScroll: true });
    items.get(delta).scrollIntoView({ block: "center" });
  };
  const section = (title, details, deltas) =>
    h("section.era", h("header", h("h2", title), details.map((detail) => h("p.faint", detail))), h("ol.stack", deltas.map((delta) => items.get(delta))));
  const caption = h("span.row.spread", h("span.row", Object.keys(KINDS).map((kind) => h("span.key", svg("svg", { viewBox: "-8 -8 16 16" }, sign(kind)), kind))),
    [count(dated, "dated record"), undated && `${count(undated, "record")} with no date left out`, !complete && "only the most telling steps"].filter(Boolean).join(" · "));
  return [
    eras.length > 0 && h("div.card", picture("Eras and changes along a time axis", (width) => axis(eras, width, reveal), caption)),
    eras.map(({ label, start, end, records, deltas }) =>
      section(label.slice(0, 4).join(", ") || topic, [[...new Set([start, end].map(dateOf))].join(" to "), count(records, "record")], deltas)),
    edits.length > 0 && section("Edits", ["To files that have no date of their own"], edits),
  ];
}

const step = ({ kind, time, dated_by, quote, replaces, happened }) =>
  h("li.stack.tight",
    h("p.row", h("strong", dateOf(time)), badge(kind, KINDS[kind].tone), h("span.faint", [DATED_BY[dated_by], happened && `about ${happened}`].filter(Boolean).join(" · "))),
    quoteButton(quote), replaces && h("div.earlier", h("span.faint", "Earlier"), quoteButton(replaces)));

/** Each era has a panel of the same width, however short it was. A funnel leads from it to its place on the axis. */
function axis(eras, width, reveal) {
  const panel = width / eras.length;
  const spans = eras.map(({ start, end, deltas }) => {
    const times = [start, end, ...deltas.map(({ time }) => time)].map(moment);
    return [Math.min(...times) - DAY / 2, Math.max(...times) + DAY / 2];
  });
  const scale = ([from, to], left, right) => (time) => left + ((time - from) / (to - from)) * (right - left);
  const whole = [Math.min(...spans.flat()), Math.max(...spans.flat())];
  const onAxis = scale(whole, MARGIN, width - MARGIN);

  // Dots that would touch pile up, each in the lowest lane that has room.
  const laneEnds = [];
  const piled = eras.flatMap(({ deltas }, index) => deltas.map((delta) => {
    const x = scale(spans[index], panel * index + MARGIN, panel * (index + 1) - MARGIN)(moment(delta.time));
    const lane = [...laneEnds, -Infinity].findIndex((end) => x - end >= LANE - 2);
    laneEnds[lane] = x;
    return { delta, x, lane };
  }));
  const floor = 78 + LANE * Math.max(laneEnds.length, 3);
  const ground = floor + (eras.length > 1 ? FUNNEL : 0);
  const dots = piled.map(({ delta, x, lane }) => ({ delta, x, y: floor - 14 - LANE * lane }));

  const bands = eras.map(({ label }, index) => {
    const [left, right, bend] = [panel * index + 1, panel * (index + 1) - 1, (floor + ground) / 2];
    const [from, to] = spans[index].map(onAxis);
    return svg("g.band", { style: colourOf(`.${index}`) }, svg("title", label.join(", ")),
      svg("path", { d: `M${left} 0H${right}V${floor}C${right} ${bend} ${to} ${bend} ${to} ${ground}H${from}C${from} ${bend} ${left} ${bend} ${left} ${floor}Z` }),
      svg("rect", { x: from, y: ground, width: Math.max(to - from, 2), height: 5 }),
      label.slice(0, 3).map((word, row) => words(row ? "text.minor" : "text", word, left + 7, 20 + 17 * row, panel - 10)));
  });
  const links = dots.map(({ delta, x, y }) => {
    const from = dots.find((other) => other.delta !== delta && other.delta.quote.text === delta.replaces?.text);
    return from && svg("path.link", { class: KINDS[delta.kind].tone, d: `M${from.x} ${from.y}Q${(from.x + x) / 2} ${Math.min(from.y, y) - 60} ${x} ${y}` });
  });
  const buttons = dots.map(({ delta, x, y }) =>
    pressable("g.dot", `${dateOf(delta.time)}: ${clip(delta.quote.text, 120)}`, () => reveal(delta), { transform: `translate(${x} ${y})` }, sign(delta.kind)));
  const marks = ticks(...whole, width / 85).map(([time, label]) => [
    svg("path.tick", { d: `M${onAxis(time)} ${ground + 5}v6` }),
    svg("text.minor", { x: Math.min(Math.max(onAxis(time), 30), width - 30), y: ground + 26, "text-anchor": "middle" }, label),
  ]);
  return { height: ground + 32, shapes: [bands, svg("path.tick", { d: `M0 ${ground + 5.5}H${width}` }), links, buttons, marks] };
}

/** No more than `most` round dates, with their labels: days, first days of months, or new years. */
function ticks(first, last, most) {
  const days = (last - first) / DAY / most;
  const series = (start, step, timeOf, parts) =>
    Array.from({ length: most + 2 }, (_, index) => timeOf((Math.floor(start / step) + index) * step))
      .filter((time) => first <= time && time <= last).map((time) => [time, spelt(time, parts)]);
  if (days <= 14) return series(first / DAY, Math.ceil(days), (day) => day * DAY, { day: "numeric", month: "short" });
  const months = [1, 2, 3, 6].find((step) => 30.5 * step >= days) ?? 12 * Math.ceil(days / 365);
  const start = new Date(first);
  const parts = months < 12 ? { month: "short", year: "numeric" } : { year: "numeric" };
  return series(12 * start.getUTCFullYear() + start.getUTCMonth(), months, (month) => new Date(0).setUTCFullYear(0, month), parts);
}

// The timeline: eras along an axis, and what appeared, changed, was contradicted or ended in each.

import { loader, post } from "../api.js";
import { badge, count, empty, fill, h, heading, svg } from "../dom.js";
import { picture, pressable, topicForm, whenStale, words } from "../picture.js";
import { quoteButton } from "../quotes.js";

const KINDS = { appears: "good", changes: "warn", contradicts: "bad", ends: "plain" };
const DATED_BY = { heading: "dated by its heading", text: "dated by its words", edit: "dated by the edit" };
const [DAY, MARGIN, DOT, LANE] = [86_400_000, 14, 6, 17];

// A date is drawn as it was written, whatever the reader's time zone.
const moment = (time) => Date.parse(time.slice(0, 10));
const spelt = (time, parts = { day: "numeric", month: "short", year: "numeric" }) =>
  new Date(time).toLocaleDateString("en-GB", { timeZone: "UTC", ...parts });
const dateOf = (time) => (time.length >= 10 ? spelt(moment(time)) : time);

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
  const section = (title, detail, deltas) =>
    h("section.era", h("header", h("h2", title), h("p.faint", detail)), h("ol.stack", deltas.map((delta) => items.get(delta))));
  const caption = h("span.row.spread", h("span.row", Object.entries(KINDS).map(([kind, tone]) => h("span.key", { class: tone }, kind))),
    [count(dated, "dated record"), undated && `${count(undated, "record")} with no date left out`, !complete && "only the most telling steps"].filter(Boolean).join(" · "));
  return [
    eras.length > 0 && h("div.card", picture("Eras and changes along a time axis", (width) => axis(eras, width, reveal), caption)),
    eras.map(({ label, start, end, records, deltas }) =>
      section(label.slice(0, 4).join(", "), `${[...new Set([start, end].map(dateOf))].join(" to ")} · ${count(records, "record")}`, deltas)),
    edits.length > 0 && section("Edits", "To files that have no date of their own", edits),
  ];
}

const step = ({ kind, time, dated_by, quote, replaces, happened }) =>
  h("li.stack.tight",
    h("p.row", h("strong", dateOf(time)), badge(kind, KINDS[kind]), h("span.faint", [DATED_BY[dated_by], happened && `about ${happened}`].filter(Boolean).join(" · "))),
    quoteButton(quote), replaces && h("div.earlier", h("span.faint", "Earlier"), quoteButton(replaces)));

function axis(eras, width, reveal) {
  const deltas = eras.flatMap((era) => era.deltas).sort((a, b) => moment(a.time) - moment(b.time));
  const times = [...eras.flatMap(({ start, end }) => [start, end]), ...deltas.map(({ time }) => time)].map(moment);
  const [first, last] = [Math.min(...times) - DAY / 2, Math.max(...times) + DAY / 2];
  const x = (time) => MARGIN + ((time - first) / (last - first)) * (width - 2 * MARGIN);

  // Dots that would touch pile up, each in the lowest lane that has room.
  const laneEnds = [];
  const lanes = deltas.map(({ time }) => {
    const free = laneEnds.findIndex((end) => x(moment(time)) - end > 2 * DOT + 2);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = x(moment(time));
    return lane;
  });
  const floor = 62 + LANE * Math.max(laneEnds.length, 4);
  const places = new Map(deltas.map((delta, index) => [delta, [x(moment(delta.time)), floor - 16 - LANE * lanes[index]]]));

  const bands = eras.map((era, index) => {
    const edge = (before, after) => x((moment(before.end) + moment(after.start)) / 2);
    const [left, right] = [index ? edge(eras[index - 1], era) : 0, eras[index + 1] ? edge(era, eras[index + 1]) : width];
    return svg("g.band", { style: { "--hue": 180 + 47 * index } }, svg("title", era.label.join(", ")),
      svg("rect", { x: left + 1, width: Math.max(right - left - 2, 1), height: floor, rx: 6 }),
      words("text", era.label.slice(0, 3).join(", "), left + 9, 20, right - left - 14),
      words("text.minor", count(era.records, "record"), left + 9, 37, right - left - 14));
  });
  const links = deltas.filter(({ replaces }) => replaces?.time).map((delta) => {
    const [toX, toY] = places.get(delta);
    const [fromX, fromY] = places.get(deltas.find(({ quote }) => quote.text === delta.replaces.text)) ?? [Math.max(x(moment(delta.replaces.time)), 0), floor];
    return svg("path.link", { class: KINDS[delta.kind], d: `M${fromX} ${fromY}Q${(fromX + toX) / 2} ${Math.min(fromY, toY) - 64} ${toX} ${toY}` });
  });
  const dots = [...places].map(([delta, [cx, cy]]) =>
    pressable("g.dot", `${dateOf(delta.time)}: ${delta.subject} ${delta.kind}`, () => reveal(delta), { class: KINDS[delta.kind] }, svg("circle", { cx, cy, r: DOT })));
  const marks = ticks(first, last, width / 85).map(([time, label]) => [
    svg("path.tick", { d: `M${x(time)} ${floor + 2}v6` }),
    svg("text.minor", { x: Math.min(Math.max(x(time), 30), width - 30), y: floor + 22, "text-anchor": "middle" }, label),
  ]);
  return { height: floor + 28, shapes: [bands, links, dots, marks] };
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

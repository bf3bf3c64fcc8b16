// Connections: ties between distant parts of the memory, or the way from one thing to another.

import { loader, post } from "../api.js";
import { badge, clip, count, empty, fill, h, heading, notice, percent, svg } from "../dom.js";
import { colourOf, picture, pressable, topicForm, whenStale, words } from "../picture.js";
import { emphasised, quoteButton, unseenList } from "../quotes.js";

const [ROW, MOST_AREAS, MOST_ARCS] = [29, 20, 30];

export default function mount(root) {
  const result = h("div.stack");
  const load = loader(result);
  let asked = {};
  const show = ({ a, b } = asked) => {
    asked = { a: a ?? b, b: a && b };
    load("Looking for connections…", async (signal) => {
      const found = await post("api/connections", asked, signal);
      return [found.refusal ? notice(found.refusal.message, "warn") : found.b ? path(found) : surprises(found), unseenList(found.unseen)];
    });
  };
  root.classList.add("wide");
  fill(root, heading("Connections", "Ties between parts of your files that are far apart. Name two things to find the way from one to the other."),
    topicForm({ a: "One thing", b: "Another" }, "Connect", show), result);
  return { enter: whenStale(show) };
}

const tie = ({ kind, shared }) =>
  kind === "both_mention"
    ? h("p.row", h("span.faint", "Both mention"), shared.map((name) => badge(name, "good")))
    : h("p.row", badge("Near in meaning, in a model’s judgement", "warn"));

function path({ a, b, path: quotes, connections }) {
  const names = [a, b, ...connections.flatMap(({ shared }) => shared)].join(" ");
  const stops = [{ label: a }, ...quotes.map(({ source, title }) => ({ label: title || source, isSource: true })), { label: b }];
  const between = ["", ...connections.map(({ shared }) => shared[0] ?? "near in meaning")];
  const draw = (width) => ({
    height: 64 * stops.length - 24,
    shapes: [
      svg("path.arc.strong", { d: `M14 20V${64 * stops.length - 44}`, "stroke-width": 2 }),
      stops.map(({ label, isSource }, row) => [
        svg(isSource ? "circle.stop" : "circle.stop.end", { cx: 14, cy: 20 + 64 * row, r: 7 }),
        words("text", label, 32, 24.5 + 64 * row, width - 32),
        between[row] && words("text.minor", `through ${between[row]}`, 32, 56 + 64 * row, width - 32),
      ]),
    ],
  });
  return h("div.beside", h("div.card", picture(`The way from ${a} to ${b}`, draw)),
    h("div.card.stack.tight", quotes.map((quote, index) => [quoteButton(quote, (text) => emphasised(text, names)), connections[index] && tie(connections[index])])));
}

function surprises({ a, connections, cells, coverage }) {
  if (!connections.length && !cells.length) {
    return empty("No connections found", a ? "Nothing far apart is tied to that." : "They appear once the memory holds several subjects.");
  }
  // A surprise's areas are communities. They are drawn as their regions, where the regions are what the cells join.
  const regions = new Map(cells.flatMap(({ first, second }) => [first, second]).map((place) => [regionOf(place), place]));
  const drawnAs = (place) => (place && regions.get(regionOf(place))) ?? place;
  const found = connections.map((each) => ({ ...each, ends: [each.first_area, each.second_area].map(drawnAs) }));
  const cards = found.map(({ first, second, shared, ...rest }) =>
    h("article.card.stack.tight", tie({ shared, ...rest }), [first, second].map((quote) => quoteButton(quote, (text) => emphasised(text, shared.join(" "))))));
  const arcs = [
    ...cells.filter(({ ties }) => ties).sort((one, other) => other.ties - one.ties).slice(0, MOST_ARCS)
      .map(({ first, second, ties }) => ({ ends: [first, second], ties })),
    ...found.filter(({ ends }) => ends.every(Boolean)).map(({ ends }) => ({ ends })),
  ];
  const choose = (address) => found.forEach(({ ends }, index) => (cards[index].hidden = address && !ends.some((end) => end?.address === address)));
  const caption = [
    "The most connected areas. Coloured arcs are the connections listed here, and grey ones join similar passages. Choose an area to see only its own.",
    coverage && ` Of ${count(coverage.pairs, "pair")} of subjects, ${percent(coverage.verified)} have a tie that was checked against the text.`,
  ];
  return h("div.beside", h("div.card", picture("Arcs between connected areas", (width) => arcDiagram([...regions.values()], arcs, width, choose), caption)),
    h("div.stack", cards.length ? cards : notice("No two passages that are far apart share a name.")));
}

const regionOf = ({ address }) => address.split(".", 2).join(".");

function arcDiagram(regions, arcs, width, choose) {
  const listedFirst = [...arcs.filter(({ ties }) => !ties), ...arcs].flatMap(({ ends }) => ends);
  const places = [...new Map([...listedFirst, ...regions].map((place) => [place.address, place])).values()].slice(0, MOST_AREAS);
  const rows = new Map(places.map(({ address }, row) => [address, ROW * (row + 0.5)]));
  const [axis, most] = [Math.max(width * 0.3, width - 270), Math.max(1, ...arcs.map(({ ties }) => ties ?? 0))];

  const drawn = arcs.map(({ ends, ties }) => {
    const addresses = ends.map(({ address }) => address);
    const [top, bottom] = addresses.map((address) => rows.get(address)).sort((a, b) => a - b);
    const reach = Math.min(axis - 6, ROW * places.length * 0.5) * ((bottom - top) / (ROW * Math.max(places.length - 1, 1))) ** 0.55;
    const d = `M${axis} ${top}A${reach} ${(bottom - top) / 2} 0 0 0 ${axis} ${bottom}`;
    return { addresses, shape: bottom > top && svg(ties ? "path.arc" : "path.arc.strong", { d, "stroke-width": ties ? 1 + 4 * Math.sqrt(ties / most) : 1.6 }) };
  }).filter(({ shape }) => shape);

  let chosen = null;
  const nodes = places.map(({ address, label }) =>
    pressable("g.node", clip(label, 200), () => toggle(address), { style: colourOf(address), "aria-pressed": "false" },
      svg("rect", { x: axis - 14, y: rows.get(address) - ROW / 2 + 1, width: width - axis + 12, height: ROW - 2, rx: 8 }),
      svg("circle", { cx: axis, cy: rows.get(address), r: 6.5 }),
      words("text", label, axis + 16, rows.get(address) + 4.5, width - axis - 16)));

  function toggle(address) {
    choose((chosen = chosen === address ? null : address));
    places.forEach((place, row) => (nodes[row].ariaPressed = String(place.address === chosen)));
    drawn.forEach(({ addresses, shape }) => shape.classList.toggle("dimmed", chosen !== null && !addresses.includes(chosen)));
  }

  choose(null);
  return { height: ROW * places.length, shapes: [drawn.map(({ shape }) => shape), nodes] };
}

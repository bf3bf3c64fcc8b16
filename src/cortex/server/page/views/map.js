// The map: the memory's subjects as a treemap, down through regions and communities to passages.

import { loader, post } from "../api.js";
import { count, empty, fill, h, heading, notice, number, svg } from "../dom.js";
import { colourOf, picture, pressable, topicForm, words } from "../picture.js";
import { closureBadge, quoteButton, unseenList } from "../quotes.js";

const [GAP, HEADER] = [3, 26];

const addressOf = (topic) => `#/map/${encodeURIComponent(topic ?? "")}`;

export default function mount(root) {
  const result = h("div.stack");
  const load = loader(result);
  const search = topicForm({ topic: "Find a subject on the map" }, "Find", ({ topic }) => (location.hash = addressOf(topic)));
  root.classList.add("wide");
  fill(root, heading("Map", "What your files are about. The larger the area, the more text it holds."), search, result);
  return {
    enter(argument) {
      const topic = decodeURIComponent(argument ?? "") || null;
      search.topic.value = topic?.startsWith("@") ? "" : (topic ?? "");
      load("Drawing the map…", async (signal) => mapOf(await post("api/map", { topic, depth: 2 }, signal)));
      scrollTo(0, 0);
    },
  };
}

function mapOf({ topic, passages, trail, areas, cards, more, unseen }) {
  if (!passages) return empty("Nothing to map yet", "Add some ", h("a", { href: "#/files" }, "files"), " first.");
  const steps = trail.filter(({ address }) => address.includes("."));
  const isOneCommunity = areas.length === 1 && !areas[0].areas.length;
  return [
    h("p.trail", h("a", { href: "#/map" }, "Everything"), steps.map(({ address, label }) => h("a", { href: addressOf(address) }, label)),
      !topic && h("span.faint", count(passages, "passage"))),
    !areas.length && !cards.length && notice("Nothing on the map is about that."),
    areas.length > 0 && !(topic && isOneCommunity) && picture("A treemap of subjects", (width) => treemap(areas, width)),
    h("div.tiles", areas.map(areaCard)),
    cards.length > 0 && [h("h2.eyebrow", "Passages"), h("div.tiles", cards.map(({ quote }) => quoteButton(quote)))],
    more > 0 && h("p.faint", `And ${number(more)} more.`),
    unseenList(unseen),
  ];
}

const areaCard = ({ address, label, passages, sources, gist }) =>
  h("article.card.stack.tight.area", { style: colourOf(address) },
    h("div", h("h2", h("a", { href: addressOf(address) }, label)), h("p.faint", [count(passages, "passage"), ...sources.slice(0, 2)].join(" · "))),
    gist.slice(0, 2).map(({ text, closure, quotes, model }) => [
      model && h("p", text, " ", closureBadge(closure)),
      quotes.slice(0, 1).map((quote) => quoteButton(quote)),
    ]));

function treemap(areas, width) {
  const leaves = areas.flatMap((area) => (area.areas.length ? area.areas : area)).length;
  const height = Math.round(Math.min(Math.max((14_000 * leaves) / width, 100 + 20 * Math.min(leaves, 10)), 600));
  const tile = (kind, area, { x, y, width, height }, ...labels) =>
    pressable(`g.tile.${kind}`, `${area.label}: ${count(area.passages, "passage")}`, () => (location.hash = addressOf(area.address)),
      { style: colourOf(area.address), transform: `translate(${x} ${y})` }, svg("rect", { width, height, rx: 6 }), labels);
  const lines = (area, box, top) =>
    (area.keywords.length ? area.keywords : [area.label]).slice(0, Math.max(Math.min((box.height - top + 8) / 17, 4), 0))
      .map((word, row) => words(row ? "text.minor" : "text", word, 8, top + 17 * row, box.width - 12));

  const shapes = squarified(areas, inset({ x: 0, y: 0, width, height }, -GAP)).map(([area, cell]) => {
    const box = inset(cell, GAP);
    if (!area.areas.length || box.height < 2 * HEADER || box.width < 50) return tile("leaf", area, box, lines(area, box, 19));
    const inside = inset({ ...box, y: box.y + HEADER - GAP, height: box.height - HEADER + GAP }, GAP);
    return [
      tile("region", area, box, words("text", area.label, 9, 18, box.width - 14)),
      squarified(area.areas, inside).map(([each, cell]) => tile("leaf", each, inset(cell, 1.5), lines(each, inset(cell, 1.5), 18))),
    ];
  });
  return { height, shapes };
}

const inset = ({ x, y, width, height }, by) =>
  ({ x: x + by, y: y + by, width: Math.max(width - 2 * by, 0), height: Math.max(height - 2 * by, 0) });

/** Shares a box among areas, by their passages. Each strip takes areas for as long as its tiles get squarer. */
function squarified(areas, { x, y, width, height }) {
  const total = (some) => some.reduce((sum, area) => sum + area.passages, 0);
  const rest = areas.filter((area) => area.passages > 0).sort((a, b) => b.passages - a.passages);
  const scale = (width * height) / total(rest);
  const placed = [];
  while (rest.length) {
    const [side, isColumn] = [Math.min(width, height), width >= height];
    const thickness = (strip) => (total(strip) * scale) / side;
    const worstRatio = (strip) => {
      const ratios = strip.map((area) => (area.passages * scale) / thickness(strip) ** 2);
      return Math.max(ratios[0], 1 / ratios.at(-1));
    };
    const strip = [rest.shift()];
    while (rest.length && worstRatio([...strip, rest[0]]) <= worstRatio(strip)) strip.push(rest.shift());
    const thick = thickness(strip);
    let along = 0;
    for (const area of strip) {
      const long = (area.passages * scale) / thick;
      placed.push([area, isColumn ? { x, y: y + along, width: thick, height: long } : { x: x + along, y, width: long, height: thick }]);
      along += long;
    }
    if (isColumn) [x, width] = [x + thick, width - thick];
    else [y, height] = [y + thick, height - thick];
  }
  return placed;
}

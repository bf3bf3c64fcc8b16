// Quotes, and the drawer that shows one highlighted in its source.

import { fileAddress, loader, post, request } from "./api.js";
import { badge, count, fill, h, notice, save } from "./dom.js";

const CONTEXT = 6000; // characters on either side, as a record may be a whole book
const CLOSURES = {
  verbatim: ["Word for word", "good", "These very words are in the quote."],
  derived: ["Worked out", "good", "Computed from the quotes by a rule that the verifier repeats."],
  oracle: ["A model’s judgement", "warn", "A model judged that the quotes support this. It is not proved."],
};

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const flowed = (text) => text.trim().replace(/\s+/g, " ");

/** Where `text` has these words. Only the white space between them may differ. */
function find(words, text) {
  const exact = text.indexOf(words);
  if (exact >= 0) return [exact, exact + words.length];
  const match = words.length < 5000 && new RegExp(flowed(words).split(" ").map(escaped).join("\\s+")).exec(text);
  return match ? [match.index, match.index + match[0].length] : null;
}

/** The text, with a claim's words marked if it has them. */
export function marked(text, words) {
  const span = words && find(words, text);
  return span ? [text.slice(0, span[0]), h("mark", text.slice(...span)), text.slice(span[1])] : text;
}

/** The text, with the words that begin like a query's in bold. */
export function emphasised(text, query) {
  const stems = (query.match(/[\p{L}\p{N}]{4,}|\p{N}+/gu) ?? []).map((word) => word.slice(0, Math.max(4, word.length - 2)));
  const words = new RegExp(`(?<![\\p{L}\\p{N}])((?:${stems.join("|") || "(?!)"})[\\p{L}\\p{N}]*)`, "iu");
  return text.split(words).map((part, index) => (index % 2 ? h("b", part) : part));
}

export const closureBadge = (closure) => Object.hasOwn(CLOSURES, closure) && badge(...CLOSURES[closure]);

const citation = (quote, closure) =>
  h("span.citation", h("span.source", quote.source + (quote.line ? `:${quote.line}` : "")),
    [quote.part, quote.page && `page ${quote.page}`, quote.author, quote.time?.slice(0, 10)]
      .filter(Boolean).map((detail) => h("span", detail)),
    quote.model_written && badge("written by a model", "warn"),
    quote.ocr && badge("read by OCR", "warn"),
    quote.file_state && badge(`file since ${quote.file_state}`, "warn"), closureBadge(closure));

/** A quote that opens its source. `decorate` turns its text into what is shown. */
export const quoteButton = (quote, decorate = (text) => text, closure = null) =>
  h("button.quote", { type: "button", onclick: () => openSource(quote) },
    h("span.words", { dir: "auto" }, decorate(flowed(quote.text))), citation(quote, closure));

export function unseenList(unseen) {
  const item = ({ source, parts, cause }) => h("li", h("b", source), parts.length > 0 && ` (${parts.slice(0, 5).join(", ")})`, `: ${cause}`);
  return unseen.length > 0 &&
    h("details.notice.warn", h("summary", `${count(unseen.length, "file")} could not be read in full`), h("ul", unseen.slice(0, 100).map(item)));
}

const drawer = document.querySelector("#source");
const sheet = h("div.sheet", { tabindex: 0, role: "document", "aria-label": "The source" });
const load = loader(sheet);

export async function openSource(quote) {
  const download = () =>
    request(fileAddress(quote.source))
      .then(async (response) => save(quote.source.split("/").pop(), await response.blob()))
      .catch((error) => sheet.prepend(notice(error.message, "bad")));
  fill(drawer,
    h("header", h("div", h("h2", { id: "source-title" }, quote.title || quote.source.split("/").pop()), citation(quote)),
      h("button.quiet", { onclick: () => drawer.close() }, "Close")),
    fill(sheet),
    h("footer", h("span.faint", `Added ${quote.added_at.slice(0, 10)}`), h("button", { onclick: download }, "Download the file")));
  drawer.showModal();
  await load("Opening…", (signal) => inContext(quote, signal));
  sheet.querySelector("mark")?.scrollIntoView({ block: "center" });
}

/** Two files may share a name or a record's id, so one way of naming the place may fail where the other works. */
async function inContext(quote, signal) {
  const place = quote.page ? `#${quote.page}` : quote.line ? `:${quote.line}` : "";
  for (const reference of [quote.record_id, quote.source + place]) {
    const { text } = await post("api/show", { reference }, signal).catch(() => ({ text: "" }));
    const span = find(quote.text, text);
    if (!span) continue;
    const [start, end] = [Math.max(span[0] - CONTEXT, 0), span[1] + CONTEXT];
    return h("p.text", { dir: "auto" }, start > 0 && "… ", text.slice(start, span[0]), h("mark", text.slice(...span)),
      text.slice(span[1], end), end < text.length && " …");
  }
  return [notice("The text around this quote cannot be shown. Its file may have changed since.", "warn"), h("p.text", h("mark", quote.text))];
}

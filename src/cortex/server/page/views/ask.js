// Ask a question, check a statement, or search.

import { get, loader, post } from "../api.js";
import { count, empty, fill, form, h, heading, number, percent, save, segments } from "../dom.js";
import { closureBadge, emphasised, marked, quoteButton, unseenList } from "../quotes.js";

const KINDS = {
  ask: { label: "Ask", prompt: "Ask a question about your files" },
  check: { label: "Check", prompt: "Write a statement to check against your files" },
  search: { label: "Search", prompt: "Search for passages" },
};
const BUDGETS = { "": "Standard", "10s": "10 seconds", "60s": "A minute", all: "Everything" };

export default function mount(root) {
  const result = h("div.stack", { "aria-live": "polite" });
  const load = loader(result);
  const field = h("input", { name: "text", required: true, autocomplete: "off", dir: "auto", "data-first": true });
  const submit = h("button.primary");
  const budget = h("label.choice", "Read", h("select", { name: "budget" },
    Object.entries(BUDGETS).map(([value, label]) => h("option", { value }, label))));

  const ask = (question, amount) =>
    load("Reading…", async (signal) =>
      answerCards(await post("api/ask", { question, budget: amount }, signal), (more) => ask(question, more)));

  function run({ kind, text, budget }) {
    if (kind === "ask") ask(text, budget || null);
    else if (kind === "check") load("Checking…", async (signal) => answerCards(await post("api/check", { claim: text }, signal)));
    else load("Searching…", async (signal) => hitList(await post("api/search", { query: text }, signal)));
  }

  function choose(kind) {
    field.placeholder = field.ariaLabel = KINDS[kind].prompt;
    submit.textContent = KINDS[kind].label;
    budget.hidden = kind !== "ask";
  }

  const labels = Object.fromEntries(Object.entries(KINDS).map(([kind, { label }]) => [kind, label]));
  choose("ask");
  fill(root, heading("Ask your files", "Every answer is quoted from your own text, and says how much of it was read."),
    form("form.stack.tight", run, h("div.bar", field, submit), h("div.row.spread", segments("kind", "What to do", labels, choose), budget)),
    result);

  return {
    async enter() {
      const { files } = await get("api/status").catch(() => ({}));
      if (files) result.querySelector(".empty")?.remove();
      else if (files === 0) fill(result, empty("Nothing here yet", "Drop files anywhere on this page, or ", h("a", { href: "#/files" }, "choose some"), "."));
    },
  };
}

const hitList = ({ query, hits }) =>
  hits.length ? hits.map((hit) => quoteButton(hit, (text) => emphasised(text, query))) : h("p.notice", "No passage has any of those words.");

function answerCards(answer, readMore) {
  const { refusal, claims, nearest, guess, replaced, understood, notes } = answer;
  const verdict = refusal
    ? [h("p.eyebrow.warn", guess ? "Not sure" : readMore ? "No answer" : "Not borne out"),
      refusal.message !== "Not sure." && h("p.refusal", refusal.message),
      guess && h("p.refusal", { dir: "auto" }, `The closest that the text comes: ${guess.text}`)]
    : [h("p.eyebrow", readMore ? "Answer" : "Borne out"), h("p.answer", { dir: "auto" }, answer.text)];
  const shown = !claims.length && !guess && nearest.length > 0;
  const current = guess ? [guess] : claims.slice(0, claims.length - replaced.length);
  return [
    h("article.card.stack", h("div", verdict, answer.estimate && estimateLine(answer.estimate), understood && h("p.faint", `Understood as: ${understood}`)),
      [...current, ...answer.connections].map((claim) => claimBlock(claim, answer)),
      replaced.length > 0 && [h("h2.eyebrow", "This replaced"), replaced.map((claim) => claimBlock(claim, answer))],
      shown && [h("h2.eyebrow", "The nearest passages"), hitList({ query: answer.question, hits: nearest })],
      notes.map((note) => h("p.faint", note))),
    reportCard(answer, readMore),
  ];
}

function estimateLine({ exact, low, high, of, read, population }) {
  const [from, to] = [low, high].map((bound) => bound.toLocaleString("en", { maximumSignificantDigits: 3 }));
  const certainty = exact ? "Exact" : `An estimate, between ${from} and ${to} with 95% confidence`;
  return h("p.faint", `${certainty}: ${of}. Tested ${number(read)} of ${count(population, "passage")}.`);
}

/** A verbatim claim is marked in its quotes. Any other is spelt out above them, unless it is the answer itself. */
function claimBlock({ text, closure, quotes }, answer) {
  const isQuoted = (closure === "verbatim" || text === answer.text) && quotes.length > 0;
  return h("div.stack.tight", !isQuoted && h("p", { dir: "auto" }, text, " ", closureBadge(closure)),
    quotes.map((quote) => quoteButton(quote, (words) => marked(words, words === text ? null : text), isQuoted && closure)));
}

function reportCard({ report, certificate, dropped, estimate, confidence }, readMore) {
  const neededNoModel = estimate && !report.coverage && (estimate.read || !estimate.population);
  const next = readMore && report.next_step?.tokens ? report.next_step : null;
  const facts = [
    confidence && `${Math.min(Math.round(100 * confidence), 99)}% sure`,
    certificate && !estimate && count(report.independent_sources, "independent source"),
    report.residuum_lower_bound && `at least ${count(report.residuum_lower_bound, "matching passage")} not read`,
    report.dropped_claims && `${count(report.dropped_claims, "unsupported claim")} dropped`,
  ].filter(Boolean);
  const download = () => save("certificate.json", new Blob([JSON.stringify(certificate, null, 1)], { type: "application/json" }));
  return h("aside.card.stack.tight", { "aria-label": "How much was read" },
    h("div.row.spread", h("strong", neededNoModel ? "Searched all your text" : `Read ${percent(report.coverage)} of your text`),
      h("span.faint", facts.join(" · "))),
    !neededNoModel && h("div.meter", { style: { "--share": report.coverage }, "aria-hidden": "true" }),
    unseenList(report.unseen),
    dropped.length > 0 && h("details.faint", h("summary", "Why claims were dropped"), h("ul", dropped.map((reason) => h("li", reason)))),
    h("div.row.actions",
      next && h("button", { onclick: () => readMore(next.tokens), title: `${number(next.tokens)} tokens in all` },
        "Read more", next.seconds != null && h("span.faint", `about ${number(Math.ceil(next.seconds))} s`)),
      next && h("button", { onclick: () => readMore("all") }, "Read everything"),
      certificate && h("button.last", { onclick: download, title: "It shows each quote’s whole paragraph." }, "Download the certificate")));
}

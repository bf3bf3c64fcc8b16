// Re-check a certificate, and show what it proves apart from what rests on the signer's word.

import { loader, request } from "../api.js";
import { dropZone, fill, h, heading, notice } from "../dom.js";
import { closureBadge, marked } from "../quotes.js";

export default function mount(root) {
  const result = h("div.stack", { "aria-live": "polite" });
  const load = loader(result);
  const expected = { root: hexField(), key: hexField() };
  let last = null;

  function hexField() {
    const onchange = ({ target }) => target.reportValidity() && last && drop([last]);
    return h("input", { pattern: "\\s*[0-9a-fA-F]{64}\\s*", placeholder: "64 hexadecimal digits", spellcheck: "false", onchange });
  }

  function drop([chosen]) {
    if (!chosen) return;
    last = chosen;
    const given = Object.entries(expected).map(([name, field]) => [name, field.value.trim()]).filter(([, value]) => value);
    // The file goes as it is: parsing it here would hide a field that is named twice.
    load("Verifying…", async (signal) => {
      const response = await request(`api/verify?${new URLSearchParams(given)}`, { method: "POST", body: chosen.file, signal });
      return verdictCards(await response.json(), chosen.name);
    });
  }

  fill(root, heading("Verify a certificate", "Check that its quotes are really on the tape, and that nothing was changed since it was signed."),
    dropZone("Drop a certificate here, or choose one", "From this memory or from anybody else’s", drop, false),
    h("details", h("summary.faint", "Expect a root or a key"),
      h("div.stack.tight", h("label.stack.tight.faint", "Root", expected.root), h("label.stack.tight.faint", "Public key", expected.key))),
    result);
  return { drop };
}

/** A signer may put any JSON in what is only attested, and `h` would take an object for attributes. */
const asText = (value) => (value && typeof value === "object" ? JSON.stringify(value) : value);

function verdictCards(verdict, name) {
  if (!verdict.valid) {
    return h("article.card", h("p.eyebrow", name), h("p.answer.verdict.bad", "Not valid"), h("p.refusal", `Because ${verdict.reason}.`));
  }
  const { attested, taken_on_trust: trusted } = verdict;
  const facts = {
    Question: asText(attested.question),
    Refusal: asText(attested.refusal),
    Issued: asText(attested.issued),
    Sources: [...new Set(attested.sources.map(({ source }) => source))].join(", "),
    Root: h("code", verdict.root),
    "Signed by": h("code", verdict.key),
  };
  return [
    h("article.card.stack", h("div", h("p.eyebrow", name), h("p.answer.verdict.good", "Valid")),
      trusted.length > 0 && notice(`This trusts the certificate’s own ${trusted.join(" and ")}. Compare with what you hold from its issuer.`, "warn"),
      claims("Proved", verdict.proved), claims("Not proved: the quotes are on the tape, but a model judged what follows from them", verdict.judged)),
    h("aside.card.stack.tight", h("h2.eyebrow", "Only the signer’s word"), h("p.faint", "That the claims answer the question is the signer’s word too."),
      h("dl.facts", Object.entries(facts).map(([term, value]) => value && [h("dt", term), h("dd", value)]))),
  ];
}

/** A verdict has a row for each quote of each claim. */
const claims = (title, rows) =>
  rows.length > 0 && [
    h("h2.eyebrow", title),
    [...Map.groupBy(rows, ({ claim }) => claim)].map(([claim, own]) =>
      h("div.stack.tight", h("p.row", h("strong", claim), closureBadge(own[0].closure), h("span.faint", own[0].working ?? own[0].judge?.model)),
        own.filter(({ quote }) => quote).map(inPassage))),
  ];

const inPassage = ({ quote, passage, label }) =>
  h("div.quote", h("span.words", marked(passage, quote)),
    label.ocr && h("span.faint", "Read by OCR, so it may be misread."),
    label.model_written && h("span.faint", "Written by a model."),
    label.extracted && h("span.faint", "The proof covers the text extracted from the file, not the file’s own bytes."));

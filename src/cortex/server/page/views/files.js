// Add files and notes, and see what the memory holds.

import { get, loader, post, upload } from "../api.js";
import { badge, bytes, dropZone, fill, form, h, heading, number } from "../dom.js";
import { unseenList } from "../quotes.js";

const ROWS_KEPT = 200;
const SKIPPED = { key: "it looks like a private key", binary: "it holds no text", picture: "no text was found in it", erased: "its text was erased" };

export default function mount(root) {
  const holdings = h("div.stack");
  const load = loader(holdings);
  const overall = h("p.faint", { role: "status" });
  const list = h("ul.uploads");
  const enter = () => load("Counting…", async (signal) => statusCards(await get("api/status", signal)));
  let [queue, queued, done] = [Promise.resolve(), 0, 0];

  /** One at a time, as the memory has one writer. */
  function enqueue(name, size, send) {
    queued += 1;
    queue = queue.then(async () => {
      overall.textContent = `Adding ${number(done + 1)} of ${number(queued)}…`;
      const state = h("span.state", h("progress", { value: 0, "aria-label": `Adding ${name}` }));
      list.prepend(h("li", h("span.name", name), h("span.faint", bytes(size)), state));
      const advance = (share) => (share < 1 ? (state.firstChild.value = share) : state.firstChild.removeAttribute("value"));
      fill(state, await send(advance).then(outcome, (error) => [h("span.faint", error.message), badge("Failed", "bad")]));
      // Rows that tell of a problem stay.
      [...list.querySelectorAll("li:has(.good)")].slice(ROWS_KEPT).forEach((row) => row.remove());
      if ((done += 1) < queued) return;
      [queued, done, overall.textContent] = [0, 0, ""];
      dispatchEvent(new Event("cortex:settled"));
    });
  }

  // The scope is read when the user acts, since it may be changed while a file waits its turn.
  const scopeField = h("input", { placeholder: "A scope, such as hr", "aria-label": "Scope" });
  const chosenScope = () => scopeField.value.trim() || null;
  const drop = (files) => {
    const scope = chosenScope();
    for (const { file, name } of files) enqueue(name, file.size, (advance) => upload(name, file, scope, advance));
  };
  const remember = ({ title, text }) => {
    const scope = chosenScope();
    enqueue(title || "A note", new Blob([text]).size, async () => {
      const added = await post("api/remember", { text, title: title.trim() || null, scope });
      note.reset();
      return added;
    });
  };
  const note = form("form.stack.tight", remember,
    h("input", { name: "title", placeholder: "Title (optional)", "aria-label": "Title" }),
    h("textarea", { name: "text", rows: 4, required: true, placeholder: "What should Cortex remember?", "aria-label": "Note" }),
    h("div.row", h("button.primary", "Remember")));

  addEventListener("cortex:settled", enter);
  fill(root, heading("Files", "What you add is copied into the memory, on the machine that runs Cortex."),
    dropZone("Drop files or folders here, or choose files", "Text, Markdown, PDF, Word, slides, spreadsheets, mail, chats and more", drop),
    overall, list, h("details.card", h("summary", "Write a note"), note),
    h("details.card", h("summary", "Put what I add in a scope"), h("div.stack.tight", scopeField)), holdings);
  return { enter, drop };
}

function outcome({ added, changed, skipped, unseen }) {
  const [reason] = Object.keys(skipped);
  if (reason) return [h("span.faint", SKIPPED[reason] ?? reason), badge("Skipped", "warn")];
  if (unseen.length) return [h("span.faint", unseen[0].cause), badge(unseen[0].parts.length ? "Partly read" : "Not read", "warn")];
  if (changed) return [h("span.faint", "it takes the place of the last upload of this name"), badge("Replaced", "warn")];
  return badge(added ? "Added" : "Already here", "good");
}

function statusCards(status) {
  const figures = { Files: number(status.files), Records: number(status.records), Text: bytes(status.text_bytes), "On disk": bytes(status.disk_bytes) };
  const details = { Folder: status.folder, Root: status.root, "Public key": status.key };
  const scopes = Object.entries(status.scopes).map(([name, held]) => `${name} (${number(held)})`);
  if (scopes.length) details.Scopes = scopes.join(", ");
  return [
    h("dl.figures", Object.entries(figures).map(([name, value]) => h("div.card", h("dt", name), h("dd", value)))),
    unseenList(status.unseen),
    h("dl.card.facts", Object.entries(details).map(([name, value]) => [h("dt", name), h("dd", h("code", value))])),
  ];
}

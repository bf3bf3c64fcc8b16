// Chat with the engine, and see where it was unsure and what it handed to workers.

import { sendJson } from "../api.js";
import { badge, clip, count, fill, form, h, heading, notice, number, segments } from "../dom.js";

const MODES = {
  aware: "The model hands sums and code to workers when it chooses to.",
  silent: "Cortex watches the model, and steps in when it falters.",
  council: "Several agents answer, and vote.",
  direct: "The model answers alone.",
};
const DARKEST = 4; // nats of entropy

export default function mount(root) {
  const log = h("div.log.shaded", { role: "log" });
  const about = h("p.faint", MODES.aware);
  const send = h("button.primary", "Send");
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!running) field.form.requestSubmit();
  };
  const field = h("textarea", { name: "text", rows: 1, placeholder: "Write a message", "aria-label": "Message", "data-first": true, onkeydown });
  let history = [];
  let running = null;

  async function say({ text, mode }) {
    if (running) return running.abort();
    if (!text.trim()) return;
    [running, field.value, send.textContent] = [new AbortController(), "", "Stop"];
    // In aware mode the model has to see its own delegations, or it stops making them.
    const earlier = history.flatMap(([said, record]) => [
      { role: "user", content: said },
      { role: "assistant", content: (mode === "aware" && record.transcript) || record.text },
    ]);
    const messages = [...earlier, { role: "user", content: text }];
    const reply = h("div.reply.stack.tight", { "aria-busy": "true" });
    log.append(h("p.said", { dir: "auto" }, text), reply);
    try {
      history.push([text, await write(reply, { model: `cortex-${mode}`, messages, stream: true }, running.signal)]);
    } catch (error) {
      reply.querySelector(".waiting")?.remove();
      reply.append(error.name === "AbortError" ? h("p.faint", "Stopped.") : notice(error.message, "bad"));
    }
    [running, send.textContent, reply.ariaBusy] = [null, "Send", "false"];
  }

  function clear() {
    running?.abort();
    history = [];
    fill(log);
    field.focus();
  }

  const modes = Object.fromEntries(Object.keys(MODES).map((mode) => [mode, mode[0].toUpperCase() + mode.slice(1)]));
  const shade = h("input", { type: "checkbox", checked: true, onchange: () => log.classList.toggle("shaded", shade.checked) });
  fill(root, heading("Chat", "Talk with the engine. Its replies are a model’s own words, and nothing certifies them."), log,
    form("form.composer.stack.tight", say, h("div.bar", field, send),
      h("div.row", segments("mode", "Mode", modes, (mode) => fill(about, MODES[mode])),
        h("label.choice.last", shade, "Shade by doubt", h("span.scale", { title: `Entropy, from 0 to ${DARKEST} nats` })),
        h("button.quiet", { type: "button", onclick: clear }, "New chat")),
      about));
}

/** Streams a reply into `target`, then draws it again from its record, which it returns. */
async function write(target, body, signal) {
  const text = h("p.written", { dir: "auto" });
  const waiting = h("p.waiting", h("span.spinner"), "Thinking…");
  const follow = (change) => {
    const wasAtEnd = innerHeight + scrollY > document.body.scrollHeight - 160;
    change();
    if (wasAtEnd && target.checkVisibility()) scrollTo(0, document.body.scrollHeight);
  };
  follow(() => fill(target, text, waiting));
  for await (const chunk of chunksOf(await sendJson("v1/chat/completions", body, signal))) {
    if (chunk.error) throw new Error(chunk.error.message);
    const [event, content] = [chunk.cortex_event, chunk.choices[0].delta.content];
    if (content) follow(() => text.append(content));
    if (content || event) waiting.hidden = !event || event.type === "result";
    if (event?.type === "delegation") waiting.lastChild.data = `The ${event.kind} worker has ${clip(event.payload, 60)}`;
    if (event?.type === "vote") waiting.lastChild.data = `Agent ${event.agent + 1} votes for ${clip(event.answer ?? "nothing", 60)}`;
    if (chunk.cortex) {
      follow(() => fill(target, finished(chunk.cortex)));
      return chunk.cortex;
    }
  }
  throw new Error("The reply was cut off.");
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    yield* events.filter((event) => event !== "data: [DONE]").map((event) => JSON.parse(event.slice("data: ".length)));
  }
}

function finished(record) {
  const { entropy_signals: signals, delegation_events: delegations, worker_results: results, tally } = record;
  const chipsAt = (position) => delegations.map((event, index) => event.position === position && chip(event, results[index]));
  const tokens = h("p.written", { dir: "auto" }, signals.map((signal, index) => [chipsAt(index), token(signal)]), chipsAt(signals.length));
  // With delegations, what the model wrote is not what it says: workers' results stand in for some of it.
  const isAsWritten = signals.map((signal) => signal.text).join("").trim() === record.text.trim();
  const facts = [record.mode, count(record.total_tokens, "token"), `${number(record.seconds)} s`, record.finish_reason !== "stop" && `ended by ${record.finish_reason}`];
  return [
    isAsWritten ? tokens : h("p.written", { dir: "auto" }, record.text),
    delegations.map((event, index) => delegation(event, results[index])),
    !isAsWritten && signals.length > 0 && h("details", { open: true }, h("summary.faint", "As the model wrote it"), tokens),
    Object.keys(tally).length > 0 && votes(tally, record.council_responses),
    h("p.faint", facts.filter(Boolean).join(" · ")),
  ];
}

const token = ({ text, logit_entropy: entropy, spike }) =>
  h("span.token", { class: spike && "spike", title: `Entropy: ${entropy.toFixed(2)} nats`, style: { "--doubt": Math.min(entropy / DARKEST, 1) } }, text);

const chip = (event, result) => badge(`${event.kind} → ${clip(result?.error ?? result?.output ?? "", 24)}`, event.accepted ? "good" : "bad");

const delegation = (event, result) =>
  h("div.delegation", badge(event.kind, event.accepted ? "good" : "bad"), h("code", event.payload),
    h("span", { "aria-label": "gives" }, "→"), h("code", result?.error ?? result?.output ?? "unfinished"),
    event.replaced && h("span.faint", "in place of ", h("s", event.replaced)), !event.accepted && h("span.faint", "not used"));

const votes = (tally, responses) => [
  h("p.row", Object.entries(tally).sort((a, b) => b[1] - a[1]).map(([answer, total]) => badge(`${clip(answer, 40)}: ${count(total, "vote")}`))),
  responses.map((response, agent) => h("details", h("summary.faint", `Agent ${agent + 1}`), h("p.written", response))),
];

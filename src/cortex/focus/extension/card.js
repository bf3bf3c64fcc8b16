// Draws one card. Whatever it is given goes in as text, never as markup.

const STEADY_MS = 400; // a click that lands sooner after the card came into view was meant for something else
const COVERED_MS = 2500;
const BREATH = ["Breathe in", "Hold", "Breathe out", "Hold"];

const main = document.querySelector("main");
const daemon = chrome.runtime.connect({ name: location.hash.slice(1) });
let card = null;
let inPlainView = window === top;
let waiting;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean)); // a string becomes a text node
  return element;
}

function button({ choice, label }, className, properties = {}) {
  const onclick = (event) => {
    if (!event.isTrusted || !inPlainView) return;
    const spared = Array.from(main.querySelectorAll("input:not(:checked)"), (box) => Number(box.value));
    daemon.postMessage({ answer: { card: card.id, choice, spared } });
  };
  return make("button", { className, onclick, disabled: true, ...properties }, label);
}

function offer({ label, tabs, previewed }) {
  if (!tabs.length) return make("p", { className: "offer" }, label);
  const row = ({ id, title, site }) =>
    make(
      "label",
      { title },
      make("input", { type: "checkbox", checked: true, value: id }),
      make("bdi", {}, title),
      make("small", {}, site),
    );
  const list = make("div", { className: "tabs" }, ...tabs.map(row));
  return make("details", { className: "offer", open: previewed }, make("summary", {}, label), list);
}

function dial() {
  const parts = [make("div", { className: "disc" }), make("strong"), make("small")];
  return make("div", { className: "dial", role: "timer" }, ...parts);
}

function tick() {
  const [disc, large, small] = main.querySelector(".dial")?.children ?? [];
  if (!disc) return;
  const left = Math.max(0, (card.ends_at - Date.now()) / 1000);
  const clock = `${Math.floor(Math.ceil(left) / 60)}:${String(Math.ceil(left) % 60).padStart(2, "0")}`;
  if (card.breathing) {
    let into = Math.max(0, card.seconds - left) % card.breathing.reduce((sum, seconds) => sum + seconds);
    const phase = card.breathing.findIndex((seconds) => (into -= seconds) < 0);
    [large.textContent, small.textContent] = [BREATH[phase], clock];
    disc.className = phase < 2 ? "disc breath full" : "disc breath";
    disc.style.transitionDuration = `${card.breathing[phase < 2 ? 0 : 2]}s`;
  } else {
    large.textContent = clock;
    disc.className = "disc ring";
    disc.style.setProperty("--left", left / card.seconds);
  }
}

/** Buttons work only once the card has been in plain view for a moment, so a page cannot trick a click out of it. */
function arm() {
  clearTimeout(waiting);
  const enable = (on) => main.querySelectorAll("button").forEach((each) => (each.disabled = !on));
  enable(false);
  if (inPlainView) waiting = setTimeout(enable, STEADY_MS, true);
  else if (!document.hidden) waiting = setTimeout(() => daemon.postMessage({ covered: true }), COVERED_MS);
}

function draw(next) {
  card = next;
  const { steps = [], offers = [], buttons = [], links = [] } = card;
  const close = card.id && button({ choice: "dismiss", label: "×" }, "close", { ariaLabel: "Dismiss" });
  const parts = [
    make("header", {}, make("span", {}, "Cortex"), card.simulated && make("mark", {}, "Simulated"), close),
    make("h1", { id: "title" }, card.title),
    card.text && make("p", {}, card.text),
    card.ends_at && dial(),
    steps.length && make("ol", {}, ...steps.map((step) => make("li", {}, step))),
    ...offers.map(offer),
    buttons.length && make("div", { className: "buttons" }, ...buttons.map((each, at) => button(each, at ? "" : "main"))),
    links.length && make("footer", {}, ...links.map((each) => button(each, "link"))),
  ];
  main.replaceChildren(...parts.filter(Boolean));
  reportHeight();
  tick();
  arm();
}

const reportHeight = () => card && daemon.postMessage({ height: Math.ceil(main.getBoundingClientRect().height) });

daemon.onMessage.addListener(draw);
daemon.onDisconnect.addListener(() => main.replaceChildren());
new ResizeObserver(reportHeight).observe(main);
setInterval(tick, 200);
document.addEventListener("visibilitychange", arm);
document.body.classList.toggle("toolbar", !location.hash);
if (window !== top) {
  const seen = (changes) => {
    inPlainView = changes.at(-1).isVisible;
    arm();
  };
  new IntersectionObserver(seen, { trackVisibility: true, delay: 100 }).observe(document.documentElement);
}

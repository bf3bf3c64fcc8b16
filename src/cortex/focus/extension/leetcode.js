// On a coding problem's page: reports edits, runs and verdicts, never the code, and can hold the editor or a submit.
// Each hold ends by its own clock, so it cannot outlast a daemon that has gone.

globalThis.cortexProblem ??= (() => {
  const marked = (name) => `[data-e2e-locator="${name}"]`;
  const EDITOR = ".monaco-editor";
  const [RUN, SUBMIT] = [marked("console-run-button"), marked("console-submit-button")];
  const RESULT = `${marked("console-result")}, ${marked("submission-result")}`;
  const VERDICT = /Accepted|Wrong Answer|(Time|Memory|Output) Limit Exceeded|(Runtime|Compile) Error/;
  const EDIT_MS = 2000;

  let lockedUntil = 0;
  let guardedUntil = 0;
  let editedAt = -Infinity;
  let stale = null; // while a verdict is awaited: the results that were on the page before
  let unlocking;

  function report(event, verdict = null) {
    const topics = Array.from(document.querySelectorAll('a[href^="/tag/"]'), (tag) => tag.textContent.slice(0, 40));
    chrome.runtime?.id && chrome.runtime.sendMessage({ type: "problem", event, verdict, topics: topics.slice(0, 5) });
  }

  function meaningOf(event) {
    const on = (selector) => event.target.closest?.(selector);
    if (event.type === "click") return on(SUBMIT) ? "submit" : on(RUN) ? "run" : null;
    if (event.ctrlKey || event.metaKey) return { Enter: "submit", "'": "run" }[event.key];
    return on(EDITOR) ? "edit" : null;
  }

  function watch(event) {
    let meaning = event.isTrusted && meaningOf(event);
    if (!meaning) return;
    const locked = Date.now() < lockedUntil;
    if (meaning === "submit" && !locked && Date.now() < guardedUntil) [meaning, guardedUntil] = ["held", 0];
    if (locked || meaning === "held") {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    if (locked || (meaning === "edit" && event.timeStamp - editedAt < EDIT_MS)) return;
    if (meaning === "edit") editedAt = event.timeStamp;
    if (meaning === "run" || meaning === "submit") stale = new Map(results());
    report(meaning);
  }

  const results = () => Array.from(document.querySelectorAll(RESULT), (element) => [element, element.textContent]);

  function lookForVerdict() {
    for (const [element, text] of stale ? results() : []) {
      const verdict = stale.get(element) !== text && VERDICT.exec(text);
      if (verdict) {
        stale = null;
        return report("verdict", verdict[0]);
      }
      if (stale.get(element) !== text) stale.delete(element); // "Judging…": the same verdict again will be news
    }
  }

  function lock(seconds) {
    lockedUntil = Date.now() + seconds * 1000;
    for (const editor of document.querySelectorAll(EDITOR)) {
      editor.inert = seconds > 0;
      editor.style.opacity = seconds ? "0.45" : "";
    }
    clearTimeout(unlocking);
    if (seconds) unlocking = setTimeout(lock, seconds * 1000, 0);
  }

  for (const type of ["click", "keydown"]) addEventListener(type, watch, true);
  new MutationObserver(lookForVerdict).observe(document, { childList: true, characterData: true, subtree: true });
  return { lock, guard: (seconds) => (guardedUntil = Date.now() + seconds * 1000) };
})();

undefined; // Firefox sends back a script's last value, and fails on one that holds functions

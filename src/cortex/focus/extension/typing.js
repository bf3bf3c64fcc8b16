// Runs in every frame, and notices that something was typed, pasted, drawn or filled in. It never reads out what.

(() => {
  const NOTICE_MS = 1500;
  let touched = false;
  let noticedAt = -Infinity;

  // This fails once the extension is reloaded or removed, when nobody is left to tell.
  const tell = (type) => chrome.runtime?.id && chrome.runtime.sendMessage({ type }).catch(() => {});

  function notice(event) {
    // Editors that draw their own text raise no input event, so keys count too.
    if (event.type === "keydown" && (event.key?.length !== 1 || event.ctrlKey || event.metaKey)) return;
    if (event.type === "pointerdown" && !(event.composedPath()[0] instanceof HTMLCanvasElement)) return;
    if (!touched) tell("filled");
    touched = true;
    if (event.type === "keydown" && event.isTrusted && event.timeStamp - noticedAt > NOTICE_MS) {
      noticedAt = event.timeStamp;
      tell("typing");
    }
  }

  /** Text that came without an event, as when the browser restores a form after a restart. */
  function holdsText(root) {
    return Array.from(root.querySelectorAll("*")).some((element) => {
      if (element.shadowRoot && holdsText(element.shadowRoot)) return true;
      if (element.matches("[contenteditable]")) return element.isContentEditable && element.textContent.trim() !== "";
      if (element.matches("[type=checkbox], [type=radio]")) return element.checked !== element.defaultChecked;
      const field = element.matches("input:not([type=range], [type=color]), textarea");
      return field && element.value !== element.defaultValue;
    });
  }

  for (const type of ["keydown", "input", "compositionstart", "paste", "drop", "pointerdown"]) {
    addEventListener(type, notice, { capture: true, passive: true });
  }
  const isPdf = document.contentType === "application/pdf"; // its forms and notes are in a viewer that hides them
  globalThis.cortexHoldsInput = () => touched || isPdf || holdsText(document);
  const report = () => document.hidden && cortexHoldsInput() && tell("filled"); // a sleeping tab cannot be asked
  for (const type of ["load", "visibilitychange"]) addEventListener(type, report);
  if (isPdf) tell("filled");
  if (window === top) tell("watching");
})();

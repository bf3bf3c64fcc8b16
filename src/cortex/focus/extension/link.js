// The line to the daemon. Each side proves that it knows the token, which is never sent: whatever else may be
// listening on that port learns nothing and is not obeyed.

const RETRY_MS = 500;

const utf8 = (text) => new TextEncoder().encode(text);

async function proof(token, words) {
  const key = await crypto.subtle.importKey("raw", utf8(token), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const bytes = new Uint8Array(await crypto.subtle.sign("HMAC", key, utf8(words)));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** A random name that lasts as long as its storage: `local` for the profile, `session` until the browser quits. */
async function nameIn(storage) {
  const { name = crypto.randomUUID() } = await storage.get("name");
  await storage.set({ name });
  return name;
}

export class Link {
  #socket = null;
  #handlers;

  constructor(handlers) {
    this.#handlers = handlers;
    this.#keepConnected();
  }

  get up() {
    return this.#socket !== null;
  }

  send(message) {
    // Half an emoji in a page's title would make the whole message unreadable as UTF-8.
    this.#socket?.send(JSON.stringify(message, (_, value) => value?.toWellFormed?.() ?? value));
  }

  async #keepConnected() {
    for (;;) {
      // The daemon writes this file into the extension's folder while it runs, and removes it when it stops.
      const pairing = await fetch("pairing.json", { cache: "no-store" }).then((file) => file.json()).catch(() => ({}));
      if (pairing.port) await this.#talk(pairing);
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  async #talk({ port, token }) {
    const [profile, run] = await Promise.all([nameIn(chrome.storage.local), nameIn(chrome.storage.session)]);
    const socket = new WebSocket(`ws://127.0.0.1:${port}/extension`);
    const nonce = crypto.randomUUID();
    socket.onopen = () => socket.send(JSON.stringify({ nonce }));
    socket.onmessage = async ({ data }) => {
      socket.onmessage = null;
      const challenge = JSON.parse(data);
      if (challenge.proof !== (await proof(token, `daemon ${nonce}`))) return socket.close();
      const answer = await proof(token, `extension ${challenge.nonce}`);
      if (socket.readyState !== WebSocket.OPEN) return;
      socket.send(JSON.stringify({ proof: answer, profile, run }));
      socket.onmessage = (event) => this.#handlers.message(JSON.parse(event.data));
      this.#socket = socket;
      this.#handlers.up();
    };
    await new Promise((closed) => (socket.onclose = closed));
    if (this.#socket) {
      this.#socket = null;
      this.#handlers.down();
    }
  }
}

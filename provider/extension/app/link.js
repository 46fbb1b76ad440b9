// Connections to bridges. Each test process opens the pairing's port for a moment, and the extension dials it.

/** @typedef {{id?: number, sessionId?: string, method: string, params?: any}} Command */
/** @typedef {{name: string, port: number, secret: string, origins: string[], throwaway?: boolean}} Settings */

const POLL_MS = 250;
const BATCH_MS = 2;
/** With so many commands under way, more answers are about to follow. */
const BURST = 2;
const HANDSHAKE_MS = 5_000;
const HEARTBEAT_MS = 20_000;
const SILENCE_MS = 65_000;

/** @type {Promise<Settings>} */
export const settings = fetch(chrome.runtime.getURL("settings.json")).then((response) => response.json());

/** @type {Set<Link>} */
export const links = new Set();

/** One authenticated bridge. A frame holds one JSON message a line. */
export class Link {
  /** @type {string[]} */
  #batch = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #socket;
  open = true;
  /** @type {Promise<unknown>} The tab that is being opened. They open one at a time, to share windows. */
  opening = Promise.resolve();

  /**
   * @param {WebSocket} socket
   * @param {boolean} trusted whether the person agreed to lend this profile
   */
  constructor(socket, trusted) {
    this.#socket = socket;
    this.trusted = trusted;
  }

  /**
   * Sends a message. One that is not urgent may wait a moment for company; the order is kept.
   * @param {object} message
   */
  send(message, urgent = true) {
    this.#batch.push(JSON.stringify(message));
    if (urgent) this.#flush();
    else this.#timer ??= setTimeout(() => this.#flush(), BATCH_MS);
  }

  #flush() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.open && this.#batch.length > 0) this.#socket.send(this.#batch.join("\n"));
    this.#batch = [];
  }
}

/**
 * Looks for bridges for as long as the worker lives.
 * @param {(link: Link, command: Command) => unknown} run
 * @param {(link: Link) => void} abandon
 */
export async function dial(run, abandon) {
  const { port, throwaway } = await settings;
  for (;;) {
    try {
      // Chrome delays WebSockets after failed ones, so a plain request goes first.
      await fetch(`http://127.0.0.1:${port}/loaner`, { mode: "no-cors", signal: AbortSignal.timeout(HANDSHAKE_MS) });
      const socket = new WebSocket(`ws://127.0.0.1:${port}/loaner`);
      const served = serve(socket, await handshake(socket), run).then(abandon);
      if (throwaway) await served;
    } catch {
      // No bridge is there, or it could not prove the secret.
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/**
 * Proves the secret both ways. The bridge goes first.
 * @param {WebSocket} socket
 */
async function handshake(socket) {
  const { secret, throwaway } = await settings;
  const stored = await chrome.storage.local.get(["consent", "profile"]);
  const profile = stored.profile ?? crypto.randomUUID();
  if (!stored.profile) await chrome.storage.local.set({ profile });
  const { userAgent, userAgentData } = /** @type {any} */ (navigator);
  const product = `Chrome/${(await userAgentData.getHighEntropyValues(["uaFullVersion"])).uaFullVersion}`;
  const nonce = crypto.randomUUID();
  const timer = setTimeout(() => socket.close(), HANDSHAKE_MS);
  try {
    const challenge = await new Promise((resolve, reject) => {
      const greet = () => socket.send(JSON.stringify({ nonce }));
      socket.onmessage = (event) => resolve(event.data);
      socket.onclose = reject;
      socket.onopen = greet;
      if (socket.readyState === WebSocket.OPEN) greet();
      if (socket.readyState === WebSocket.CLOSED) reject(new Error("closed"));
    }).then(JSON.parse);
    if (challenge.proof !== (await prove(secret, `bridge ${nonce}`))) throw new Error("wrong secret");
    const proof = await prove(secret, `extension ${challenge.nonce}`);
    const build = chrome.runtime.getManifest().version_name;
    const trusted = Boolean(throwaway) || stored.consent === secret;
    socket.send(JSON.stringify({ proof, profile, build, trusted, product, userAgent }));
    return new Link(socket, trusted);
  } catch (error) {
    socket.close();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {string} secret
 * @param {string} text
 */
async function prove(secret, text) {
  const bytes = new TextEncoder();
  const key = await crypto.subtle.importKey("raw", bytes.encode(secret), { name: "HMAC", hash: "SHA-256" }, false, [
    "sign",
  ]);
  return btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes.encode(text)))));
}

/**
 * Runs a bridge's commands in the order they came, until it closes or falls silent.
 * @param {WebSocket} socket
 * @param {Link} link
 * @param {(link: Link, command: Command) => unknown} run
 * @returns {Promise<Link>}
 */
function serve(socket, link, run) {
  return new Promise((resolve) => {
    let heard = Date.now();
    let unanswered = 0;
    const heartbeat = setInterval(() => {
      if (Date.now() - heard > SILENCE_MS) hangUp();
      else link.send({ method: "Loaner.heartbeat" });
    }, HEARTBEAT_MS);
    const hangUp = () => {
      clearInterval(heartbeat);
      link.open = false;
      links.delete(link);
      socket.onmessage = null;
      socket.close();
      resolve(link);
    };
    /** @param {Command} command */
    const reply = async (command) => {
      /** @type {object} */
      let answer;
      unanswered++;
      try {
        answer = { result: (await run(link, command)) ?? {} };
      } catch (error) {
        answer = { error: protocolError(error) };
      }
      unanswered--;
      if (command.id) link.send({ id: command.id, ...answer }, unanswered < BURST);
    };
    links.add(link);
    socket.onclose = hangUp;
    socket.onmessage = (event) => {
      heard = Date.now();
      try {
        for (const line of event.data.split("\n")) reply(JSON.parse(line));
      } catch {
        hangUp();
      }
    };
    if (socket.readyState !== WebSocket.OPEN) hangUp();
  });
}

/**
 * chrome.debugger wraps a protocol error as JSON in the message.
 * @param {any} error
 */
function protocolError(error) {
  const message = String(error?.message ?? error);
  try {
    return { code: -32000, message, ...JSON.parse(message) };
  } catch {
    return { code: -32000, message };
  }
}

// The debugger cannot hold a WebSocket's messages, so each waits here for the gate's verdict.
import { base64 } from "./base64.js";
import { wrap, wrapConstructor, wrapProperty } from "./wrap.js";

/** @import { GuardConfig, Report } from "./guard.js" */

/**
 * A message, or the close that follows the last one.
 * @typedef {object} Held
 * @property {() => void} release
 * @property {number} size
 * @property {boolean} [verdict] whether it may go
 */

/** The gate judges a longer message without its content. */
const LONG_MESSAGE = 32 << 20;
const [OPEN, CLOSING] = [1, 2];

/** @type {Map<string, (send: boolean) => void>} */
const awaited = new Map();
const realm = Math.random().toString(36);
let lastMessage = 0;

/**
 * Takes the verdict on a message, and reports whether that was still awaited.
 * @param {string} id
 * @param {boolean} send
 */
export function takeVerdict(id, send) {
  awaited.get(id)?.(send);
  return awaited.delete(id);
}

/**
 * @param {any} scope
 * @param {GuardConfig} config
 * @param {Report} report
 */
export function guardSockets(scope, config, report) {
  const { BroadcastChannel: Channel, WebSocket: Socket } = scope;
  const { prototype } = Socket;
  const [urlOf, stateOf] = ["url", "readyState"].map((name) => prototype.__lookupGetter__(name));
  /** @type {WeakMap<WebSocket, Held[]>} */
  const queues = new WeakMap();
  const closing = new WeakSet();

  // Chrome keeps the debugger's commands from a page that has begun to navigate. Then the helper tab speaks for it.
  const listen = () =>
    Object.assign(new Channel(config.channel), {
      onmessage: (/** @type {MessageEvent} */ { data }) => takeVerdict(data.id, data.send) && report("taken", data.id),
    });

  wrap(prototype, "send", (send, socket, args) => {
    if (stateOf.call(socket) !== OPEN || args.length === 0) return send.apply(socket, args); // it throws or discards
    if (closing.has(socket)) return undefined;
    const { data, size, content } = snapshot(args[0]);
    const queue = queues.get(socket) ?? [];
    /** @type {Held} */
    const held = { size, release: () => send.call(socket, data) };
    queues.set(socket, queue);
    queue.push(held);
    const id = `${realm}-${++lastMessage}`;
    awaited.set(id, (verdict) => {
      held.verdict = verdict;
      while (queue[0]?.verdict !== undefined) {
        const next = queue.shift();
        if (next?.verdict) next.release();
      }
    });
    if (lastMessage === 1) listen();
    report("message", id, { url: urlOf.call(socket), protocol: socket.protocol, origin: scope.origin, ...content });
    return undefined;
  });
  wrap(prototype, "close", (close, socket, args) => {
    const queue = queues.get(socket);
    if (!queue?.length) return close.apply(socket, args);
    closing.add(socket);
    queue.push({ size: 0, verdict: true, release: () => close.apply(socket, args) });
    return undefined;
  });
  wrapProperty(prototype, "readyState", "get", (get, socket) =>
    Math.max(get.call(socket), closing.has(socket) ? CLOSING : 0),
  );
  wrapProperty(prototype, "bufferedAmount", "get", (get, socket) =>
    (queues.get(socket) ?? []).reduce((sum, { size }) => sum + size, get.call(socket)),
  );

  wrapConstructor(scope, "WebSocket", ([address, ...rest]) => {
    const url = URL.parse(address, scope.document?.baseURI ?? scope.location.href)?.href.replace(/^http/, "ws");
    const allowed = !url?.startsWith("ws") || config.sockets?.some((pattern) => new RegExp(pattern).test(url));
    if (allowed) return [url ?? address, ...rest];
    report("note", `blocked a WebSocket to ${url?.split("?")[0]}, which is not one of the app's origins`);
    return ["wss://127.0.0.1:1/", ...rest]; // browsers refuse this port, so the page sees a failed connection
  });
}

/**
 * Returns a message as it is now, since the page may reuse its buffer, and what the gate is told of it.
 * @param {any} message
 */
function snapshot(message) {
  const kind = Object.prototype.toString.call(message); // it may come from another frame
  if (kind === "[object Blob]" || kind === "[object File]") {
    return { data: message, size: message.size, content: { partial: true } };
  }
  if (kind !== "[object ArrayBuffer]" && !ArrayBuffer.isView(message)) {
    const text = String(message);
    return { data: text, size: text.length, content: text.length > LONG_MESSAGE ? { partial: true } : { text } };
  }
  const { buffer = message, byteOffset = 0, byteLength: size } = /** @type {any} */ (message);
  const data = new Uint8Array(buffer, byteOffset, size).slice();
  return { data, size, content: size > LONG_MESSAGE ? { partial: true } : { bytes: base64(data) } };
}

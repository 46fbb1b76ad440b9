// A request that may write is diverted to a path that no server accepts, and the gate gives it its own URL back. The
// page is not to notice. See divert.go in package gate.
import { wrap, wrapProperty } from "./wrap.js";

/** @import { GuardConfig } from "./guard.js" */

const OPTIONS = "method headers mode credentials cache redirect referrer referrerPolicy integrity keepalive signal";

/**
 * @param {any} scope
 * @param {GuardConfig} config
 */
export function guardDiversion(scope, { heldPath, riskyWords, fenced }) {
  const { Request, Response, XMLHttpRequest } = scope;
  const urlOf = Response.prototype.__lookupGetter__("url");
  /** @type {(get: Function, self: unknown) => string} */
  const undiverted = (get, self) => get.call(self).replace(heldPath, "");
  wrapProperty(Response.prototype, "url", "get", undiverted);
  wrapProperty(XMLHttpRequest?.prototype, "responseURL", "get", undiverted);
  wrapProperty(
    Response.prototype,
    "redirected",
    "get",
    (get, response) => get.call(response) && !urlOf.call(response).includes(heldPath),
  );

  /** @type {(method: string, address: string) => string | undefined} */
  const diverted = (method, address) => {
    const url = URL.parse(address, scope.document?.baseURI ?? scope.location.href);
    if (!url?.protocol.startsWith("http")) return undefined;
    const rest = url.href.slice(url.href.indexOf("/", "https://".length));
    const risky = riskyWords?.some((word) => rest.toLowerCase().includes(word));
    const writes = risky || !/^(get|head|options)$/i.test(method);
    return writes ? url.href.slice(0, -rest.length) + heldPath + rest : undefined;
  };

  // The extension's rule diverts by a redirect, which some requests do not follow. And it goes by the tab, which one
  // that outlives its page no longer has.
  wrap(scope, "fetch", (fetch, self, args) => {
    const [input, init] = args;
    const given = input instanceof Request ? input : undefined;
    const follows = (init?.redirect ?? given?.redirect ?? "follow") === "follow";
    const ruled = fenced && follows && !(init?.keepalive ?? given?.keepalive);
    const url = !ruled && diverted(init?.method ?? given?.method ?? "GET", given?.url ?? input);
    if (!url) return fetch.apply(self, args);
    if (!given) return fetch.call(self, url, init);
    return (async () => {
      const request = new Request(input, init);
      const options = Object.fromEntries(OPTIONS.split(" ").map((name) => [name, request[name]]));
      return fetch.call(self, url, { ...options, body: request.body && (await request.arrayBuffer()) });
    })();
  });
  wrap(scope.Navigator?.prototype, "sendBeacon", (send, self, [url, body]) =>
    send.call(self, diverted("POST", url) ?? url, body),
  );
  if (fenced) return;
  wrap(XMLHttpRequest?.prototype, "open", (open, self, [method, url, ...rest]) =>
    open.call(self, method, diverted(method, url) ?? url, ...rest),
  );
}

/**
 * Without the extension, nothing else would end a page whose bridge has gone. Its helper tab says when that is.
 * @param {any} scope
 * @param {GuardConfig} config
 */
export function leaveWithBridge(scope, { channel }) {
  const { close } = scope;
  new scope.BroadcastChannel(channel).onmessage = (/** @type {MessageEvent} */ { data }) => {
    if (!data.gone) return;
    scope.__loanerLeaving = true;
    scope.location.replace("about:blank");
    close.call(scope);
  };
}

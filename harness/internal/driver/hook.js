// Playwright's API client (page.request, route.fetch) sends from Node, where no gate is. This hook hands those
// requests to the bridge instead, which judges them and sends them from inside the browser.
const { AsyncLocalStorage } = require("node:async_hooks");
const http = require("node:http");
const https = require("node:https");

/** @type {AsyncLocalStorage<string>} The DevTools URL of the loan that a request belongs to. */
const loan = new AsyncLocalStorage();
/** @type {AsyncLocalStorage<string>} The URL whose response is being handled. A request made then is its redirect. */
const hop = new AsyncLocalStorage();
const send = http.request;

for (const module of [http, https]) {
  const direct = module.request;
  /** @type {(...args: any[]) => http.ClientRequest} */
  const request = (...args) => {
    const [url, options, onResponse] = args;
    const fromPlaywright = url instanceof URL && typeof options === "object" && "__testHookLookup" in options;
    if (!fromPlaywright && !loan.getStore()) return Reflect.apply(direct, module, args);
    const endpoint = loan.getStore() ?? process.env.LOANER_CDP_URL;
    if (!endpoint) throw new Error("Loaner: this API client belongs to no test; use page.request");
    if (!endpoint.startsWith("ws://")) return Reflect.apply(direct, module, args); // a browser that is not lent
    const headers = { ...options.headers, "loaner-url": url.href, "loaner-from": hop.getStore() ?? "" };
    for (const name of Object.keys(headers)) if (name.toLowerCase() === "host") delete headers[name];
    const outgoing = send(endpoint.replace(/^ws/, "http"), { method: options.method, headers, agent: false }, (response) => {
      const refusal = response.headers["loaner-error"];
      if (!refusal) return hop.run(url.href, onResponse, response);
      response.resume();
      outgoing.emit("error", new Error(decodeURIComponent(String(refusal))));
    });
    return outgoing;
  };
  module.request = request;
}

module.exports = { loan };

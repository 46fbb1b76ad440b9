// Playwright's API client (page.request, route.fetch) sends from Node, where no gate is. This hook hands those
// requests to the bridge instead, which judges them and sends them from inside the browser.
const { AsyncLocalStorage } = require("node:async_hooks");
const http = require("node:http");
const https = require("node:https");
const Module = require("node:module");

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
    const bridge = endpoint.replace(/^ws/, "http");
    const outgoing = send(bridge, { method: options.method, headers, agent: false }, (response) => {
      const refusal = response.headers["loaner-error"];
      if (!refusal) return hop.run(url.href, onResponse, response);
      response.resume();
      outgoing.emit("error", new Error(decodeURIComponent(String(refusal))));
    });
    return outgoing;
  };
  module.request = request;
}

/**
 * The hook leans on names in Playwright's private code. Without one, API requests would leave past the gate.
 * @param {string} file
 * @param {string} source
 * @param {string[]} anchors
 */
function requireAnchors(file, source, anchors) {
  const missing = anchors.find((anchor) => !source.includes(anchor));
  if (!missing) return;
  throw new Error(
    `Loaner cannot guard the API requests of this Playwright, as ${file} has no "${missing}"; ` +
      "use the version that Loaner installs, or upgrade Loaner",
  );
}

// A command's own Playwright is checked as Node loads the file that holds its API client.
const modules = /** @type {any} */ (Module.prototype);
modules._compile = new Proxy(modules._compile, {
  apply(compile, module, args) {
    const [source, file] = args;
    const apiClient = /class GlobalAPIRequestContext|GlobalAPIRequestContext = class/;
    if (file.includes("playwright-core") && apiClient.test(source)) {
      requireAnchors(file, source, ["__testHookLookup"]);
    }
    return Reflect.apply(compile, module, args);
  },
});

module.exports = { loan, requireAnchors };

// Starts Playwright's driver with the hook in place. playwright-go runs this file in place of the driver's own.
const fs = require("node:fs");
const path = require("node:path");

/** @type {{cli: string, version: string}} */
const real = require(path.join(__dirname, "real.json"));

if (process.argv[2] === "--version") {
  console.log(`Version ${real.version}`); // without loading the driver once more just for this
} else {
  const { loan, requireAnchors } = require("./hook.js");
  const bundle = path.join(path.dirname(real.cli), "lib", "coreBundle.js");
  const anchors = ["__testHookLookup", "this.fetchRequest = ", "._revision = "];
  requireAnchors(bundle, fs.readFileSync(bundle, "latin1"), anchors);
  const { server } = require(bundle);
  // Many tests share this driver. The bridge gives each one's URL as the browser's revision.
  Object.defineProperty(server.BrowserContext.prototype, "fetchRequest", {
    set(client) {
      const { fetch } = client;
      client.fetch = (/** @type {unknown[]} */ ...args) =>
        loan.run(this._browser._revision, () => fetch.apply(client, args));
      Object.defineProperty(this, "fetchRequest", { value: client });
    },
  });
  // The contexts of one profile have one login, whatever state each is given.
  server.Browser.prototype.newContext = new Proxy(server.Browser.prototype.newContext, {
    apply(create, browser, args) {
      const alone = browser._revision?.endsWith("#own") && browser.contexts().length === 0;
      if (browser._revision?.startsWith("ws://") && !alone && args.some((options) => options?.storageState)) {
        throw new Error("Loaner: contexts share one login; for another, call harness.New with harness.LoggedOut()");
      }
      return Reflect.apply(create, browser, args);
    },
  });
  // The lent login is hidden, so a filter that meets none of the test's own cookies may be meant for it.
  const { clearCookies } = server.BrowserContext.prototype;
  server.BrowserContext.prototype.clearCookies = async function (/** @type {unknown[]} */ ...args) {
    if (!this._browser._revision?.startsWith("ws://")) return clearCookies.apply(this, args);
    const refusal = await this._browser._session.send("Loaner.takeOver").then(() => undefined, Object);
    const before = (await this.doGetCookies([])).length;
    await clearCookies.apply(this, args);
    if (refusal && before === (await this.doGetCookies([])).length) throw refusal;
  };
  require(real.cli);
}

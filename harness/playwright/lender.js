const { Command, LoanerError } = require("./command.js");

/** @import { Browser, PlaywrightWorkerArgs } from "@playwright/test" */
/** @typedef {PlaywrightWorkerArgs["playwright"]} Playwright */
/**
 * @typedef {{problem?: string, unrestored?: boolean, summary?: string, writes?: string, notes?: string,
 *   evidence?: string}} Ending
 */

/** The version of the calls, which the command checks. */
const protocol = 1;

/** One worker's source of loans. It holds one at a time. */
class Lender {
  /** The policy's base_url. */
  baseURL = "";
  #playwright;
  #command;
  /** @type {Browser | undefined} */
  #browser;

  /** @param {Playwright} playwright */
  constructor(playwright) {
    delete process.env.LOANER_CDP_URL; // under `loaner learn`, it names a loan that is no test's
    this.#playwright = playwright;
    this.#command = new Command({
      awaitsDownload: () => this.#awaitsDownload(),
      closePages: () => this.#closePages(),
    });
  }

  /**
   * Reads the policy, and has Playwright's API requests go to the loan in LOANER_CDP_URL.
   * @param {string} folder Where the search for loaner.yaml begins.
   */
  async open(folder) {
    const { baseURL, hook } = await this.#command.call("hello", { protocol, folder });
    this.baseURL = baseURL;
    require(hook);
    // The hook depends on how Playwright sends, so it must be seen to stop a request that has no loan.
    const client = await this.#playwright.request.newContext();
    const outcome = await client.head(baseURL, { maxRedirects: 0 }).catch((/** @type {Error} */ error) => error);
    await client.dispose();
    if (!String(outcome).includes("belongs to no test")) {
      throw new LoanerError("this version of Playwright would send API requests past the gate; update Loaner");
    }
  }

  /**
   * Waits for an account, and starts a loan. Call `end` after it.
   * @param {{file: string, test: string, options: unknown, began: number}} test
   * @returns {Promise<{url: string, account: string}>}
   */
  start(test) {
    return this.#command.call("start", test);
  }

  /** @param {string} url The loan's secret address. */
  async connect(url) {
    process.env.LOANER_CDP_URL = url;
    // The UI mode follows a running test's trace in this folder.
    const artifactsDir = Reflect.get(this.#playwright, "_defaultLaunchOptions")?.tracesDir;
    this.#browser = await this.#playwright.chromium.connectOverCDP(url, { artifactsDir });
  }

  /** @returns {Promise<import("./index.d.ts").Draft[]>} */
  drafts() {
    return this.#command.call("drafts");
  }

  /**
   * Rolls the loan back.
   * @param {{failed: boolean, skipped: boolean}} outcome
   * @returns {Promise<Ending>}
   */
  async end(outcome) {
    try {
      return await this.#command.call("end", outcome);
    } finally {
      delete process.env.LOANER_CDP_URL;
      // The loan's end closes the connection. A call of close would fail, and show as an error in the test's trace.
      const browser = this.#browser;
      if (browser?.isConnected()) await new Promise((resolve) => browser.once("disconnected", resolve));
      this.#browser = undefined;
    }
  }

  close() {
    return this.#command.close();
  }

  /** @returns {Browser} A browser that lasts as long as the worker, and stands for that of the running test. */
  currentBrowser() {
    return new Proxy(/** @type {Browser} */ ({}), {
      get: (_, name) => {
        if (name === "then") return undefined; // it is no promise
        if (!this.#browser) {
          throw new LoanerError("a browser is lent to one test at a time; use it in a test or in beforeEach");
        }
        const value = Reflect.get(this.#browser, name);
        return typeof value === "function" ? value.bind(this.#browser) : value;
      },
    });
  }

  /** @returns {boolean} Whether the test waits for a download, which is as good as allowing it. */
  #awaitsDownload() {
    const emitters = this.#browser?.contexts().flatMap((context) => [context, ...context.pages()]) ?? [];
    return emitters.some((emitter) => /** @type {any} */ (emitter).listenerCount("download") > 0);
  }

  /** Playwright saves a context's trace and screenshots as it closes, which it cannot do once it is cut off. */
  async #closePages() {
    const [, ...contexts] = this.#browser?.contexts() ?? []; // closing the first would close the connection
    await Promise.allSettled(contexts.map((context) => context.close({ reason: "Loaner stopped this test." })));
  }
}

module.exports = { Lender };

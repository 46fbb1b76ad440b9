const path = require("node:path");

/** @import { Page } from "@playwright/test" */

const stepTimeout = 15_000;

/** @type {Map<string, Page>} The pages that are logging in, by the address of their browser. */
const pages = new Map();
/** @type {typeof import("@playwright/test") | undefined} */
let unseen;

/** Returns a Playwright of which the runner knows nothing, so that no password reaches a report or a trace. */
function unseenPlaywright() {
  if (process.env.DEBUG || process.env.PWDEBUG) throw new Error("this process logs what Playwright types");
  const from = (/** @type {string} */ file, /** @type {string} */ name) =>
    require.resolve(name, { paths: [path.dirname(file)] });
  const runner = from(require.resolve("@playwright/test"), "playwright/package.json");
  return require(from(runner, "playwright-core/lib/coreBundle")).inprocess.createInProcessPlaywright();
}

/** @type {Record<string, (page: Page, ...args: string[]) => unknown>} */
const actions = {
  goto: async (page, address) => (await page.goto(address))?.headers()["www-authenticate"],
  fill: (page, selector, value) => page.locator(selector).first().fill(value),
  click: (page, selector) => page.locator(selector).first().click(),
  enter: (page) => page.keyboard.press("Enter"),
  loaded: (page) => page.waitForLoadState(),
  url: (page) => page.url(),
};

/**
 * Takes one step of the policy's login. If the first fails, the command uses a Playwright of its own.
 * @param {string[]} step The browser's address, the action and its arguments.
 */
async function login([url, action, ...args]) {
  const page = pages.get(url);
  if (page) return actions[action](page, ...args);
  if (action !== "open") throw new Error("the browser has closed");
  const playwright = unseen ?? unseenPlaywright();
  unseen = playwright;
  const browser = await playwright.chromium.connectOverCDP(url);
  browser.once("disconnected", () => pages.delete(url));
  const opened = await browser.newPage();
  opened.setDefaultTimeout(stepTimeout);
  pages.set(url, opened);
  return undefined;
}

module.exports = { login };

const fs = require("node:fs");
const { isDeepStrictEqual } = require("node:util");

/** @import { BrowserContext, BrowserContextOptions } from "@playwright/test" */
/** @typedef {BrowserContextOptions["storageState"]} StorageState */
/** @typedef {Exclude<StorageState, string | undefined> & {default?: boolean}} State */

/** @type {State} */
const nobody = { cookies: [], origins: [] };

/**
 * Reads a storageState. The config's file need not exist, as the lent browser has its login.
 * @param {StorageState} given
 * @param {StorageState} configured
 * @returns {State | undefined}
 */
function readState(given, configured) {
  const byDefault = isDeepStrictEqual(given, configured);
  if (typeof given === "string") {
    if (byDefault && !fs.existsSync(given)) return undefined;
    return { ...nobody, ...JSON.parse(fs.readFileSync(given, "utf8")), default: byDefault };
  }
  const empty = !given?.cookies?.length && !given?.origins?.length;
  return given && { ...nobody, ...given, default: byDefault && !empty };
}

/**
 * Gives a context that is logged in the rest of a state, such as the answer to a cookie banner.
 * @param {BrowserContext} context
 * @param {State} state
 * @param {string[]} omit The names of the cookies and values that hold a login.
 */
async function addRest(context, { cookies, origins }, omit) {
  const wanted = (/** @type {{name: string}} */ { name }) => !omit.includes(name);
  if (cookies.some(wanted)) await context.addCookies(cookies.filter(wanted));
  const stored = origins.map(({ origin, localStorage }) => ({ origin, entries: (localStorage ?? []).filter(wanted) }));
  if (!stored.some(({ entries }) => entries.length > 0)) return;
  await context.addInitScript((stored) => {
    const { location, localStorage, sessionStorage } = /** @type {any} */ (globalThis);
    const here = stored.find(({ origin }) => origin === location.origin);
    if (!here || sessionStorage.getItem("__loanerState")) return;
    sessionStorage.setItem("__loanerState", "set"); // what the test changes stays changed
    for (const { name, value } of here.entries) localStorage.setItem(name, value);
  }, stored);
}

/**
 * Has a state that lacks the lent login name its account, so that whoever is given the state gets that login.
 * @param {any} state
 * @param {string} account
 * @param {string} [file] Where the state has been saved.
 */
function nameAccount(state, account, file) {
  const where = { domain: "account.loaner.invalid", path: "/", expires: -1 };
  const flags = { httpOnly: true, secure: false, sameSite: "Lax" };
  state.cookies.push({ name: "loaner-account", value: encodeURIComponent(account), ...where, ...flags });
  save(state, file);
}

/**
 * A lent browser's pages have a view of localStorage, which Playwright reads past.
 * @param {BrowserContext} context
 * @param {State} state
 * @param {string} [file] Where the state has been saved.
 */
async function readStorageAsPagesDo(context, state, file) {
  for (const page of context.pages()) {
    const stored = state.origins.find(({ origin }) => page.url().startsWith(`${origin}/`));
    if (!stored) continue;
    stored.localStorage = await page.evaluate("Object.entries(localStorage).map(([name, value]) => ({ name, value }))");
  }
  save(state, file);
}

/** @type {(state: State, file?: string) => void} */
function save(state, file) {
  if (file) fs.writeFileSync(file, JSON.stringify(state, undefined, 2));
}

module.exports = { addRest, nameAccount, nobody, readState, readStorageAsPagesDo };

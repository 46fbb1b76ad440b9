// A login in sessionStorage belongs to one tab. Tests get a copy, and the person's tabs get the tokens that they renew.
import { tabs } from "./tabs.js";

/** How long a tab of the person's that hangs or is frozen is waited for. */
const ANSWER_MS = 1_000;

/**
 * Returns the sessionStorage of each of the person's tabs on an origin, the one used last first.
 * @param {unknown} _link
 * @param {{origin: string}} params
 */
export async function readSessions(_link, { origin }) {
  const read = (/** @type {string} */ wanted) => (location.origin === wanted ? { ...sessionStorage } : {});
  const found = await inTabsOf(origin, read, [origin], false);
  return found.filter((entries) => Object.keys(entries ?? {}).length > 0);
}

/**
 * @param {unknown} _link
 * @param {{origin: string, renewed: {key: string, swaps: [string, string][]}[]}} params
 */
export async function renewSessions(_link, { origin, renewed }) {
  /** @type {(wanted: string, entries: typeof renewed) => void} */
  const renew = (wanted, entries) => {
    for (const { key, swaps } of location.origin === wanted ? entries : []) {
      const old = sessionStorage.getItem(key) ?? "";
      const now = swaps.reduce(
        (text, [spent, fresh]) => (text.includes(fresh) ? text : text.replaceAll(spent, () => fresh)),
        old,
      );
      if (now !== old) sessionStorage.setItem(key, now);
    }
  };
  await inTabsOf(origin, renew, [origin, renewed], true);
}

/**
 * Runs a function in the person's tabs on an origin, apart from their pages' scripts.
 * @param {string} origin
 * @param {(...args: any[]) => any} func
 * @param {unknown[]} args
 * @param {boolean} evenFrozen a frozen tab runs it once it wakes, so it has nothing to say in time
 * @returns {Promise<any[]>}
 */
async function inTabsOf(origin, func, args, evenFrozen) {
  const theirs = (await chrome.tabs.query({ discarded: false }))
    .filter(({ id = -1, url, frozen }) => !tabs.has(id) && url?.startsWith(`${origin}/`) && (evenFrozen || !frozen))
    .sort((a, b) => (b.lastAccessed ?? 0) - (a.lastAccessed ?? 0));
  const late = new Promise((resolve) => setTimeout(resolve, ANSWER_MS));
  const run = async (/** @type {number} */ tabId) => {
    const [top] = await chrome.scripting.executeScript({ target: { tabId }, func, args, injectImmediately: true });
    return top?.result;
  };
  return Promise.all(theirs.map(({ id = -1 }) => Promise.race([run(id).catch(() => {}), late])));
}

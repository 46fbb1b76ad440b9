// What the next worker needs to close a stopped one's tabs without letting their held requests go.

/** @typedef {import("./tabs.js").Tab} Tab */

/** Chrome numbers all held requests in one series. The number is saved at each write, and at least this often. */
const SAVE_EVERY = 100;
/** How many numbers after the saved one may be of requests that a stopping worker never heard of. */
const UNHEARD = 500;

let savedNumber = 0;

/** @param {Map<number, Tab>} tabs */
export function remember(tabs) {
  const lent = [...tabs.values()].map((tab) => [tab.id, [...tab.paused].filter(([, held]) => held.write), tab.quiet]);
  chrome.storage.session.set({ lent, savedNumber });
}

/**
 * @param {Map<number, Tab>} tabs
 * @param {string} requestId
 * @param {boolean} write
 */
export function rememberRequest(tabs, requestId, write) {
  const number = Number(/\d+/.exec(requestId));
  if (!write && number < savedNumber + SAVE_EVERY) return;
  savedNumber = Math.max(savedNumber, number);
  remember(tabs);
}

/**
 * Returns the tabs of the last worker, each with all requests that it may hold.
 * @returns {Promise<{id: number, paused: Tab["paused"], quiet?: boolean}[]>}
 */
export async function recall() {
  const saved = /** @type {{lent?: [number, any[], boolean?][], savedNumber?: number}} */ (
    await chrome.storage.session.get()
  );
  const first = (saved.savedNumber ?? 0) - SAVE_EVERY; // requests are not held in the order of their numbers
  const unheard = Array.from({ length: SAVE_EVERY + UNHEARD }, (_, i) => [
    `interception-job-${first + i}.0`,
    { write: false },
  ]);
  return (saved.lent ?? []).map(([id, paused, quiet]) => ({ id, quiet, paused: new Map([...unheard, ...paused]) }));
}

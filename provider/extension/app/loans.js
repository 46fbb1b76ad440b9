// The tests that are running in this browser, over all bridges.
import { applyRules, fence } from "./rules.js";
import { tabs } from "./tabs.js";

/** @typedef {import("./link.js").Link} Link */
/** @typedef {import("./rules.js").Diversion} Diversion */
/**
 * @typedef {{id: string, test: string, account: string, level: string, app: string, sites: string[],
 *   divert?: Diversion}} Loan
 */

const MAX_LOANS = 16;
/** How long the rules stay after the last test, so that the next one finds them in place. */
const LINGER_MS = 1_000;

/** @type {Map<string, {link: Link, loan: Loan}>} */
const loans = new Map();
/** @type {{link: Link, id: string, start: () => void}[]} */
let waiting = [];
/** @type {ReturnType<typeof setTimeout> | undefined} */
let linger;
let fenced = Promise.resolve();

/**
 * Starts a loan once there is room for it.
 * @param {Link} link
 * @param {Loan} loan
 */
export async function beginLoan(link, loan) {
  await new Promise((resolve) => {
    waiting.push({ link, id: loan.id, start: () => resolve(loans.set(loan.id, { link, loan })) });
    admitWaiting();
  });
  clearTimeout(linger);
  fenced = fenced.catch(() => {}).then(() => raiseFence(loan));
  await fenced;
}

/** @param {Loan} loan */
async function raiseFence({ sites, divert }) {
  if (fence.hosts.length === 0) {
    chrome.action.setBadgeText({ text: "ON" });
    for (const { id = -1 } of await chrome.tabs.query({})) if (!tabs.has(id)) fence.known.add(id);
  }
  fence.hosts = [...new Set([...fence.hosts, ...sites.map(hostOf)])];
  if (divert) fence.divert = { ...divert, words: [...new Set([...(fence.divert?.words ?? []), ...divert.words])] };
  await applyRules();
}

/**
 * A rule's domain covers its subdomains, so a wildcard label is dropped.
 * @param {string} site a match pattern
 */
function hostOf(site) {
  return site.split("/")[2].replace("*.", "");
}

/**
 * @param {Link} link
 * @param {{id: string}} params
 */
export function endLoan(link, { id }) {
  waiting = waiting.filter((entry) => entry.id !== id);
  if (loans.get(id)?.link === link) loans.delete(id);
  admitWaiting();
  if (loans.size > 0) return;
  clearTimeout(linger);
  linger = setTimeout(() => {
    fence.hosts = [];
    fence.divert = undefined;
    chrome.action.setBadgeText({ text: "" });
    for (const known of fence.known) if (!tabs.has(known)) fence.known.delete(known);
    applyRules();
  }, LINGER_MS);
}

/** @param {Link} link */
export function endLoansOf(link) {
  waiting = waiting.filter((entry) => entry.link !== link);
  for (const [id, entry] of loans) if (entry.link === link) endLoan(link, { id });
}

function admitWaiting() {
  while (loans.size < MAX_LOANS && waiting.length > 0) waiting.shift()?.start();
}

/**
 * Asks a test's bridge to end it and roll back.
 * @param {{id: string}} message
 */
export function stopLoan({ id }) {
  loans.get(id)?.link.send({ method: "Loaner.stop", params: { id } });
}

export function listLoans() {
  return [...loans.values()].map((entry) => entry.loan);
}

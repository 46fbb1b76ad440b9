// Network rules that hold where the debugger does not: in closing tabs, in popups that are not attached yet, and in
// tabs that Chrome has taken it off.

const ALL_TYPES = Object.values(chrome.declarativeNetRequest.ResourceType);
/** Of the rules that match a request, one with the highest priority acts. */
const [DIVERT, EXEMPT, GUARD] = [1, 2, 3];
/** Chrome's limit on an extension's session rules. */
const MAX_RULES = 5_000;
/** Chrome takes at most 1,000 expressions, and only short ones. */
const [MAX_WORDS, MAX_WORD] = [900, 24];

/** @typedef {{path: string, words: string[]}} Diversion where writes go, and the words of the GETs that may write */

/** What the rules are made from. Call applyRules after a change. */
export const fence = {
  /** @type {Set<number>} Test tabs. */
  lent: new Set(),
  /** @type {Set<number>} Tabs that may send nothing more. */
  sealed: new Set(),
  /** @type {Set<number>} Tabs that are guarded or are the person's. Any other may be a test's new popup. */
  known: new Set(),
  /** @type {string[]} Hosts of the apps under test; empty while no test runs. */
  hosts: [],
  /** @type {Set<number>} Helper tabs, whose requests are the bridge's own. */
  helpers: new Set(),
  /** @type {Diversion | undefined} */
  divert: undefined,
  /** @type {Map<number, {tabId: number, method: string, url: string}>} Requests that the gate has allowed. */
  exempt: new Map(),
};

let applied = "";
let highestId = MAX_RULES; // an earlier worker may have left any
let update = Promise.resolve();

/** Brings Chrome's rules in line with the fence. Chrome applies updates in the order of the calls. */
export function applyRules() {
  const addRules = /** @type {chrome.declarativeNetRequest.Rule[]} */ (currentRules());
  const text = JSON.stringify(addRules);
  if (text !== applied) {
    applied = text;
    const removeRuleIds = Array.from({ length: highestId }, (_, i) => i + 1);
    highestId = addRules.length;
    update = chrome.declarativeNetRequest.updateSessionRules({ removeRuleIds, addRules });
    update.catch(() => {
      highestId = MAX_RULES;
      applied = ""; // so that the next call tries again
    });
  }
  return update;
}

let lastExemption = 0;

/**
 * Lets a request that the gate has allowed keep its own URL.
 * @param {number} tabId
 * @param {{method: string, url: string}} request
 */
export async function exempt(tabId, { method, url }) {
  const id = ++lastExemption;
  fence.exempt.set(id, { tabId, method, url });
  await applyRules().catch(() => revoke(id));
  return { id };
}

/** @param {number} id */
export function revoke(id) {
  fence.exempt.delete(id);
  return applyRules();
}

export async function countRules() {
  return (await chrome.declarativeNetRequest.getSessionRules()).length;
}

function currentRules() {
  /** @type {object[]} */
  const rules = [];
  /** @type {(condition: object, action?: object, priority?: number) => void} */
  const add = (condition, action = { type: "block" }, priority = GUARD) => {
    rules.push({ id: rules.length + 1, priority, action, condition: { resourceTypes: ALL_TYPES, ...condition } });
  };
  if (fence.sealed.size > 0) add({ tabIds: [...fence.sealed] });
  if (fence.hosts.length === 0) return rules;

  const excludedTabIds = [chrome.tabs.TAB_ID_NONE, ...fence.known];
  add({ excludedTabIds, initiatorDomains: fence.hosts });
  add({ excludedTabIds, requestDomains: fence.hosts, excludedRequestMethods: ["get"] });
  if (fence.lent.size === 0) return rules;

  const tabIds = [...fence.lent];
  add({ tabIds, resourceTypes: ["websocket"], excludedRequestDomains: fence.hosts });
  // Chrome counts a debugger's navigation as cross-site. It stands for a typed address.
  add(
    { tabIds, resourceTypes: ["main_frame"], initiatorDomains: [chrome.runtime.id] },
    { type: "modifyHeaders", requestHeaders: [{ header: "Sec-Fetch-Site", operation: "set", value: "none" }] },
  );
  // Speculative loads and reports are sent by the browser itself, past the debugger.
  const removed = ["Speculation-Rules", "Reporting-Endpoints"];
  const responseHeaders = removed.map((header) => ({ header, operation: "remove" }));
  add({ tabIds, resourceTypes: ["main_frame", "sub_frame"] }, { type: "modifyHeaders", responseHeaders });

  // A block rule comes too late for a tab that has lost the debugger, and never for the requests that it held. So what
  // may write is always diverted, and only the gate gives it its own URL back.
  const guarded = tabIds.filter((id) => !fence.helpers.has(id));
  if (!fence.divert || guarded.length === 0) return rules;
  const { path, words } = fence.divert;
  /** @type {(word: string, condition?: object) => void} */
  const divert = (word, condition) => {
    const regexFilter = `^(https?://[^/]+)(/.*${word.slice(0, MAX_WORD).replace(/\W/g, "\\$&")}.*)$`;
    const action = { type: "redirect", redirect: { regexSubstitution: `\\1${path}\\2` } };
    add({ tabIds: guarded, requestDomains: fence.hosts, regexFilter, ...condition }, action, DIVERT);
  };
  const resourceTypes = ALL_TYPES.filter((type) => type !== "csp_report"); // which follows no redirect
  divert("", { resourceTypes, excludedRequestMethods: ["get", "head", "options"] });
  for (const word of words.length > MAX_WORDS ? [""] : words) divert(word, { requestMethods: ["get", "head"] });
  add({ tabIds: guarded, urlFilter: `${path}/` }, { type: "allow" }, EXEMPT);
  for (const { tabId, method, url } of fence.exempt.values()) {
    add({ tabIds: [tabId], requestMethods: [method.toLowerCase()], urlFilter: `|${url}|` }, { type: "allow" }, EXEMPT);
  }
  return rules;
}

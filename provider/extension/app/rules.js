// Network rules that hold where the debugger does not: in closing tabs and in popups that are not attached yet.

const ALL_TYPES = Object.values(chrome.declarativeNetRequest.ResourceType);
const RULE_IDS = [1, 2, 3, 4, 5, 6];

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
};

let applied = "";
let update = Promise.resolve();

/** Brings Chrome's rules in line with the fence. Chrome applies updates in the order of the calls. */
export function applyRules() {
  const addRules = /** @type {chrome.declarativeNetRequest.Rule[]} */ (currentRules());
  const text = JSON.stringify(addRules);
  if (text !== applied) {
    applied = text;
    update = chrome.declarativeNetRequest.updateSessionRules({ removeRuleIds: RULE_IDS, addRules });
    update.catch(() => {
      applied = ""; // so that the next call tries again
    });
  }
  return update;
}

export async function countRules() {
  return (await chrome.declarativeNetRequest.getSessionRules()).length;
}

function currentRules() {
  /** @type {object[]} */
  const rules = [];
  /** @type {(condition: object, action?: object) => void} */
  const add = (condition, action = { type: "block" }) => {
    rules.push({ id: RULE_IDS[rules.length], action, condition: { resourceTypes: ALL_TYPES, ...condition } });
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
  return rules;
}

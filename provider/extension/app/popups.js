// New tabs. Chrome cannot pause a popup for the debugger, so while a test runs, the rules block what the app sends
// from any tab that is not known yet. A test's popup is then attached and its first request replayed through the gate.
// A tab of the person's is let go as soon as it shows whose it is.
import { applyRules, fence } from "./rules.js";
import { attach, closeTab, own, tabs } from "./tabs.js";
import { moveOut } from "./windows.js";

/** @typedef {import("./tabs.js").Tab} Tab */
/** @typedef {"held" | "loaded" | "failed"} Outcome */

/** How long a new tab's first navigation is followed. On a busy machine, even one that is blocked takes seconds. */
const FIRST_LOAD_MS = 30_000;
/** How long attaching to a popup waits for that navigation. */
const ATTACH_MS = 3_000;

/** @type {Map<number, (outcome: Outcome) => void>} New tabs whose first navigation has not ended. */
const starting = new Map();

/** @param {number} tabId */
function firstLoad(tabId) {
  return /** @type {Promise<Outcome>} */ (
    new Promise((resolve) => {
      starting.set(tabId, resolve);
      setTimeout(resolve, FIRST_LOAD_MS, "failed");
    })
  ).finally(() => starting.delete(tabId));
}

chrome.webNavigation.onCreatedNavigationTarget.addListener(async ({ sourceTabId, tabId, url }) => {
  const opener = tabs.get(sourceTabId);
  if (!opener) return;
  const tab = own(opener.link, tabId);
  const load = firstLoad(tabId);
  try {
    const patience = new Promise((resolve) => setTimeout(resolve, ATTACH_MS));
    const outcome = url.startsWith("http") ? await Promise.race([load, patience]) : undefined;
    if (!opener.link?.open || opener.closing) throw new Error("the opener is closing");
    await Promise.all([attach(tab), moveOut(tabId, sourceTabId)]);
    const params = { targetId: tab.targetId, sessionId: tab.sessionId, url, outcome };
    opener.link.send({ sessionId: opener.sessionId, method: "Loaner.popup", params });
    // The block may be reported late, and a popup that began blank may be sent somewhere before it is admitted.
    if (!outcome && (await load) === "held") opener.link.send({ sessionId: tab.sessionId, method: "Loaner.held" });
  } catch {
    await closeTab(tab);
  }
});

/**
 * Lifts the block from a popup, once the bridge guards it.
 * @param {Tab} tab
 */
export function admitPopup(tab) {
  fence.known.add(tab.id);
  return applyRules();
}

chrome.webNavigation.onBeforeNavigate.addListener(async ({ tabId, frameId }) => {
  const unknown = () => !fence.known.has(tabId) && !tabs.has(tabId);
  if (frameId !== 0 || fence.hosts.length === 0 || !unknown()) return;
  const load = firstLoad(tabId);
  // By the time Chrome answers any call, it has reported who opened the tab.
  await chrome.tabs.get(tabId).catch(() => {});
  if (!unknown()) return;
  fence.known.add(tabId);
  await applyRules();
  const loadedFirst = !starting.has(tabId);
  const outcome = await load;
  const held = outcome === "held" || (outcome === "loaded" && loadedFirst && (await wasBlocked(tabId)));
  if (held && !tabs.has(tabId)) await chrome.tabs.reload(tabId);
});

/**
 * On a busy machine, a page can get to its first requests before the rules know its tab.
 * @param {number} tabId
 */
async function wasBlocked(tabId) {
  // The call has a quota.
  const matched = await chrome.declarativeNetRequest.getMatchedRules({ tabId }).catch(() => undefined);
  return Boolean(matched?.rulesMatchedInfo.length);
}

chrome.webNavigation.onCommitted.addListener(({ tabId, frameId, url }) => {
  if (frameId === 0 && url !== "about:blank") starting.get(tabId)?.("loaded");
});

chrome.webNavigation.onErrorOccurred.addListener(({ tabId, frameId, error }) => {
  if (frameId === 0) starting.get(tabId)?.(error === "net::ERR_BLOCKED_BY_CLIENT" ? "held" : "failed");
});

chrome.tabs.onReplaced.addListener((added, removed) => {
  if (fence.known.delete(removed) && !tabs.has(removed)) {
    fence.known.add(added);
    applyRules();
  }
});

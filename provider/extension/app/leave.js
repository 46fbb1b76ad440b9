// Taking a page out of a tab that is about to close.

/** How long a page gets to unload. */
export const UNLOAD_MS = 2_000;

/**
 * Has a page replace itself, and waits until it is gone. Sent away from outside, it would go on running in its own
 * process for a moment, where its keepalive requests belong to no tab and so meet no rule.
 * @param {chrome.debugger.DebuggerSession} target
 */
export async function leave(target) {
  /** @param {string} expression */
  const evaluate = async (expression) =>
    /** @type {any} */ (await chrome.debugger.sendCommand(target, "Runtime.evaluate", { expression })).result.value;
  chrome.debugger.sendCommand(target, "Page.handleJavaScriptDialog", { accept: false }).catch(() => {});
  await evaluate('window.__loanerLeaving = true; location.replace("about:blank")');
  /**
   * Chrome drops an order to close that arrives during a navigation, so the new document has to answer first.
   * @param {Error} error
   */
  const navigating = (error) => error.message.includes("navigated") || Promise.reject(error);
  while (await evaluate("window.__loanerLeaving").catch(navigating));
  return true;
}

/**
 * Is leave for a tab that has lost the debugger.
 * @param {number} tabId
 */
export async function leaveDetached(tabId) {
  const func = () => Object.assign(window, { __loanerLeaving: true }).location.replace("about:blank");
  await chrome.scripting.executeScript({ target: { tabId }, func, world: "MAIN", injectImmediately: true });
  for (const deadline = Date.now() + UNLOAD_MS; Date.now() < deadline; ) {
    if ((await chrome.webNavigation.getFrame({ tabId, frameId: 0 }))?.url === "about:blank") return true;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  return false;
}

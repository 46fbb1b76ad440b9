// The service worker: routes a bridge's commands, and undoes what a bridge leaves behind.
import { dropDownload, dropDownloadsOf, expectDownload, takeDownload } from "./downloads.js";
import { dial, links, settings } from "./link.js";
import { beginLoan, endLoan, endLoansOf, listLoans, stopLoan } from "./loans.js";
import { admitPopup } from "./popups.js";
import { answer, ask, question, withdraw, withdrawAllOf } from "./questions.js";
import { countRules, exempt, revoke } from "./rules.js";
import { readSessions, renewSessions } from "./sessions.js";
import { closeAllOf, closeLeftovers, closeTab, openTab, resetTab, sendCommand, tabOf, tabs } from "./tabs.js";

/** @typedef {import("./link.js").Link} Link */
/** @typedef {Record<string, (link: Link, params: any) => unknown>} Commands */

/** @type {Commands} What a bridge may ask before the person has agreed to lend this profile. */
const introductions = {
  "Loaner.ping": () => {},
  "Loaner.status": status,
  "Loaner.withdraw": withdraw,
  "Loaner.pair": async (link, params) => {
    if (!(await ask(link, params)).yes) return { yes: false };
    await chrome.storage.local.set({ consent: (await settings).secret });
    link.trusted = true;
    return { yes: true };
  },
  "Loaner.reload": () => {
    if (listLoans().length > 0) throw new Error("other tests are running in this browser");
    setTimeout(() => chrome.runtime.reload(), 50);
  },
};

/** @type {Commands} */
const commands = {
  ...introductions,
  "Loaner.ask": ask,
  "Loaner.begin": beginLoan,
  "Loaner.end": endLoan,
  "Loaner.openTab": openTab,
  "Loaner.admitTab": (link, { targetId }) => admitPopup(tabOf(link, targetId)),
  "Loaner.resetTab": (link, { targetId }) => resetTab(tabOf(link, targetId)),
  "Loaner.closeTab": (link, { targetId }) => closeTab(tabOf(link, targetId)),
  "Loaner.exempt": (link, params) => exempt(tabOf(link, params.targetId).id, params),
  "Loaner.revoke": (_link, { id }) => revoke(id),
  "Loaner.expectDownload": expectDownload,
  "Loaner.readSessions": readSessions,
  "Loaner.renewSessions": renewSessions,
  "Loaner.takeDownload": takeDownload,
  "Loaner.dropDownload": dropDownload,
};

async function status() {
  const { name, origins, secret, throwaway } = await settings;
  const { consent } = await chrome.storage.local.get("consent");
  return {
    name,
    origins,
    paired: throwaway || consent === secret,
    bridges: links.size,
    loans: listLoans(),
    tabs: tabs.size,
    rules: await countRules(),
  };
}

/**
 * @param {Link} link
 * @param {import("./link.js").Command} command
 */
function run(link, { sessionId, method, params }) {
  if (sessionId) return sendCommand(link, sessionId, method, params);
  const command = (link.trusted ? commands : introductions)[method];
  if (!command) throw new Error(`${method} is not available: run \`loaner pair\` and click Pair`);
  return command(link, params ?? {});
}

/** @param {Link} link */
async function abandon(link) {
  withdrawAllOf(link);
  await Promise.allSettled([closeAllOf(link), dropDownloadsOf(link)]);
  endLoansOf(link);
}

/** @type {Record<string, (message: any) => unknown>} What the extension's own pages may ask. */
const pageRequests = { status, question, answer, stop: stopLoan };

chrome.runtime.onMessage.addListener((message, sender, respond) => {
  if (!sender.url?.startsWith(chrome.runtime.getURL(""))) return false;
  Promise.resolve(pageRequests[message.type]?.(message)).then(respond);
  return true;
});

// Chrome stops a worker after 30 idle seconds. An API call resets that timer, and these events restart a stopped one.
setInterval(() => chrome.runtime.getPlatformInfo(), 20_000);
chrome.alarms.create("wake", { periodInMinutes: 0.5 });
chrome.alarms.onAlarm.addListener(() => {});
chrome.runtime.onStartup.addListener(() => {});

closeLeftovers().finally(() => dial(run, abandon));

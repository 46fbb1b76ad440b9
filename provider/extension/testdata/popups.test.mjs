import assert from "node:assert/strict";
import { mock, test } from "node:test";
import { settled } from "./chrome.mjs";
import "./popups.js";
import { own } from "./tabs.js";

mock.timers.enable({ apis: ["setTimeout"] });
const { onCreatedNavigationTarget, onCommitted, onErrorOccurred } = chrome.webNavigation;
const page = "https://app.test/";
const block = (tabId) => onErrorOccurred.fire({ tabId, frameId: 0, error: "net::ERR_BLOCKED_BY_CLIENT" });
const abort = (tabId) => onErrorOccurred.fire({ tabId, frameId: 0, error: "net::ERR_ABORTED" });
const commit = (tabId) => onCommitted.fire({ tabId, frameId: 0, url: page });
let lastTab = 0;

for (const [title, url, delay, end, expected] of [
  ["a blocked popup is announced as held", page, 0, block, ["popup held"]],
  ["one that got out is announced as loaded", page, 0, commit, ["popup loaded"]],
  ["one that became a download is not sent again", page, 0, abort, ["popup failed"]],
  ["a block that is reported late follows the announcement", page, 10_000, block, ["popup", "held"]],
  ["so does that of a popup which began blank", "about:blank", 10_000, block, ["popup", "held"]],
  ["a popup that loads slowly is not sent again", page, 10_000, commit, ["popup"]],
]) {
  test(title, async () => {
    const told = [];
    const send = ({ method, params }) => told.push(`${method.replace("Loaner.", "")} ${params?.outcome ?? ""}`.trim());
    const [opener, tabId] = [own({ open: true, send }, ++lastTab), ++lastTab];
    onCreatedNavigationTarget.fire({ sourceTabId: opener.id, tabId, url });
    mock.timers.tick(delay);
    await settled();
    end(tabId);
    await settled();
    assert.deepEqual(told, expected);
  });
}

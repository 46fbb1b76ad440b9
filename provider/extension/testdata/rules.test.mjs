import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { actionOn, blocks, browser } from "./chrome.mjs";
import { applyRules, exempt, fence, revoke } from "./rules.js";

const [PERSONS, LENT, SEALED, UNKNOWN, NO_TAB] = [1, 2, 3, 4, -1];
const write = { from: "app.test", to: "app.test", method: "post" };

beforeEach(() => {
  Object.assign(fence, {
    hosts: ["app.test"],
    divert: { path: "/held", words: ["logout", "?"] },
    helpers: new Set(),
    known: new Set([PERSONS, LENT, SEALED]),
    lent: new Set([LENT, SEALED]),
    sealed: new Set([SEALED]),
  });
  return applyRules();
});

for (const [title, request, blocked] of [
  ["the person's write", { ...write, tab: PERSONS }, false],
  ["a write of the person's service worker", { ...write, tab: NO_TAB }, false],
  ["a guarded tab's write, which the gate judges", { ...write, tab: LENT }, false],
  ["a closing tab's beacon to any site", { tab: SEALED, to: "other.test", type: "ping" }, true],
  ["a popup that the app opened", { tab: UNKNOWN, from: "www.app.test", to: "other.test" }, true],
  ["a write to the app from an unknown tab", { ...write, tab: UNKNOWN, from: "other.test" }, true],
  ["the app's address typed in a new tab", { tab: UNKNOWN, to: "app.test" }, false],
  ["a new tab's write to another site", { tab: UNKNOWN, to: "notapp.test", method: "post" }, false],
  ["a test's WebSocket to another site", { tab: LENT, to: "other.test", type: "websocket" }, true],
  ["a test's WebSocket to the app", { tab: LENT, to: "app.test", type: "websocket" }, false],
  ["the person's WebSocket", { tab: PERSONS, to: "other.test", type: "websocket" }, false],
]) {
  test(`${title} is ${blocked ? "blocked" : "let through"}`, () => assert.equal(blocks(request), blocked));
}

test("what may write is diverted, in a test's tab alone, until it is exempt", async () => {
  const own = { ...write, tab: LENT, path: "/save" };
  assert.equal(actionOn(own), "redirect");
  assert.equal(actionOn({ ...own, method: "get", path: "/me/LogOut" }), "redirect");
  assert.equal(actionOn({ ...own, method: "get" }), undefined);
  assert.equal(actionOn({ ...own, tab: PERSONS }), undefined);
  assert.equal(actionOn({ ...own, path: "/held/save" }), "allow");
  const { id } = await exempt(LENT, { method: "POST", url: "https://app.test/save" });
  assert.equal(actionOn(own), "allow");
  assert.equal(actionOn({ ...own, path: "/save/all" }), "redirect");
  fence.sealed.add(LENT);
  await applyRules();
  assert.equal(actionOn(own), "block");
  fence.sealed.delete(LENT);
  await revoke(id);
  assert.equal(actionOn(own), "redirect");
});

test("headers are changed only in test tabs", () => {
  const changing = browser.rules.filter(({ action }) => action.type === "modifyHeaders");
  assert.equal(changing.length, 2);
  for (const { condition } of changing) assert.deepEqual(condition.tabIds, [LENT, SEALED]);
});

test("a closing tab stays blocked after the last test, and then no rule is left", async () => {
  fence.hosts = [];
  await applyRules();
  assert.ok(blocks({ ...write, tab: SEALED }));
  assert.ok(!blocks({ ...write, tab: UNKNOWN }));
  fence.sealed.clear();
  await applyRules();
  assert.deepEqual(browser.rules, []);
});

test("rules that have not changed are not sent again", async () => {
  const before = browser.updates;
  await applyRules();
  assert.equal(browser.updates, before);
});

test("an update that Chrome refused is made again", async (t) => {
  const refusing = t.mock.method(chrome.declarativeNetRequest, "updateSessionRules", async () => {
    throw new Error("internal error");
  });
  fence.sealed.add(LENT);
  await assert.rejects(applyRules(), /internal error/);
  refusing.mock.restore();
  await applyRules();
  assert.ok(blocks({ ...write, tab: LENT }));
});

import assert from "node:assert/strict";
import { afterEach, mock, test } from "node:test";
import { blocks, browser, settled } from "./chrome.mjs";
import { beginLoan, endLoan, endLoansOf, listLoans, stopLoan } from "./loans.js";

mock.timers.enable({ apis: ["setTimeout"] });
const [one, other] = [{ send: mock.fn() }, { send: mock.fn() }];
const begin = (link, id, site = "https://app.test/*") => beginLoan(link, { id, sites: [site] });
const running = () => listLoans().map(({ id }) => id);
const fill = (link) => Promise.all(Array.from({ length: 16 }, (_, i) => begin(link, `busy ${i}`)));
const popupOf = (from) => ({ tab: 99, from, to: from });

afterEach(() => {
  endLoansOf(one);
  endLoansOf(other);
  mock.timers.tick(1_000);
});

test("a loan begins once its sites are fenced, with the person's tabs left out", async () => {
  browser.tabs = [{ id: 7 }];
  await Promise.all([begin(one, "a", "https://*.app.test/*"), begin(other, "b", "http://second.test/*")]);
  assert.ok(blocks(popupOf("eu.app.test")));
  assert.ok(blocks(popupOf("second.test")));
  assert.ok(!blocks({ ...popupOf("app.test"), tab: 7 }));
  assert.equal(browser.badge, "ON");
});

test("the fence goes a second after the last loan, unless another begins", async () => {
  await begin(one, "a");
  endLoan(one, { id: "a" });
  await begin(one, "b");
  mock.timers.tick(1_000);
  assert.ok(blocks(popupOf("app.test")));
  endLoan(one, { id: "b" });
  mock.timers.tick(1_000);
  assert.deepEqual(browser.rules, []);
  assert.equal(browser.badge, "");
});

test("loans past the sixteenth wait their turn, unless they give up", async () => {
  await fill(one);
  for (const id of ["impatient", "first", "second"]) begin(other, id);
  await settled();
  assert.equal(running().length, 16);
  endLoan(other, { id: "impatient" });
  endLoan(one, { id: "busy 0" });
  await settled();
  assert.deepEqual(running().slice(15), ["first"]);
});

test("a bridge that goes away frees its places, and its waiting loans never begin", async () => {
  await fill(one);
  begin(one, "orphan");
  const waiting = begin(other, "next");
  endLoansOf(one);
  await waiting;
  assert.deepEqual(running(), ["next"]);
});

test("only its own bridge can end a loan, or hears of Stop", async () => {
  await begin(one, "a");
  endLoan(other, { id: "a" });
  assert.deepEqual(running(), ["a"]);
  stopLoan({ id: "a" });
  assert.deepEqual(one.send.mock.calls[0].arguments, [{ method: "Loaner.stop", params: { id: "a" } }]);
  assert.equal(other.send.mock.callCount(), 0);
});

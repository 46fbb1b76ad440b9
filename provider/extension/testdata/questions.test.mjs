import assert from "node:assert/strict";
import { mock, test } from "node:test";
import { browser, settled } from "./chrome.mjs";
import { answer, ask, question, withdraw, withdrawAllOf } from "./questions.js";

mock.timers.enable({ apis: ["setTimeout"] });
const [link, stranger, id] = [{}, {}, "q"];
const agree = () => answer({ id, yes: true });

for (const [title, happen, yes] of [
  ["the person agrees", () => {}, true],
  ["another bridge withdraws its questions", () => withdrawAllOf(stranger), true],
  ["another window closes", () => chrome.windows.onRemoved.fire(-5), true],
  ["the person declines", () => answer({ id, yes: false }), false],
  ["the answer only resembles a yes", () => answer({ id, yes: "true" }), false],
  ["the person closes the window", () => chrome.windows.onRemoved.fire(...browser.windows), false],
  ["the deadline passes", () => mock.timers.tick(60_000), false],
  ["the bridge withdraws it", () => withdraw(link, { id }), false],
  ["the bridge goes away", () => withdrawAllOf(link), false],
]) {
  test(`a yes ${yes ? "counts" : "is too late"} after ${title}`, async () => {
    const asked = ask(link, { id, title, deadline: Date.now() + 60_000 });
    await settled();
    assert.equal(question({ id }).title, title);
    happen();
    agree();
    assert.deepEqual(await asked, { yes });
    assert.equal(question({ id }), undefined);
    assert.equal(browser.windows.size, 0);
  });
}

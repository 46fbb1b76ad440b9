import assert from "node:assert/strict";
import { test } from "node:test";
import "./chrome.mjs";
import { recall, rememberRequest } from "./memory.js";

const tab = { id: 5, paused: new Map() };
const tabs = new Map([[tab.id, tab]]);
const requestId = (number) => `interception-job-${number}.0`;

function hold(id, held) {
  tab.paused.set(id, held);
  rememberRequest(tabs, id, held.write);
}

test("the first worker has nothing to close", async () => assert.deepEqual(await recall(), []));

test("a held write is recalled with the session of its frame", async () => {
  hold("interception-job-3.1", { sessionId: "frame", write: true });
  const [{ id, paused }] = await recall();
  assert.equal(id, tab.id);
  assert.deepEqual(paused.get("interception-job-3.1"), { sessionId: "frame", write: true });
});

test("requests around the last one are recalled, though few reads are saved", async (t) => {
  const saves = t.mock.method(chrome.storage.session, "set");
  for (let number = 4; number < 1_000; number++) hold(requestId(number), { write: false });
  assert.ok(saves.mock.callCount() <= 10);
  const [{ paused }] = await recall();
  for (let number = 900; number < 1_400; number++) assert.ok(paused.has(requestId(number)), requestId(number));
});

import assert from "node:assert/strict";
import { mock, test } from "node:test";
import "./chrome.mjs";
import { Link } from "./link.js";

mock.timers.enable({ apis: ["setTimeout"] });

function connect() {
  const frames = [];
  return { frames, link: new Link({ send: (frame) => frames.push(frame.split("\n").map(JSON.parse)) }, true) };
}

test("an urgent message takes the waiting ones along, in order and one a line", () => {
  const { frames, link } = connect();
  link.send({ text: "two\nlines" }, false);
  assert.deepEqual(frames, []);
  link.send({ id: 2 });
  mock.timers.tick(10);
  assert.deepEqual(frames, [[{ text: "two\nlines" }, { id: 2 }]]);
});

test("a message that finds no company leaves by itself", () => {
  const { frames, link } = connect();
  for (const id of [1, 2]) {
    link.send({ id }, false);
    mock.timers.tick(2);
  }
  assert.deepEqual(frames, [[{ id: 1 }], [{ id: 2 }]]);
});

test("a closed link sends nothing", () => {
  const { frames, link } = connect();
  link.send({ id: 1 }, false);
  link.open = false;
  link.send({ id: 2 });
  assert.deepEqual(frames, []);
});

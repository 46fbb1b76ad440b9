#!/usr/bin/env node
// `npx loaner`: runs the command, and ends as it does.
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { locate, remedy } = require("./locate.js");

const program = locate();
const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
// The command rolls back before it ends. On Windows it gets Ctrl-C from the console, and kill would end it at once.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
child.on("error", (error) => {
  console.error(`loaner: the command ${program} cannot be started (${error.message}).\n${remedy}`);
  process.exit(127);
});
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));

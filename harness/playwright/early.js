// A worker takes about as long to load Playwright as a managed browser takes to start. The runner has Node load this
// file into its workers first, so that both happen at once.
const path = require("node:path");
const { Command } = require("./command.js");

/** What decides which command and browser are started. */
const settings = () =>
  JSON.stringify([process.cwd(), Object.entries(process.env).filter(([name]) => /^(LOANER_|PATH$|CI$)/.test(name))]);

/** @type {{command: Command, settings: string} | undefined} */
let early;

const at = process.execArgv.indexOf(`--require=${__filename}`);
if (at >= 0) {
  process.execArgv.splice(at, 1);
  if (path.basename(process.argv[1] ?? "").startsWith("workerProcessEntry")) {
    early = { command: new Command(), settings: settings() };
    early.command.call("warm", { folder: process.cwd() }).catch(() => {}); // hello meets the same trouble
  }
} else if (process.env.TEST_WORKER_INDEX === undefined) {
  process.execArgv.push(`--require=${__filename}`);
}

/** @returns {Command} The one that has been started, if it is the one that would be now. */
function takeCommand() {
  const started = early;
  early = undefined;
  if (started?.settings === settings()) return started.command;
  started?.command.close();
  return new Command();
}

module.exports = { takeCommand };

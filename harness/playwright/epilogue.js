const { spawn, spawnSync } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { locate } = require("./locate.js");

/**
 * Has the run end by undoing its setup projects' data, and naming what is still not back.
 * The runner calls this before its workers, which inherit it.
 */
function arrangeEpilogue() {
  if (process.env.LOANER_RUN_WORKERS) return;
  const roster = path.join(os.tmpdir(), `loaner-${randomUUID()}`);
  process.env.LOANER_RUN_WORKERS = roster;
  process.on("exit", () => {
    if (!fs.existsSync(roster)) return;
    // Standard output may be a report in JSON.
    const due = fs.readdirSync(roster).length > 0;
    if (due && spawnSync(locate(), ["worker", "--epilogue"], { stdio: ["ignore", 2, 2] }).status !== 0) {
      process.exitCode ||= 1;
    }
    fs.rmSync(roster, { recursive: true, force: true });
  });
}

/**
 * Has a setup project's data undone even if the runner is killed, or has loaded no test, as in the UI mode.
 * @param {string} policy The file's path.
 */
function undoAfterRunner(policy) {
  const env = { ...process.env, LOANER_CONFIG: policy };
  const args = ["worker", "--undo-after", String(process.ppid)];
  spawn(locate(), args, { env, detached: true, windowsHide: true, stdio: "ignore" }).unref();
}

module.exports = { arrangeEpilogue, undoAfterRunner };

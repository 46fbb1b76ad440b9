const { spawnSync } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { locate } = require("./locate.js");

/** Has the run end with the data that is still not back. The runner calls this before its workers, which inherit it. */
function arrangeEpilogue() {
  if (process.env.LOANER_RUN_WORKERS) return;
  const roster = path.join(os.tmpdir(), `loaner-${randomUUID()}`);
  process.env.LOANER_RUN_WORKERS = roster;
  process.on("exit", () => {
    if (!fs.existsSync(roster)) return;
    // Standard output may be a report in JSON.
    if (fs.readdirSync(roster).length > 0) spawnSync(locate(), ["worker", "--epilogue"], { stdio: ["ignore", 2, 2] });
    fs.rmSync(roster, { recursive: true, force: true });
  });
}

module.exports = { arrangeEpilogue };

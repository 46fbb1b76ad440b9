const fs = require("node:fs");
const path = require("node:path");
const { LoanerError } = require("./command.js");

/** @import { TestInfo } from "@playwright/test" */

/**
 * A retry runs in a new process. This file tells it that an earlier attempt has left data behind.
 * @param {TestInfo} info
 * @returns {string}
 */
function leftoverFile(info) {
  return path.join(info.project.outputDir, ".loaner-leftovers", `${info.testId}-${info.repeatEachIndex}`);
}

/**
 * Fails a retry whose test has left data behind. If it passed, the run would end well with that data still changed.
 * @param {TestInfo} info
 */
function checkEarlierAttempts(info) {
  const file = leftoverFile(info);
  if (info.retry > 0 && fs.existsSync(file)) {
    throw new LoanerError(`this test is not retried, because in its last attempt ${fs.readFileSync(file, "utf8")}`);
  }
}

/**
 * Prints and attaches what a loan did for its test, and throws its problem.
 * @param {TestInfo} info
 * @param {import("./loan.js").Ending} ending
 * @param {string} [title] The name of a loan that is not the test's own.
 */
async function report(info, ending, title = info.titlePath.slice(1).join(" › ")) {
  const { problem, unrestored, summary, writes, notes, evidence } = ending;
  if (summary) info.annotations.push({ type: "loaner", description: summary });
  if (summary && !problem) for (const line of summary.split("\n")) console.log(`  loaner: ${title}: ${line}`);
  const failed = problem || info.status !== info.expectedStatus;
  if (writes) await info.attach("loaner-writes", { body: writes });
  if (notes && failed) await info.attach("loaner-notes", { body: notes });
  if (evidence && (writes || failed)) await info.attach("loaner-evidence", { path: evidence });
  if (!problem) return;
  if (unrestored) {
    info.expectedStatus = "passed"; // test.fail() does not excuse it
    fs.mkdirSync(path.dirname(leftoverFile(info)), { recursive: true });
    fs.writeFileSync(leftoverFile(info), problem);
  }
  throw new LoanerError(problem);
}

/**
 * Makes Loaner's message the test's error. The others mostly follow from it, such as a wait for a refused write.
 * @param {TestInfo} info
 */
function putCauseFirst(info) {
  const isCause = (/** @type {{message?: string}} */ error) => Number(/^Error: loaner: /.test(error.message ?? ""));
  info.errors.sort((a, b) => isCause(b) - isCause(a));
}

module.exports = { checkEarlierAttempts, putCauseFirst, report };

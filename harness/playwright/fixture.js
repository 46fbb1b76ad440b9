const { LoanerError } = require("./command.js");

/** @import { WorkerInfo } from "@playwright/test" */
/** @import { Lender, Wishes } from "./lender.js" */

/**
 * Runs a worker fixture. Its data lasts as long as it does, and meanwhile other workers' tests may run.
 * @param {Lender} lender
 * @param {string} name
 * @param {Wishes} wishes
 * @param {WorkerInfo} worker
 * @param {(use: (value: unknown) => Promise<void>) => Promise<void>} run
 * @param {(value: unknown) => Promise<void>} use
 */
async function lendToFixture(lender, name, wishes, worker, run, use) {
  const test = `the fixture ${name}`;
  const terms = { file: "", test, stays: true, ifRunning: true }; // it may be what starts the app
  const { contextOptions, storageState, baseURL, ...options } = worker.project.use;
  const defaults = { ...contextOptions, ...options, baseURL: lender.baseURL(baseURL) };
  const first = await lender.start({ ...terms, lasts: "worker" }, wishes);
  let loan = first;
  let left = false;
  try {
    lender.defaults = defaults;
    await run(async (value) => {
      lender.defaults = {};
      const keepsPage = Boolean(loan?.lendsPages());
      if (keepsPage && worker.config.workers > 1) {
        throw new LoanerError(
          `the worker fixture ${name} keeps a page open, which would keep the other workers waiting; ` +
            "use a managed browser and a private database, hand the tests its storageState, or use one worker",
        );
      }
      if (!loan || keepsPage || loan.depth > 0) return use(value);
      lender.guests.push(loan);
      [loan, left] = [undefined, true];
      const { problem } = await lender.end({ leave: true });
      if (problem) throw new LoanerError(problem);
      await use(value);
      lender.defaults = defaults;
      loan = await lender.start({ ...terms, test: `${test} (teardown)` }, wishes);
    });
  } finally {
    lender.defaults = {};
    const ending = loan && (await lender.end({}));
    await first?.closePages(true);
    if (left) await lender.command.call("undo", { test });
    if (ending?.problem) await Promise.reject(new LoanerError(ending.problem));
  }
}

module.exports = { lendToFixture };

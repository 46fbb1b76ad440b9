const { test: base, expect } = require("@playwright/test");
const { LoanerError } = require("./command.js");
const { Lender } = require("./lender.js");
const { checkEarlierAttempts, putCauseFirst, report } = require("./report.js");

/** @import { Fixtures, TestInfo } from "@playwright/test" */
/** @import { PlaywrightTestArgs, PlaywrightTestOptions } from "@playwright/test" */
/** @import { PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
/** @import { Loan, LoanerOptions } from "./index.d.ts" */

// The runner loads the tests before it starts its workers, so they all inherit one name for `loaner report`.
process.env.LOANER_RUN ||= `playwright-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${process.pid}`;
process.env.LOANER_RUN_BEGAN ||= String(Date.now());

/**
 * Names an attempt of a test, for leases and evidence.
 * @param {TestInfo} info
 * @returns {{file: string, test: string}}
 */
function nameOf({ titlePath: [file, ...titles], project, retry }) {
  const test = [project.name, ...titles].filter(Boolean).join(" › ");
  return { file, test: retry ? `${test} (retry ${retry})` : test };
}

/**
 * Fails a test that expects `storageState` to choose its user, which would otherwise run as someone else unawares.
 * @param {PlaywrightTestOptions["storageState"]} own What the test has set.
 * @param {TestInfo} info
 */
function checkStorageState(own, { project }) {
  const state = own ?? project.use.storageState;
  if (typeof state === "object" && !state.cookies?.length && !state.origins?.length) {
    throw new LoanerError('a lent browser is always logged in; import a logged-out test from "@playwright/test"');
  }
  if (typeof own === "string") {
    throw new LoanerError('storageState cannot choose the user; use test.use({ loaner: { account: "name" } })');
  }
}

/**
 * Those with `timeout: 0` have a clock of their own, so a login, a wait for an account and a rollback do not use up the
 * test's time. The command bounds each of them.
 * @type {Fixtures<
 *   LoanerOptions & {loan: Loan, _causeFirst: undefined}, {_lender: Lender},
 *   PlaywrightTestArgs & PlaywrightTestOptions, PlaywrightWorkerArgs & PlaywrightWorkerOptions
 * >}
 */
const fixtures = {
  loaner: [{}, { option: true }],

  _lender: [
    async ({ playwright, browserName }, use, { project }) => {
      if (browserName !== "chromium") {
        throw new LoanerError(`only Chromium browsers are lent; take ${browserName} out of the config's projects`);
      }
      const lender = new Lender(playwright);
      try {
        await lender.open(project.testDir);
        await use(lender);
      } finally {
        await lender.close();
      }
    },
    { scope: "worker", timeout: 0, box: true },
  ],

  _causeFirst: [
    async ({ _lender }, use, info) => {
      await use(undefined);
      putCauseFirst(info);
    },
    { timeout: 0, box: true },
  ],

  loan: [
    async ({ _lender: lender, _causeFirst, loaner: options, storageState }, use, info) => {
      checkStorageState(storageState, info);
      checkEarlierAttempts(info);
      const began = Number(process.env.LOANER_RUN_BEGAN);
      const { url, account } = await lender.start({ ...nameOf(info), options, began });
      try {
        await lender.connect(url);
        await use({ account, drafts: () => lender.drafts() });
      } finally {
        const skipped = info.status === "skipped";
        await report(info, await lender.end({ failed: !skipped && info.status !== info.expectedStatus, skipped }));
      }
    },
    { auto: true, timeout: 0 },
  ],

  browser: [({ _lender }, use) => use(_lender.currentBrowser()), { scope: "worker" }],
  baseURL: ({ _lender }, use) => use(_lender.baseURL),
  // The lent browser has its login already, and refuses another's cookies.
  storageState: ({ _lender }, use) => use(undefined),
  // Naming the loan first makes it begin before these, and end after them.
  context: ({ loan: _loan, context }, use) => use(context),
  request: ({ loan: _loan, request }, use) => use(request),
};

/** @type {typeof import("./index.d.ts").test} */
const test = base.extend(fixtures);

module.exports = { test, expect };

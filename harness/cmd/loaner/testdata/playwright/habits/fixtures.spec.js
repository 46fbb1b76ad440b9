const path = require("node:path");
const { test: base, expect: baseExpect, mergeTests } = require("loaner-playwright");
const { addCustomers, addUser, customers, logIn, whoSees } = require("./helpers.js");

/** @import { Fixtures, Page, PlaywrightTestOptions, PlaywrightWorkerArgs } from "@playwright/test" */

/** @type {Fixtures<object, {account: string}, PlaywrightTestOptions, PlaywrightWorkerArgs>} */
const accountForEachWorker = {
  account: [
    async ({ browser }, use, { project, workerIndex }) => {
      const page = await browser.newPage({ storageState: undefined, baseURL: process.env.APP_URL });
      await addUser(`worker${workerIndex}`);
      await logIn(page, `worker${workerIndex}`);
      const file = path.join(project.outputDir, `worker${workerIndex}.json`);
      await page.context().storageState({ path: file });
      await page.close();
      await use(file);
    },
    { scope: "worker" },
  ],
  storageState: ({ account }, use) => use(account),
};

/** @type {Fixtures<object, {shared: Page}, object, PlaywrightWorkerArgs>} */
const pageForEachWorker = {
  shared: [
    async ({ browser }, use) => {
      const page = await browser.newPage({ storageState: "root.json" });
      await addCustomers(page.request, "shared page");
      await use(page);
      baseExpect(await whoSees(page)).toBe("qa-root");
      await page.close();
    },
    { scope: "worker" },
  ],
};

const test = mergeTests(base.extend(accountForEachWorker), base.extend(pageForEachWorker));

const expect = baseExpect.extend({
  /** @type {(page: Page, user: string) => Promise<{pass: boolean, message: () => string}>} */
  async toBeSeenBy(page, user) {
    const found = await whoSees(page);
    return { pass: found === user, message: () => `it is seen by ${found}` };
  },
});

for (const title of ["has its worker's account and page", "has them again"]) {
  test(title, async ({ page, shared }, { workerIndex }) => {
    await test.step("the account", () => expect(page).toBeSeenBy(`worker${workerIndex}`));
    await expect(shared).toBeSeenBy("qa-root");
    await addCustomers(shared.request, title);
    expect(await customers("shared")).toBe("shared page");
  });
}

const { addCustomers, customers, insert, sql, undone, whoSees } = require("./helpers.js");
const { test: base, expect } = require("loaner-playwright");

/** @type {import("@playwright/test").Fixtures<object, {tenant: string}>} */
const fixtures = {
  tenant: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright requires the pattern
    async ({}, use, { workerIndex }) => {
      await insert(`tenant ${workerIndex}`);
      await use(`tenant ${workerIndex}`);
    },
    { scope: "worker" },
  ],
};
const test = base.extend(fixtures);

test.describe("beforeAll", () => {
  /** @type {import("@playwright/test").Page} */
  let page;

  test.beforeAll(async ({ browser, request }) => {
    page = await browser.newPage();
    await addCustomers(page.request, "hook page");
    await addCustomers(request, "hook request");
    await insert("hook client");
  });

  test.afterAll(async () => {
    expect(await customers("hook")).toContain("hook page,hook request,hook client");
    await page.close();
  });

  test("has the hook's page and data", async ({ tenant }) => {
    expect(await whoSees(page)).toBe("qa-bob");
    await addCustomers(page.request, "hook test");
    expect(await customers("hook")).toBe("hook page,hook request,hook client,hook test");
    if (process.env.HANG) await new Promise(() => console.log("hanging"));
    expect(await customers(tenant)).toBe(tenant);
  });

  test("goes back to the hook's data", async ({ tenant }) => {
    expect(await customers("hook")).toBe(`hook page,hook request,hook client${undone ? "" : ",hook test"}`);
    expect(await customers(tenant)).toBe(tenant);
    expect(await whoSees(page)).toBe("qa-bob");
  });
});

test.describe.serial("a serial group", () => {
  /** @type {import("@playwright/test").Page} */
  let page;

  test("takes a first step", async ({ browser }) => {
    page = await browser.newPage();
    await addCustomers(page.request, "step 1");
  });

  test("builds on it", async () => {
    await addCustomers(page.request, "step 2");
    expect(await customers("step")).toBe("step 1,step 2");
  });
});

test("finds the groups undone, and its worker's data", async ({ tenant }) => {
  expect(await customers("step")).toBe(undone ? "" : "step 1,step 2");
  expect(await customers(tenant)).toBe(tenant);
});

test.describe("afterAll", () => {
  test.describe.configure({ mode: "serial" });
  test.beforeEach(({ request }) => addCustomers(request, "each"));

  test.afterAll(async ({ request }) => {
    const token = /name="csrf-token" content="([^"]+)/.exec(await (await request.get("/me")).text())?.[1];
    const id = await sql("SELECT max(id) FROM customers WHERE name LIKE 'each%'");
    await expect(await request.delete(`/api/customers/${id}`, { headers: { "X-CSRF-Token": `${token}` } })).toBeOK();
  });

  test("finds what it cleans up", async () => expect(await customers("each")).toBe("each"));
});

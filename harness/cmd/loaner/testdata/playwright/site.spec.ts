// Tests of the test site that all pass. They run in this order, in one worker.
import { expect, test } from "loaner-playwright";

test.describe("a writing test", () => {
  test.use({ loaner: { writes: ["profile", "customer"], account: "qa-alice" } });

  test.beforeEach(({ page }) => page.goto("/settings/profile"));

  test("edits in a page and through the API", async ({ page, request }) => {
    await page.getByLabel("Display name").fill("Edited");
    await page.getByText("Save").click();
    await expect(page.getByRole("status")).toHaveText("Profile updated.");
    const headers = { "X-CSRF-Token": String(await page.locator("meta[name=csrf-token]").getAttribute("content")) };
    await expect(await request.patch("/api/customers/101", { headers, data: { note: "By request" } })).toBeOK();
    await expect(await page.request.patch("/api/customers/102", { headers, data: { note: "By page" } })).toBeOK();
  });

  test("finds that undone, and ends with a write in flight", async ({ page }) => {
    await expect(page.getByLabel("Display name")).toHaveValue("Alice Tester");
    await page.getByLabel("Display name").fill("In flight");
    const sent = page.waitForRequest((request) => request.method() === "POST");
    await page.getByText("Save").click({ noWaitAfter: true });
    await sent;
  });
});

test.describe("a draft", () => {
  test.use({ loaner: { draft: true } });

  test("keeps a risky write", async ({ request, loan }) => {
    await request.post("/invoices/1/send", { form: { message: "Pay up" } });
    expect(await loan.drafts()).toMatchObject([{ method: "POST", fields: { message: ["Pay up"] } }]);
  });
});

test.describe("a role", () => {
  test.use({ loaner: { role: "admin" }, viewport: { width: 500, height: 400 } });

  test("chooses the account, in a further context too", async ({ browser, loan }) => {
    const page = await browser.newPage();
    await page.goto("/me");
    await expect(page.locator("#whoami")).toHaveText("qa-root");
    expect([loan.account, await page.evaluate(() => innerWidth)]).toEqual(["qa-root", 500]);
  });
});

test.describe("a hook for all tests", () => {
  test.beforeAll(async ({ request }) => expect(await (await request.get("/me")).text()).toContain("qa-alice"));
  test("shares its loan", () => {});

  test.describe(() => {
    test.use({ loaner: { role: "admin" } });
    test("gives way to another account", ({ loan }) => expect(loan.account).toBe("qa-root"));
  });
});

test("waits for a download", async ({ page }) => {
  await page.goto("/customers");
  const download = page.waitForEvent("download");
  await page.locator("a[href$='export.csv']").click();
  expect(await (await download).failure()).toBeNull();
});

test("skips itself", () => test.skip());

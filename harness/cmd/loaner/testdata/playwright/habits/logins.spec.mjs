import test, { devices, expect } from "loaner-playwright";
import helpers from "./helpers.js";

const { addCustomers, addUser, insert, logIn, logInByAPI, password, tokenOf, who, whoSees } = helpers;

test.use({ viewport: devices["Pixel 7"].viewport });

test("logs in as a user that it has seeded, writes, and logs out", async ({ page }) => {
  await addUser("carol");
  await logIn(page, "carol");
  await addCustomers(page.request, "by carol");
  expect(await whoSees(page)).toBe("carol");
  await page.goto("/logout");
  expect(await whoSees(page)).toBeUndefined();
});

test("logs two users in", async ({ browser }) => {
  const [first, second] = await Promise.all([browser.newPage(), browser.newPage()]);
  await logInByAPI(first.request, "qa-root");
  await logIn(second, "qa-bob");
  expect([await whoSees(first), await who(second.request)]).toEqual(["qa-root", "qa-bob"]);
});

test("signs up, and is a visitor in a second context", async ({ browser, page }) => {
  await page.goto("/signup");
  await page.getByLabel("User name").fill("erin");
  await page.getByLabel("Password").fill(password);
  await page.getByText("Join").click();
  await expect(page.locator("#whoami")).toHaveText("erin");
  expect(await whoSees(await browser.newPage())).toBeUndefined();
});

test("puts a token in localStorage", async ({ page, request }) => {
  await addUser("frank");
  await page.addInitScript(`localStorage.token = "${await tokenOf(request, "frank")}"`);
  await page.goto("/app");
  await expect(page.locator("#whoami")).toHaveText("frank");
  await page.getByText("Add").click();
  await expect(page.getByRole("status")).toHaveText("201");
});

test("copies a client's cookies", async ({ page, context, request }) => {
  await logInByAPI(request, "qa-root");
  await context.addCookies((await request.storageState()).cookies);
  expect(await whoSees(page)).toBe("qa-root");
});

test("logs in and out by calls whose names tell nothing", async ({ page }) => {
  await page.request.post("/api/exchange", { form: { user: "qa-root" } });
  await addCustomers(page.request, "by an exchange");
  expect(await whoSees(page)).toBe("qa-root");
  await page.request.post("/api/goodbye");
  expect(await whoSees(page)).toBeUndefined();
});

test("is invited by a link", async ({ page }) => {
  await addUser("heidi");
  await page.goto("/invitation?user=heidi");
  await expect(page.locator("#whoami")).toHaveText("heidi");
});

test("logs a client in by such a call", async ({ request }) => {
  await request.post("/api/exchange", { form: { user: "qa-root" } });
  expect(await who(request)).toBe("qa-root");
});

test("gives a wrong password", async ({ page }) => {
  await page.goto("/login");
  await page.getByLabel("User name").fill("qa-bob");
  await page.getByLabel("Password").fill("wrong");
  await page.getByText("Continue").click();
  await expect(page.getByRole("alert")).toContainText("Wrong");
  expect(await whoSees(page)).toBeUndefined();
});

test.describe("a page that beforeAll has logged in", () => {
  /** @type {import("@playwright/test").Page} */
  let page;

  test.beforeAll(async ({ browser }) => {
    await addUser("grace");
    page = await (await browser.newContext()).newPage();
    await logIn(page, "grace");
  });

  test.beforeEach(() => page.goto("/customers"));

  test("writes", async () => {
    await addCustomers(page.request, "by grace");
    await page.reload();
    await expect(page.getByText("by grace")).toBeVisible();
  });

  test("stays logged in beside a test's own", async ({ page: own }) => {
    await logIn(own, "qa-root");
    expect([await whoSees(page), await whoSees(own)]).toEqual(["grace", "qa-root"]);
  });
});

test.describe.serial("one page for all steps", () => {
  /** @type {import("@playwright/test").Page} */
  let page;

  test.beforeAll(async ({ browser }) => {
    page = await browser.newPage();
  });

  test("logs in at the first", () => logIn(page, "qa-root"));

  test("is still logged in at the second", async () => expect(await whoSees(page)).toBe("qa-root"));
});

test.describe(() => {
  test.skip(!process.env.STRAY, "its row stays");
  test.use({ loaner: {} });
  test("only reads, and has a database client", async () => void (await insert("stray")));
});

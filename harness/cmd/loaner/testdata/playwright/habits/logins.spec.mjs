import test, { devices, expect } from "loaner-playwright";
import helpers from "./helpers.js";

const { addCustomers, addUser, logIn, logInByAPI, who, whoSees } = helpers;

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

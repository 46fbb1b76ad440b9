import { expect } from "loaner-playwright";
import { getPayload } from "payload";
import config from "../payload.config.js";

export const devUser = { email: "qa-alice@example.test", password: process.env.QA_PASSWORD };

/** Payload's Local API writes to the database from the test's own process. */
export const localAPI = () => getPayload({ config });

export async function login(page, { email, password }) {
  await page.goto("/admin/login");
  await page.waitForLoadState("networkidle");
  await page.fill("#field-email", email);
  await page.fill("#field-password", password);
  await page.click("[type=submit]");
  await page.waitForURL("/admin");
}

export async function openForm(page, path) {
  await page.goto(path);
  await expect(page.locator('[data-form-ready="true"]').first()).toBeVisible();
}

export async function saveDocAndAssert(page) {
  await page.click("#action-save");
  await expect(page.locator(".payload-toast-container")).toContainText("successfully");
}

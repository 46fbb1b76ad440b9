// Edits the test site from a page of each kind that Playwright offers, and through its API client.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

async function main() {
  const base = process.env.LOANER_BASE_URL;
  const browser = await chromium.connectOverCDP(String(process.env.LOANER_CDP_URL));
  const [context] = browser.contexts();
  const pages = [context.pages()[0], await context.newPage(), await (await browser.newContext()).newPage()];
  for (const [index, page] of pages.entries()) {
    await page.goto(`${base}/settings/profile`);
    await page.getByLabel("Display name").fill(`Page ${index}`);
    await page.getByText("Save").click();
    assert.equal(await page.getByRole("status").textContent(), "Profile updated.");
  }

  const headers = { "X-CSRF-Token": String(await pages[0].locator("meta[name=csrf-token]").getAttribute("content")) };
  const response = await context.request.patch(`${base}/api/customers/101`, {
    headers,
    data: { note: "From the API" },
  });
  console.log((await response.json()).note);
  process.exit(0); // with its tabs open
}

main();

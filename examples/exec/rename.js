// Playwright for Node in a lent browser. Nothing here logs in or cleans up.
//
//   npm install playwright-core
//   loaner exec --writes profile -- node rename.js
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

async function main() {
  const browser = await chromium.connectOverCDP(String(process.env.LOANER_CDP_URL));
  const page = await browser.newPage({ baseURL: process.env.LOANER_BASE_URL });
  await page.goto("/settings/profile");
  await page.getByLabel("Display name").fill("Edited from Node");
  await page.getByText("Save").click();
  assert.equal(await page.getByRole("status").textContent(), "Profile updated.");
  console.log(`renamed ${process.env.LOANER_ACCOUNT}`);
  await browser.close();
}

main();

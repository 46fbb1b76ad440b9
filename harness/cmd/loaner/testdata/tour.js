// Makes one write of each kind on the test site, and waits for no result.
const { chromium } = require("playwright-core");

async function main() {
  const browser = await chromium.connectOverCDP(String(process.env.LOANER_CDP_URL));
  const page = await browser.newPage({ baseURL: process.env.LOANER_BASE_URL });
  /** @type {(path: string, action: Promise<unknown>) => Promise<unknown>} */
  const sends = (path, action) => Promise.all([page.waitForResponse(`**${path}`), action]);

  await sends("/telemetry", page.goto("/customers"));
  await sends("/api/customers/101", page.getByLabel("Tier of Test Bakery").selectOption("pro"));
  await sends("/api/search", page.getByLabel("Search").press("Enter"));
  await page.goto("/invoices/1");
  await sends("/invoices/1/send", page.getByRole("button", { name: "Send" }).click());
  await browser.close();
}

main();

// Makes a write that is refused, and then one that is allowed.
const { chromium } = require("playwright-core");

async function main() {
  const base = process.env.LOANER_BASE_URL;
  const browser = await chromium.connectOverCDP(String(process.env.LOANER_CDP_URL));
  const page = await browser.newPage();
  await page.request.delete(`${base}/api/customers/101`).catch((error) => console.log(error.message));

  await page.goto(`${base}/settings/profile`);
  await page.getByLabel("Display name").fill("Edited");
  await page.getByText("Save").click();
  console.log(await page.getByRole("status").textContent());
  await browser.close();
}

main();

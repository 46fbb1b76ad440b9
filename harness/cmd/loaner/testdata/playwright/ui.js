// Usage: node ui.js BROWSER URL
// Runs the test "saves" in Playwright's UI mode as a person would, and prints the write that it shows.
const { chromium, expect } = require("@playwright/test");

async function main() {
  const [executablePath, url] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage();
  const timeout = 120_000;
  page.setDefaultTimeout(timeout);
  await page.goto(url);
  await page.getByPlaceholder("Filter").fill("saves");
  await page.getByRole("treeitem", { name: "saves" }).last().dblclick();
  await expect(page.getByTestId("status-line")).toContainText("1 passed", { timeout });
  const trace = page.frameLocator("iframe").first();
  await trace.getByRole("tab", { name: "Attachments" }).click();
  await trace.getByTestId("actions-tree").getByText("Click").waitFor();
  await trace.getByText("loaner-writes").last().click();
  console.log(await trace.getByText("display_name:").first().textContent());
  await browser.close();
}

main();

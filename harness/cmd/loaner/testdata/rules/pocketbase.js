// Everyday edits in the dashboard of examples/apps/pocketbase.sh. Each returns how a person would reverse it.
const posts = "/_/#/collections?collection=posts";

/** Clicks, and waits until the write has been answered. The page posts other things by itself. */
async function save(page, selector) {
  const isEdit = (response) => response.request().method() !== "GET" && /records|settings/.test(response.url());
  await Promise.all([page.waitForResponse(isEdit), page.locator(selector).last().click()]);
}

const field = (page, name) => page.locator(`.overlay-panel .form-field:has(label .txt:text-is("${name}"))`);

const post =
  (change) =>
  async ({ page, pick }) => {
    await page.goto(`${posts}&recordId=${pick("post00000000001", "post00000000002")}`);
    await page.locator("button:has-text('Save changes')").waitFor();
    await page.waitForLoadState("networkidle");
    await change(page, pick);
    await save(page, "button:has-text('Save changes')");
  };

module.exports = {
  title: post((page, pick) => field(page, "title").locator("textarea").fill(pick("Hello", "Notes <2>"))),
  body: post((page, pick) => field(page, "body").locator("textarea").fill(pick("Changed", "Line one\nLine two"))),
  draft: post((page) => page.locator(".overlay-panel label:has-text('draft')").click()),
  async "new-post"({ page, pick }) {
    await page.goto(posts);
    await page.locator("button:has-text('New record')").first().click();
    const title = pick("Agenda", "Plans & more");
    await field(page, "title").locator("textarea").fill(title);
    await save(page, ".overlay-panel button[type=submit]");
    return async () => {
      await page.locator(`tr:has-text("${title}") .bulk-select-col label`).click();
      await page.locator("text=Delete selected").click();
      await save(page, "button:has-text('Yes')");
    };
  },
  async "app-name"({ page, pick }) {
    await page.goto("/_/#/settings");
    await page.getByLabel("Application name").fill(pick("Notes", "Team notes"));
    await save(page, "button:has-text('Save changes')");
  },
};

// Everyday edits of examples/apps/redmine.sh that Redmine can reverse. Each returns how a person would do that.
const inProjects = (path) => [`/projects/notes${path}`, `/projects/plans${path}`];

const form =
  (paths, input, values, remove) =>
  async ({ page, pick, click }) => {
    await page.goto(pick(...paths));
    const value = pick(...values);
    await page.locator(input).fill(value);
    await click(`form:has(${input}) input[name=commit]:visible`);
    return async () => {
      await page.locator("#flash_notice").waitFor();
      await page.waitForLoadState();
      await click(await remove(page, value));
    };
  };

const inRow = (_, name) => `tr:has-text("${name}") a.icon-del:visible`;

module.exports = {
  account: form(["/my/account", "/my/account"], "#user_firstname", ["Alicia", "Ally"]),
  project: form(inProjects("/settings"), "#project_name", ["Memos", "Roadmap"]),
  subject: form(["/issues/1/edit", "/issues/2/edit"], "#issue_subject", ["Sort the notes", "Plan <more>"]),
  version: form(["/versions/1/edit", "/versions/2/edit"], "#version_description", ["Begun", "Under way"]),
  wiki: form(inProjects("/wiki/Wiki/edit"), "#content_text", ["Hello", "Read this first"]),
  async watch({ page, pick, click }) {
    await page.goto(pick("/issues/1", "/issues/2"));
    await click("#content a.icon-fav-off >> nth=0");
    return () => click("#content a.icon-fav >> nth=0");
  },
  "new-category": form(inProjects("/issue_categories/new"), "#issue_category_name", ["Chores", "R & D"], inRow),
  "new-version": form(inProjects("/versions/new"), "#version_name", ["Second", "Next year"], inRow),
  "new-issue": form(inProjects("/issues/new"), "#issue_subject", ["Add a glossary", "Book a room"], async (page) => {
    await page.locator("#content .drdn-trigger").first().click();
    return "#content .drdn-items a.icon-del:visible";
  }),
};

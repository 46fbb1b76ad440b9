// Everyday edits of examples/apps/gitea.sh that Gitea can reverse. Each returns how a person would do that.
const repositories = ["/qa-alice/notes", "/qa-alice/plans"];
const issues = ["/qa-alice/notes/issues/1", "/qa-alice/plans/issues/2"];
const confirm = ".ui.modal.active .ui.button:is(.ok, .approve)";

const form =
  (paths, values) =>
  async ({ page, pick, click }) => {
    await page.goto(pick(...paths));
    const [input, value] = pick(...values);
    await page.locator(input).fill(value);
    await click(`form:has(${input}) button.primary`);
  };

const toggle =
  (on, off) =>
  async ({ page, pick, click }) => {
    await page.goto(pick("/real-bob/ledger", "/real-bob/audit"));
    await click(`button[aria-label=${on}]`);
    return () => click(`button[aria-label=${off}]`);
  };

const sidebar =
  (input, items) =>
  async ({ page, pick, saves }) => {
    await page.goto(pick(...issues));
    const combo = page.locator(`.issue-sidebar-combo:has([name=${input}])`);
    const flip = async () => {
      await combo.locator(".dropdown > a").click();
      await combo
        .locator(".menu")
        .getByText(pick(...items))
        .click();
      await saves(() => page.locator("#issue-title-display h1").click());
    };
    await flip();
    return async () => {
      await page
        .locator(".timeline-item.event")
        .getByText(/added the .*docs|self-assigned/)
        .last()
        .waitFor();
      await page.waitForLoadState();
      await flip();
    };
  };

module.exports = {
  profile: form(
    ["/user/settings", "/user/settings"],
    [
      ["#location", "Oslo"],
      ["#location", "Lima"],
    ],
  ),
  description: form(
    repositories.map((path) => `${path}/settings`),
    [
      ["#description", "Edited"],
      ["#description", "A & B"],
    ],
  ),
  star: toggle("Star", "Unstar"),
  watch: toggle("Watch", "Unwatch"),
  async "issue-title"({ page, pick, click }) {
    await page.goto(pick(...issues));
    const rename = async (title) => {
      await page.locator("#issue-title-edit-show").click();
      await page.locator("#issue-title-editor input").fill(title);
      await click("#issue-title-editor button.primary");
    };
    await rename(pick("Mend the index", "Hire <two>"));
    return async () => {
      await page.locator("#issue-title-display h1", { hasText: "Mend" }).waitFor();
      await page.waitForLoadState();
      await rename("Fix the index");
    };
  },
  "issue-label": sidebar("label_ids", ["docs", "later"]),
  assignee: sidebar("assignee_ids", ["qa-alice", "qa-alice"]),
  async "close-issue"({ page, pick, click }) {
    await page.goto(pick(...issues));
    await click("#status-button");
    return async () => {
      await page.locator("#status-button[value=reopen]").waitFor();
      await page.waitForLoadState();
      await click("#status-button");
    };
  },
  async comment({ page, pick, click }) {
    await page.goto(pick(...issues));
    const text = pick("Looking into it", "Done by Friday");
    await page.locator("#comment-form textarea[name=content]").fill(text);
    await click("#comment-button");
    return async () => {
      const comment = page.locator(".timeline-item.comment:not(.form)", { hasText: text });
      await comment.waitFor();
      await page.waitForLoadState();
      await comment.locator(".context-dropdown").click();
      await click(".delete-comment:visible");
    };
  },
  async "new-issue"({ page, pick, click }) {
    await page.goto(`${pick(...repositories)}/issues/new`);
    await page.locator("#issue_title").fill(pick("Add a glossary", "Plan the offsite"));
    await click("#new-issue button.primary");
    return async () => {
      await page.waitForURL(/issues\/\d+$/);
      await page.locator("[data-modal='#sidebar-delete-issue']").click();
      await click(confirm);
    };
  },
  async "new-label"({ page, pick, click }) {
    await page.goto(`${pick(...repositories)}/labels`);
    const name = pick("urgent", "needs review");
    await page.locator(".new-label.button").click();
    await page.locator(".ui.modal.active input[name=title]").fill(name);
    await page.locator(".ui.modal.active input[name=color]").fill("#70c24a");
    await page.locator(".ui.modal.active input[name=title]").click(); // which closes the colour picker
    await click(confirm);
    return async () => {
      const row = page.locator(".issue-label-list li", { hasText: name });
      await row.waitFor();
      await page.waitForLoadState();
      await row.getByText("Delete").click();
      await click(confirm);
    };
  },
  milestone: form(
    ["/qa-alice/notes/milestones/1/edit", "/qa-alice/plans/milestones/2/edit"],
    [
      ["input[name=title]", "v1.0"],
      ["input[name=title]", "Q4"],
    ],
  ),
  async "close-milestone"({ page, pick, click }) {
    await page.goto(`${pick(...repositories)}/milestones`);
    await click(".milestone-list a[data-url$='/close']");
    return async () => {
      await page.locator(".milestone-list a[data-url$='/close']").waitFor({ state: "detached" });
      await page.waitForLoadState();
      await page.locator(".small-menu-items a[href*='state=closed']").click();
      await page.waitForURL(/state=closed/);
      await click(".milestone-list a[data-url$='/open']");
    };
  },
  async "new-milestone"({ page, pick, click }) {
    await page.goto(`${pick(...repositories)}/milestones/new`);
    const title = pick("v2", "Next year");
    await page.locator("input[name=title]").fill(title);
    await click("form:has(input[name=title]) button.primary");
    return async () => {
      await page.waitForURL(/milestones$/);
      await page.locator(".milestone-card", { hasText: title }).getByText("Delete").click();
      await click(confirm);
    };
  },
};

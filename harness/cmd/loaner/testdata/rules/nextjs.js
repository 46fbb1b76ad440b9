// Each edit of examples/nextjs that the application can reverse. It returns how a person would do that.
const item = (page, id) => page.locator(`li[data-id='${id}']`);

const update =
  (path, button, ids, values) =>
  async ({ page, pick, press }) => {
    await page.goto(path);
    const within = ids ? item(page, pick(...ids)) : page;
    const save = async (fields) => {
      const old = {};
      for (const [label, value] of Object.entries(fields)) {
        const input = within.getByRole("textbox", { name: label, exact: true });
        old[label] = await input.inputValue();
        await input.fill(value);
      }
      await press(within, button);
      return old;
    };
    const old = await save(pick(...values));
    return () => save(old);
  };

const toggle =
  (path, label, ids) =>
  async ({ page, pick, saves }) => {
    await page.goto(path);
    const flip = () => saves(() => (ids ? item(page, pick(...ids)) : page).getByLabel(label).click());
    await flip();
    return flip;
  };

const create =
  (path, label) =>
  async ({ page, pick, press }) => {
    await page.goto(path);
    const title = pick("Roadshow", "Bits & pieces");
    await page.getByRole("textbox", { name: label }).fill(title);
    await press(page, "Add");
    return () => press(page.locator("li", { hasText: title }), "Delete");
  };

module.exports = {
  profile: update("/settings", "Save profile", null, [{ "Display name": "Alicia" }, { Bio: "Breaks things" }]),
  digest: toggle("/settings", "Weekly digest"),
  async theme({ page, pick, saves }) {
    await page.goto("/settings");
    const choose = (theme) => saves(() => page.getByLabel("Theme").selectOption(theme));
    await choose(pick("dark", "sepia"));
    return () => choose("light");
  },
  "task-title": update("/tasks", "Rename", [1, 3], [{ Title: "Draft the plan" }, { Title: "Order <dinner>" }]),
  "task-done": toggle("/tasks", "Done", [1, 2]),
  "new-task": create("/tasks", "New task"),
  "project-name": update("/projects", "Rename", [2, 3], [{ Name: "Manual" }, { Name: 'The "launch"' }]),
  "project-archived": toggle("/projects", "Archived", [1, 3]),
  async "archive-all"({ page, press }) {
    await page.goto("/projects");
    await press(page, "Archive all");
  },
  async "project-order"({ page, pick, press }) {
    await page.goto("/projects");
    await press(item(page, pick(2, 3)), "Move up");
    return () => press(item(page, pick(1, 2)), "Move up");
  },
  "new-project": create("/projects", "New project"),
  contact: update("/contacts", "Save", [2, 3], [{ Name: "Bakery" }, { Email: "stage@example.test" }]),
  "new-contact": create("/contacts", "New contact"),
  note: update("/notes", "Save", [1, 2], [{ Text: "Start at ten" }, { Title: "Über ideas" }]),
  "new-note": create("/notes", "New note"),
};

// Everyday edits of examples/apps/dokuwiki.sh. Each returns how a person would reverse it.
const admin = (name) => `/doku.php?id=start&do=admin&page=${name}`;

/** Clicks, and waits for the next page. The editor posts locks and drafts by itself. */
async function save(page, selector) {
  const isEdit = (response) => response.request().method() === "POST" && response.request().isNavigationRequest();
  await Promise.all([page.waitForResponse(isEdit), page.locator(selector).first().click()]);
}

/** Returns an edit that fills in one input of the form that open leads to. */
const form =
  (open, input, values, button, more) =>
  async ({ page, pick }) => {
    const fill = async (value) => {
      await open(page, pick);
      const old = await page.locator(input).inputValue();
      await page.locator(input).fill(value);
      await more?.(page);
      await save(page, button);
      return old;
    };
    const old = await fill(pick(...values));
    return async () => {
      await page.waitForLoadState();
      await fill(old);
    };
  };

const editor =
  (...names) =>
  (page, pick) =>
    page.goto(`/doku.php?id=${pick(...names)}&do=edit`);
const text = (open, values, more) => form(open, "#wiki__text", values, "#edbtn__save", more);

async function openUser(page, pick) {
  await page.goto(admin("usermanager"));
  await page.getByRole("link", { name: pick("carol", "dave"), exact: true }).click();
}
const user = (input, values) => form(openUser, input, values, "button[name='fn[modify]']");

module.exports = {
  page: text(editor("notes", "plans"), ["Hello", "Read <this> first"]),
  summary: text(editor("notes", "plans"), ["Agenda", "Later"], (page) => page.locator("#edit__summary").fill("tidied")),
  "new-page": text(editor("minutes", "ideas"), ["The first meeting", "None so far"]),
  "user-name": user("#modify_username", ["Carol King", "Dave Jones"]),
  "user-groups": user("#modify_usergroups", ["user,staff", "user,editors"]),
  title: form(
    (page) => page.goto(admin("config")),
    "#config___title",
    ["Our wiki", "Notes & plans"],
    "#dw__configform button[name=submit]",
  ),
  async permission({ page, pick }) {
    const set = async (level) => {
      await page.goto(admin("acl"));
      await page.locator(`input[name='acl[${pick("notes", "plans")}][@staff]'][value='${level}']`).check();
      await save(page, "button[name='cmd[update]']");
    };
    await set(pick(2, 0));
    return () => set(1);
  },
  async "new-user"({ page, pick }) {
    const name = pick("erin", "frank");
    await page.goto(admin("usermanager"));
    const fields = { id: name, pass: "battery-staple", pass2: "battery-staple", name, mail: `${name}@example.test` };
    for (const [field, value] of Object.entries(fields)) await page.locator(`#add_user${field}`).fill(value);
    await save(page, "button[name='fn[add]']");
    return async () => {
      await page.locator(`input[name='delete[${name}]']`).check();
      await save(page, "#usrmgr__del");
    };
  },
};

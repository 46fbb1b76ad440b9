// Four tests of the Next.js example, for two workers and one retry: two pass, one is flaky and one fails.
import { expect, test } from "loaner-playwright";

test.describe.configure({ mode: "parallel" });

/** @param {string} record */
const writing = (record) => ({ loaner: { writes: [process.env.DATABASE_URL ? "database" : record] } });

test.describe(() => {
  test.use(writing("profile"));

  test("rename", async ({ page }) => {
    await page.goto("/settings");
    await page.getByLabel("Display name").fill("Alicia");
    await page.getByRole("button", { name: "Save profile" }).click();
    await expect(page.locator("h1")).toHaveText("Settings of Alicia");
  });
});

test.describe(() => {
  test.use(writing("new-note"));

  test("add a note", async ({ page }, { retry }) => {
    await page.goto("/notes");
    await expect(page.locator("li")).toHaveCount(3); // a retry does not see the first attempt's note
    await page.getByLabel("New note").fill("Guests");
    await page.getByRole("button", { name: "Add" }).click();
    await expect(page.locator("li")).toHaveCount(4);
    expect(retry, "this test fails once").toBe(1);
  });
});

test("delete a task without leave", async ({ page }) => {
  await page.goto("/tasks");
  await page.getByRole("button", { name: "Delete" }).first().click();
  await page.getByText("Deleted").waitFor();
});

test("read", async ({ page, request }) => {
  await page.goto("/");
  await expect(page.locator("h1")).toHaveText("Hello, Alice");
  expect(await (await request.get("/api/notes")).json()).toHaveLength(3);
});

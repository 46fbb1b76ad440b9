import { expect, test } from "loaner-playwright";
import { devUser, localAPI, login, openForm, saveDocAndAssert } from "./helpers.js";

test.describe("Posts", () => {
  let page;
  let payload;
  let post;

  test.beforeAll(async ({ browser }) => {
    payload = await localAPI();
    post = await payload.create({ collection: "posts", data: { title: "From beforeAll" } });
    const context = await browser.newContext();
    page = await context.newPage();
    await login(page, devUser);
  });

  test("should list what beforeAll made", async () => {
    await page.goto("/admin/collections/posts");
    await expect(page.locator(".cell-title", { hasText: "From beforeAll" })).toBeVisible();
  });

  test("should create", async () => {
    await openForm(page, "/admin/collections/posts/create");
    await page.fill("#field-title", "Created");
    await saveDocAndAssert(page);
    expect((await payload.find({ collection: "posts", where: { title: { equals: "Created" } } })).totalDocs).toBe(1);
  });

  test("should update", async () => {
    await openForm(page, `/admin/collections/posts/${post.id}`);
    await page.fill("#field-title", "Updated");
    await saveDocAndAssert(page);
    expect((await payload.findByID({ collection: "posts", id: post.id })).title).toBe("Updated");
  });

  test("should delete through REST", async () => {
    await expect(await page.request.delete("/api/posts/1")).toBeOK();
    expect((await page.request.get("/api/posts/1")).status()).toBe(404);
  });

  test("should upload", async () => {
    await openForm(page, "/admin/collections/media/create");
    const file = { name: "note.txt", mimeType: "text/plain", buffer: Buffer.from("A note") };
    await page.setInputFiles("[type=file]", file);
    await saveDocAndAssert(page);
    expect(await (await page.request.get("/api/media/file/note.txt")).text()).toBe("A note");
  });
});

import { expect, test } from "loaner-playwright";
import { devUser, localAPI, login } from "./helpers.js";

const editor = { email: "editor@example.test", password: "an-editors-password" };
const whoIs = async (request, headers) => (await (await request.get("/api/users/me", { headers })).json()).user?.email;

test.describe("Auth", () => {
  test.beforeAll(async () => {
    await (await localAPI()).create({ collection: "users", data: editor });
  });

  test.afterAll(async () => {
    const payload = await localAPI();
    const { docs } = await payload.delete({ collection: "users", where: { email: { equals: editor.email } } });
    expect(docs).toHaveLength(1);
  });

  test("should log a seeded user in and out", async ({ page }) => {
    await login(page, editor);
    expect(await whoIs(page.request)).toBe(editor.email);
    await page.goto("/admin/logout");
    await page.waitForURL("/admin/login*");
    expect(await whoIs(page.request)).toBeUndefined();
  });

  test("should accept a token", async ({ request }) => {
    const { token } = await (await request.post("/api/users/login", { data: editor })).json();
    expect(await whoIs(request, { Authorization: `JWT ${token}` })).toBe(editor.email);
  });

  test("should keep a visitor out", async ({ browser, page }) => {
    await login(page, devUser);
    const visitor = await (await browser.newContext()).newPage();
    await visitor.goto("/admin/collections/posts");
    await visitor.waitForURL("/admin/login*");
    expect((await visitor.request.delete("/api/posts/1")).status()).toBe(403);
  });
});

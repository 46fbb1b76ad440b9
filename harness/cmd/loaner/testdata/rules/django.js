// Each edit of examples/apps/django.sh that the admin can reverse. It returns how a person would do that.
const save = "[name=_save]";

const update =
  (paths, values) =>
  async ({ page, pick, click }) => {
    await page.goto(pick(...paths));
    for (const [name, value] of Object.entries(pick(...values))) await page.locator(`#id_${name}`).fill(value);
    await click(save);
  };

const create =
  (model, values) =>
  async ({ page, pick, click }) => {
    await page.goto(`/admin/${model}/add/`);
    const fields = pick(...values);
    for (const [name, value] of Object.entries(fields)) await page.locator(`#id_${name}`).fill(value);
    await click(save);
    return async () => {
      await page.locator("#result_list").getByRole("link", { name: fields.name }).click();
      await page.locator(".submit-row .deletelink").click();
      await click("#content input[type=submit]");
    };
  };

const products = ["/admin/shop/product/1/change/", "/admin/shop/product/2/change/"];
const users = ["/admin/auth/user/1/change/", "/admin/auth/user/2/change/"];

const chooseAll =
  (paths, name) =>
  async ({ page, pick, click }) => {
    await page.goto(pick(...paths));
    await page.locator(`#id_${name}_add_all_link, #id_${name}_add_all`).click();
    await click(save);
  };

const backToKettle = (page) => page.locator("#result_list").getByRole("link", { name: "Kettle" }).click();

module.exports = {
  user: update(users, [{ first_name: "Alice" }, { last_name: "O'Neil" }]),
  "user-groups": chooseAll(users, "groups"),
  product: update(products, [{ name: "Urn" }, { price: "5", notes: "One slot" }]),
  "product-tags": chooseAll(products, "tags"),
  stock: update(products, [{ "variant_set-0-stock": "9" }, { "variant_set-0-stock": "0" }]),
  async "product-list"({ page, pick, click }) {
    await page.goto("/admin/shop/product/");
    await page.locator(`#id_form-${pick(0, 1)}-active`).uncheck();
    await click(save);
  },
  tag: update(["/admin/shop/tag/1/change/", "/admin/shop/tag/3/change/"], [{ name: "fresh" }, { name: "green" }]),
  "new-tag": create("shop/tag", [{ name: "parts" }, { name: "bits & pieces" }]),
  "new-group": create("auth/group", [{ name: "buyers" }, { name: "night shift" }]),
  "new-product": create("shop/product", [
    { name: "Grill", price: "30" },
    { name: "Fan", price: "12.50", notes: "Quiet" },
  ]),
  async "new-variant"({ page, pick, click }) {
    await page.goto(pick(...products));
    await page.locator("#id_variant_set-1-sku").fill(pick("KETTLE-2", "TOASTER-XL"));
    await click(save);
    return async () => {
      await backToKettle(page);
      await page.locator("#id_variant_set-1-DELETE").check();
      await click(save);
    };
  },
  async manual({ page, pick, click }) {
    await page.goto(pick(...products));
    const file = {
      name: pick("kettle.txt", "toaster.txt"),
      mimeType: "text/plain",
      buffer: Buffer.from("Plug it in."),
    };
    await page.locator("#id_manual").setInputFiles(file);
    await click(save);
    return async () => {
      await backToKettle(page);
      await page.locator("#manual-clear_id").check();
      await click(save);
    };
  },
};

const fs = require("node:fs");
const { addCustomers, addUser, logIn, logInByAPI } = require("./helpers.js");
const { test: setup } = require("loaner-playwright");

setup("saves a page's login", async ({ page }) => {
  await logIn(page, "qa-bob");
  await page.context().addCookies([{ name: "consent", value: "yes", url: page.url() }]);
  await page.context().storageState({ path: "bob.json" });
});

setup("saves a client's login", async ({ request }) => {
  await logInByAPI(request, "qa-root");
  await request.storageState({ path: "root.json" });
});

setup("makes a user and data for the whole run", async ({ request }) => {
  await addUser("dave");
  fs.writeFileSync("uploads/seeded.txt", "by the setup project");
  await logInByAPI(request, "dave");
  await addCustomers(request, "setup");
  await request.storageState({ path: "dave.json" });
});

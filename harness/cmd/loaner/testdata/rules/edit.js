// Usage: node edit.js APP [EDIT 0|1 [wait]]
// Makes one edit of APP.js as a person would, on the first or the second of its two objects, and puts it back when
// `loaner teach` asks for that. Without an edit, it lists them. With "wait", it ends when its input does.
const { chromium } = require("playwright-core");

async function main(app, name, round, wait) {
  const edits = require(`./${app}.js`);
  if (!name) return console.log(Object.keys(edits).join("\n"));
  const browser = await chromium.connectOverCDP(String(process.env.LOANER_CDP_URL));
  const page = await browser.newPage({ baseURL: process.env.LOANER_BASE_URL });
  page.setDefaultTimeout(60_000);
  page.on("dialog", (dialog) => dialog.accept());
  const isWrite = (request) => request.method() !== "GET" && !request.postData()?.includes('"query":"query');
  const person = {
    page,
    pick: (...both) => both[Number(round)],
    async saves(action) {
      await Promise.all([page.waitForResponse((response) => isWrite(response.request())), action()]);
    },
    press: (within, label) => person.saves(() => within.getByRole("button", { name: label, exact: true }).click()),
    click: (selector) => person.saves(() => page.locator(selector).click()),
  };
  const putBack = await edits[name](person);
  if (process.env.LOANER_TEACH === "undo") await putBack();
  if (wait) {
    console.log("edited");
    await require("node:stream/consumers").text(process.stdin);
  }
  await browser.close();
}

main(...process.argv.slice(2));

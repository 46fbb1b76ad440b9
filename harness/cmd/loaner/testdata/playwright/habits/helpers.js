const { createHmac } = require("node:crypto");
const { expect } = require("loaner-playwright");

/** @import { APIRequestContext, Page } from "@playwright/test" */

const password = String(process.env.QA_PASSWORD);

function code() {
  const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  const bits = [...String(process.env.QA_TOTP)].map((c) => alphabet.indexOf(c).toString(2).padStart(5, "0")).join("");
  const key = Buffer.from((bits.match(/.{8}/g) ?? []).map((byte) => Number.parseInt(byte, 2)));
  const step = Buffer.alloc(8);
  step.writeUInt32BE(Math.floor(Date.now() / 30_000), 4);
  const mac = createHmac("sha1", key).update(step).digest();
  return String((mac.readUInt32BE(mac[19] & 15) & 0x7fffffff) % 1e6).padStart(6, "0");
}

/** @type {(page: Page, user: string) => Promise<void>} */
async function logIn(page, user) {
  await page.goto("/login");
  await page.getByLabel("User name").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.getByText("Continue").click();
  await page.getByLabel("Six-digit code").fill(code());
  await page.getByRole("button", { name: "Verify" }).click();
  await page.waitForURL("/");
}

/** @type {(request: APIRequestContext, user: string) => Promise<void>} */
async function logInByAPI(request, user) {
  await request.post("/login", { form: { user, password } });
  await request.post("/login/code", { form: { code: code() } });
}

/** @type {(request: APIRequestContext) => Promise<string | undefined>} */
const who = async (request) => /id="whoami"[^>]*>([^<]+)/.exec(await (await request.get("/me")).text())?.[1];

/** @type {(page: Page) => Promise<string | undefined>} */
async function whoSees(page) {
  await page.goto("/me");
  return page.url().endsWith("/login") ? undefined : page.locator("#whoami").innerText();
}

/** @type {(request: APIRequestContext, ...names: string[]) => Promise<void>} */
async function addCustomers(request, ...names) {
  const token = /name="csrf-token" content="([^"]+)/.exec(await (await request.get("/me")).text())?.[1];
  const headers = { "X-CSRF-Token": String(token) };
  for (const name of names) await expect(await request.post("/api/customers", { headers, data: { name } })).toBeOK();
}

/**
 * Stands for a database client: the statement runs on the application's database, and passes no gate.
 * @type {(statement: string) => Promise<string>}
 */
const sql = async (body) => (await fetch(`${process.env.APP_URL}/sql`, { method: "POST", body })).text();

/** @type {(name: string) => Promise<string>} */
const insert = (name) => sql(`INSERT INTO customers (name, email, tier, note) VALUES ('${name}', '', 'free', '')`);

/** @type {(prefix: string) => Promise<string>} */
const customers = (prefix) => sql(`SELECT group_concat(DISTINCT name) FROM customers WHERE name LIKE '${prefix}%'`);

/** @type {(name: string) => Promise<string>} */
const addUser = (name) => sql(`INSERT OR IGNORE INTO users VALUES ('${name}', 0, 'Seeded', '', 'UTC', 0, '', '')`);

/** @type {(request: APIRequestContext, user: string) => Promise<string>} */
const tokenOf = async (request, user) => (await request.post("/api/token", { form: { user, password } })).text();

const nobody = { cookies: [], origins: [] };

/** Whether Loaner undoes the tests' writes in this run. */
const undone = process.env.UNDONE === "1";

module.exports = {
  ...{ addCustomers, addUser, customers, insert, sql },
  ...{ logIn, logInByAPI, nobody, password, tokenOf, undone, who, whoSees },
};

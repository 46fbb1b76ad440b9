// The habits of public Playwright suites. They run twice: plain, and with the import switched and one line of config.
module.exports = {
  timeout: 120_000,
  expect: { timeout: 60_000 },
  workers: 2,
  reporter: [["list"], ["json", { outputFile: "results.json" }]],
  use: {
    baseURL: process.env.APP_URL,
    launchOptions: { executablePath: process.env.CHROMIUM },
    loaner: { writes: ["database"] },
  },
  projects: [
    { name: "setup", testMatch: "*.setup.js" },
    { name: "logged in", testMatch: "*.spec.js", dependencies: ["setup"], use: { storageState: "bob.json" } },
    { name: "no state", testMatch: "logins.spec.mjs", fullyParallel: true },
  ],
};

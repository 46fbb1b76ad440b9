export default {
  testDir: "tests",
  timeout: 120_000,
  expect: { timeout: 30_000 },
  workers: 2,
  reporter: "list",
  use: {
    baseURL: process.env.APP_URL,
    launchOptions: { executablePath: process.env.LOANER_BROWSER },
    loaner: { writes: ["database"] },
  },
};

import test from "./index.js";

export * from "@playwright/test";
export { test, test as default };

import type {
  PlaywrightTestArgs,
  PlaywrightTestOptions,
  PlaywrightWorkerArgs,
  PlaywrightWorkerOptions,
  TestType,
} from "@playwright/test";

export * from "@playwright/test";

/** What a test may do. With no options, it is read-only. */
export interface LoanOptions {
  /**
   * The records of loaner.yaml that the test may change. Each write is undone after the test.
   * Where the policy has a database, the name "database" stands for every write that is not risky.
   */
  writes?: readonly string[];
  /** Keeps every write for `loan.drafts()`, and sends none. */
  draft?: boolean;
  /** The account to run as. The default is the one of `storageState`, or else the first that is free. */
  account?: string;
  /** Runs the test as the first free account that has this role. */
  role?: string;
  /** How many objects the test may change, and with how many writes. */
  budget?: { objects?: number; writes?: number };
  /** How many milliseconds to wait for an account or an object. */
  wait?: number;
  /** Lets pages start downloads at any time. One that the test waits for is allowed anyway. */
  downloads?: boolean;
  /** Permissions that pages may ask for without stopping the test. The answer is still "denied". */
  permissions?: readonly string[];
  /** Asks the person at a paired browser to deal with an expired login or a captcha. */
  handover?: boolean;
  /** Leaves a failed test's data in place, until `loaner recover` undoes it. */
  keepOnFailure?: boolean;
}

/** A write that was kept, and not sent. */
export interface Draft {
  method: string;
  url: string;
  /** The fields of its query and its body. JSON has dotted names. */
  fields: Record<string, string[]>;
  body: string;
}

/** The running test's use of a browser. */
export interface Loan {
  /** Who the browser is logged in as. */
  readonly account: string;
  /** The writes that a test with the option `draft` has made so far, oldest first. */
  drafts(): Promise<Draft[]>;
}

/** The option that `test.use` takes. Give this type to `defineConfig` to set it for a project. */
export interface LoanerOptions {
  loaner: LoanOptions;
}

/** Playwright's `test`, whose `page`, `context`, `request` and `browser` are logged in and guarded. */
export const test: TestType<
  PlaywrightTestArgs & PlaywrightTestOptions & LoanerOptions & { loan: Loan },
  PlaywrightWorkerArgs & PlaywrightWorkerOptions
>;

export default test;

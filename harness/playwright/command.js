const { spawn } = require("node:child_process");
const { createInterface } = require("node:readline");
const { locate, remedy: install } = require("./locate.js");

/** An error in Loaner's words. It has no stack, which would only point into this package. */
class LoanerError extends Error {
  /** @param {string} message */
  constructor(message) {
    super(`loaner: ${message}`);
    this.stack = `Error: ${this.message}`;
  }
}

/** A running `loaner worker`. Each side calls the other with a line of JSON, and gets one with the same id back. */
class Command {
  /** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
  #calls = new Map();
  #lastID = 0;
  #child;
  /** @type {Promise<LoanerError>} Says why the command is gone. */
  #gone;

  /** @type {Record<string, (params: any) => unknown>} They answer the command's calls. */
  handlers = {};

  constructor() {
    const program = locate();
    // In a process group of its own, it outlives a run that is killed, and rolls back when its input closes.
    this.#child = spawn(program, ["worker"], { detached: true, windowsHide: true, stdio: ["pipe", "pipe", "inherit"] });
    this.#child.stdin.on("error", () => {}); // the events below tell the cause
    this.#gone = new Promise((resolve) => {
      this.#child.on("error", (error) => {
        resolve(new LoanerError(`the command ${program} cannot be started (${error.message}).\n${install}`));
      });
      this.#child.on("close", (code, signal) => {
        const remedy =
          code === 2
            ? `It is too old for this package; update it. ${install}`
            : "The next test or `loaner recover` finishes its rollback.";
        resolve(new LoanerError(`the command ${program} has ended (${signal ?? `exit code ${code}`}). ${remedy}`));
      });
    });
    createInterface({ input: this.#child.stdout }).on("line", async (line) => {
      const { id, method, params, result, error } = JSON.parse(line);
      if (method) {
        try {
          return this.#send({ id, result: await this.handlers[method](params) });
        } catch (failure) {
          return this.#send({ id, error: failure instanceof Error ? failure.message : String(failure) });
        }
      }
      if (error) this.#calls.get(id)?.reject(new LoanerError(error));
      else this.#calls.get(id)?.resolve(result);
      this.#calls.delete(id);
    });
  }

  /** @param {object} message */
  #send(message) {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  call(method, params = {}) {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastID;
      this.#calls.set(id, { resolve, reject });
      this.#send({ id, method, params });
      this.#gone.then(reject);
    });
  }

  /** Waits until the command has given everything back. */
  async close() {
    this.#child.stdin.end();
    await this.#gone;
  }
}

module.exports = { Command, LoanerError };

// Tells the gate what the test does in a page.

/** @import { Report } from "./guard.js" */

const FIELDS = "select, textarea, input:not([type=submit], [type=button], [type=reset], [type=image])";

/**
 * @param {any} node
 * @returns {string}
 */
export function labelOf(node) {
  const caption = node.matches(FIELDS) ? node.name : node.innerText || node.value;
  return String(node.ariaLabel || caption || node.id || node.localName)
    .trim()
    .slice(0, 80);
}

/**
 * @param {any} scope
 * @param {Report} report
 */
export function reportInput(scope, report) {
  /** @type {(types: string, listener: (event: any, path: any[]) => void) => void} */
  const on = (types, listener) => {
    const elements = (/** @type {any} */ event) =>
      event.composedPath().filter((/** @type {any} */ node) => node.matches);
    for (const type of types.split(" ")) {
      scope.addEventListener(
        type,
        (/** @type {Event} */ event) => elements(event)[0] && listener(event, elements(event)),
        true,
      );
    }
  };
  on("click", (_event, path) =>
    report("used", labelOf(path.find((node) => node.matches("button, a, input, [role]")) ?? path[0])),
  );
  on("change drop", ({ target }) => report("used", labelOf(target)));
  on("submit", ({ target, submitter }) =>
    report("used", labelOf(submitter ?? target.querySelector("[type=submit], button:not([type])") ?? target)),
  );
  // The server serves no value that script fills in, so only the page knows what the test is about to overwrite.
  const entered = new WeakSet();
  on("focus", (_event, [node]) => {
    const { name, type, value, defaultValue } = node;
    const typed = node.matches(FIELDS) && !/^(password|checkbox|radio|file|range|color)$/.test(type);
    if (typed && name && value && defaultValue === "" && !entered.has(node)) report("filled", "", { name, value });
    entered.add(node);
  });
  // What is typed is no part of the label.
  on("keydown input pointerdown", (_event, [node]) =>
    report("typed", String(node.ariaLabel || node.name || node.id || node.localName)),
  );
}

/**
 * Reports what password inputs hold, before the page can send it. One that shows its text for a moment is still one.
 * @param {any} scope
 * @param {Report} report
 */
export function reportPasswords(scope, report) {
  /** @type {Map<any, {id: string, value: string}>} */
  const inputs = new Map();
  /** @param {Event} event */
  const look = (event) => {
    const [target] = /** @type {any[]} */ (event.composedPath());
    const found = scope.document.querySelectorAll("input[type=password i]");
    for (const input of target.type === "password" ? [target, ...found] : found) {
      if (!inputs.has(input)) inputs.set(input, { id: Math.random().toString(36), value: "" });
    }
    for (const [input, known] of inputs) {
      if (input.value && input.value !== known.value)
        report("password", known.id, { name: input.name, value: input.value });
      known.value = input.value;
    }
  };
  for (const type of ["DOMContentLoaded", "input", "click", "keydown", "formdata"])
    scope.addEventListener(type, look, true);
}

// The guard covers what the debugger cannot hold or see. It runs first in every frame and worker of a test.

/**
 * @typedef {object} GuardConfig
 * @property {string} loan
 * @property {{connect?: string[], pass?: string[], drop?: string[]}} sockets
 * @property {string[] | null} controls
 * @property {boolean} reportClicks
 * @property {string} loginName
 * @property {boolean} fenced whether the extension's rules hold new tabs
 */

/** @typedef {(kind: string, detail: string, more?: object) => void} Report */

/**
 * @param {any} scope a window or a worker's global
 * @param {GuardConfig} config
 */
function guard(scope, config) {
  const mark = Symbol.for("loaner");
  const handedOn = scope.name === config.loan && scope.location.href === "about:blank";
  if (scope[mark] || handedOn) return;
  Object.defineProperty(scope, mark, { value: true });
  const { stringify } = JSON;
  /** @type {Report} */
  const report = (kind, detail, more) => /** @type {any} */ (globalThis).__loaner?.(stringify({ kind, detail, ...more }));

  if (scope.top === scope) leaveNoCachedPage(scope);
  recordChanges(scope, config, report);
  guardSockets(scope, config, report);
  switchOff(scope, config, report);
  if (!scope.document) return;
  guardClosing(scope);
  guardSpeculation(scope, report);
  guardSchemes(scope, report);
  guardControls(scope, config, report);
  if (!config.fenced) guardModifiedClicks(scope);
  denyPermissions(scope, report);
  watchForCaptcha(scope, report);
  // A blank popup is in its opener's hands before the debugger is attached to it.
  wrap(scope, "open", (open, self, args) => {
    const popup = open.apply(self, args);
    try {
      if (!popup || popup[mark]) return popup;
      guard(popup, config);
      // Until then, a dialog of its own would block both pages with nobody to answer it.
      for (const name of ["alert", "confirm", "prompt"]) {
        wrap(popup, name, (own, _self, text) => (popup.__loaner ? own.apply(popup, text) : scope[name](...text)));
      }
    } catch {
      // It has another origin, so it is out of the opener's reach too.
    }
    return popup;
  });
}

/**
 * Replaces a method, if it exists, with one that still looks native.
 * @param {any} owner
 * @param {string} name
 * @param {(native: Function, self: any, args: any[]) => unknown} apply
 */
function wrap(owner, name, apply) {
  if (owner?.[name]) owner[name] = new Proxy(owner[name], { apply });
}

/**
 * Replaces a constructor, if it exists, with one that gets other arguments.
 * @param {any} scope
 * @param {string} name
 * @param {(args: any[]) => any[]} change
 */
function wrapConstructor(scope, name, change) {
  if (!scope[name]) return;
  scope[name] = new Proxy(scope[name], { construct: (native, args, target) => Reflect.construct(native, change(args), target) });
  scope[name].prototype.constructor = scope[name];
}

/**
 * Replaces the getter or setter of a property, if it exists.
 * @param {any} owner
 * @param {string} name
 * @param {"get" | "set"} half
 * @param {(native: Function, self: any, args: any[]) => unknown} apply
 */
function wrapProperty(owner, name, half, apply) {
  const property = owner && Object.getOwnPropertyDescriptor(owner, name);
  if (property?.[half]) Object.defineProperty(owner, name, { ...property, [half]: new Proxy(property[half], { apply }) });
}

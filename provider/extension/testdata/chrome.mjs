// As much of Chrome as the extension's logic needs. Import it before any module of the extension.

/** What the extension has told the browser. */
export const browser = { rules: [], updates: 0, storage: {}, tabs: [], windows: new Set(), badge: "" };

function event() {
  const listeners = [];
  return {
    addListener: (listener) => listeners.push(listener),
    fire(...args) {
      for (const listener of listeners) listener(...args);
    },
  };
}

/** Resolves once all that needs no timer has happened. */
export const settled = () => new Promise(setImmediate);

let lastWindow = 0;

globalThis.navigator ??= { userAgent: "" };
globalThis.fetch = async () => ({ json: () => ({}) });
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};
globalThis.chrome = {
  runtime: { id: "loaner", getURL: (path) => path },
  action: { setBadgeText: ({ text }) => Object.assign(browser, { badge: text }) },
  debugger: {
    onEvent: event(),
    onDetach: event(),
    attach: async () => {},
    sendCommand: async ({ tabId }) => ({ targetInfo: { targetId: `target ${tabId}` } }),
  },
  webNavigation: {
    onCreatedNavigationTarget: event(),
    onBeforeNavigate: event(),
    onCommitted: event(),
    onErrorOccurred: event(),
  },
  tabs: { TAB_ID_NONE: -1, onReplaced: event(), query: async () => browser.tabs, get: async (id) => ({ id }) },
  windows: {
    get: async () => ({ type: "popup" }),
    onRemoved: event(),
    async create() {
      browser.windows.add(++lastWindow);
      return { id: lastWindow };
    },
    remove: async (id) => browser.windows.delete(id),
  },
  storage: {
    session: {
      get: async () => browser.storage,
      set: async (values) => Object.assign(browser.storage, JSON.parse(JSON.stringify(values))),
    },
  },
  declarativeNetRequest: {
    ResourceType: { MAIN_FRAME: "main_frame", SCRIPT: "script", PING: "ping", WEBSOCKET: "websocket" },
    async updateSessionRules({ removeRuleIds, addRules }) {
      const rules = [...browser.rules.filter(({ id }) => !removeRuleIds.includes(id)), ...addRules];
      const ids = new Set(rules.map(({ id }) => id).filter(Number.isInteger));
      if (ids.size < rules.length) throw new Error("a rule has no id of its own");
      Object.assign(browser, { rules, updates: browser.updates + 1 });
    },
  },
};

/** Reports whether the current rules block a request. */
export const blocks = (request) => actionOn(request) === "block";

/** Returns what the current rules do with a request, going by the documented meaning of their conditions. */
export function actionOn({ tab, to, path = "/", from = "", method = "get", type = "main_frame" }) {
  const url = `https://${to}${path}`;
  const under = (host) => (domain) => host === domain || host.endsWith(`.${domain}`);
  const holds = {
    tabIds: (ids) => ids.includes(tab),
    excludedTabIds: (ids) => !ids.includes(tab),
    resourceTypes: (types) => types.includes(type),
    regexFilter: (source) => new RegExp(source, "i").test(url),
    urlFilter: (filter) => `|${url}|`.includes(filter),
    requestMethods: (methods) => methods.includes(method),
    excludedRequestMethods: (methods) => !methods.includes(method),
    initiatorDomains: (domains) => domains.some(under(from)),
    requestDomains: (domains) => domains.some(under(to)),
    excludedRequestDomains: (domains) => !domains.some(under(to)),
  };
  const matches = (condition) => Object.entries(condition).every(([name, value]) => holds[name](value));
  const acting = browser.rules.filter(({ action, condition }) => action.type !== "modifyHeaders" && matches(condition));
  return acting.sort((a, b) => b.priority - a.priority)[0]?.action.type;
}

// Records what a test's pages change in the profile's storage. Old values go to the origin's helper tab, which
// outlives the page, over a channel that can carry whatever IndexedDB can store.
import { wrap, wrapConstructor, wrapProperty } from "./wrap.js";

/** @import { GuardConfig, Report } from "./guard.js" */

/** @typedef {(change: object) => void} Recorder */

/**
 * @param {any} scope
 * @param {GuardConfig} config
 * @param {Report} report
 */
export function recordChanges(scope, config, report) {
  const Channel = scope.BroadcastChannel;
  /** @type {BroadcastChannel | undefined} */
  let channel;
  /** @type {Recorder} */
  const record = (change) => {
    if (!channel) report("storage", scope.origin);
    channel ??= new Channel("loaner ledger");
    channel?.postMessage({ loan: config.loan, ...change });
  };
  recordIndexedDB(scope, record, report);
  if (!scope.document) return;
  recordLocalStorage(scope, new RegExp(config.loginName), record);
  recordCookies(scope, report);
}

/**
 * @param {any} scope
 * @param {RegExp} loginName
 * @param {Recorder} record
 */
function recordLocalStorage(scope, loginName, record) {
  const { getItem, setItem, removeItem } = scope.Storage.prototype;
  /** @type {Storage} */
  let real;
  /** @type {Storage} */
  let proxy;
  /** @type {(key: string, change: () => void) => true} */
  const changing = (key, change) => {
    const old = getItem.call(real, key) ?? undefined;
    change();
    const now = getItem.call(real, key) ?? undefined;
    if (now !== old) record({ key, old, now });
    return true;
  };
  /** @type {(storage: Storage, key: string | symbol, value: unknown) => boolean} */
  const set = (storage, key, value) =>
    typeof key === "symbol" ? Reflect.set(storage, key, value) : changing(key, () => setItem.call(real, key, value));
  /** @param {string} key */
  const remove = (key) => changing(key, () => removeItem.call(real, key));

  // Properties can be assigned as well as set, so the page gets a proxy, and the methods learn to take it.
  wrapProperty(scope, "localStorage", "get", (get) => {
    real ??= get.call(scope);
    proxy ??= new Proxy(real, {
      get: (storage, key) => Reflect.get(storage, key),
      set,
      defineProperty: (storage, key, property) => set(storage, key, property.value),
      deleteProperty: (_storage, key) => remove(String(key)),
    });
    return proxy;
  });
  wrapProperty(scope.StorageEvent.prototype, "storageArea", "get", (get, event) => {
    const area = get.call(event);
    return area && area !== scope.sessionStorage ? scope.localStorage : area;
  });
  wrapConstructor(scope, "StorageEvent", ([type, init]) => [type, proxy && init?.storageArea === proxy ? { ...init, storageArea: real } : init]);
  /** @type {Record<string, (native: Function, args: any[]) => unknown>} */
  const methods = {
    getItem: (native, args) => native.apply(real, args),
    key: (native, args) => native.apply(real, args),
    setItem: (native, args) => void changing(String(args[0]), () => native.apply(real, args)),
    removeItem: (_native, [key]) => void remove(String(key)),
    // The person's other tabs need their login while the test runs.
    clear: () => {
      for (const key of Object.keys(real)) if (!loginName.test(key.toLowerCase())) remove(key);
    },
  };
  for (const [name, method] of Object.entries(methods)) {
    wrap(scope.Storage.prototype, name, (native, self, args) => (proxy && self === proxy ? method(native, args) : native.apply(self, args)));
  }
}

/**
 * @param {any} scope
 * @param {Recorder} record
 * @param {Report} report
 */
function recordIndexedDB(scope, record, report) {
  const created = new Set();
  wrap(scope.IDBFactory.prototype, "open", (open, self, args) => {
    const request = open.apply(self, args);
    request.addEventListener("upgradeneeded", (/** @type {IDBVersionChangeEvent} */ { oldVersion }) => {
      if (oldVersion > 0) return;
      created.add(String(args[0]));
      record({ created: String(args[0]) });
    });
    return request;
  });
  wrap(scope.IDBFactory.prototype, "deleteDatabase", (remove, self, [name]) => {
    if (created.has(String(name))) return remove.call(self, name);
    report("note", `the IndexedDB database "${name}" was not deleted, as it could not be put back`);
    return remove.call(self, "loaner: no such database");
  });

  /**
   * Reads the rows in range, runs the change in the same transaction, and records each row once it has succeeded.
   * @type {(store: IDBObjectStore, range: any, change: () => IDBRequest, writes: boolean) => IDBRequest}
   */
  const changing = (store, range, change, writes) => {
    if (store.transaction.mode !== "readwrite") return change();
    /** @type {IDBRequest[]} */
    let before = [];
    try {
      if (range !== undefined) before = [store.getAllKeys(range), store.getAll(range)];
    } catch {
      // The change itself throws the same error.
    }
    const request = change();
    const place = { db: store.transaction.db.name, store: store.name };
    request.addEventListener("success", () => {
      const [keys = [], values = []] = before.map((read) => read.result);
      if (!writes) for (const [i, key] of keys.entries()) record({ ...place, key, old: values[i] });
      else store.get(request.result).onsuccess = ({ target }) => record({ ...place, key: request.result, old: values[0], now: /** @type {IDBRequest} */ (target).result });
    });
    return request;
  };
  /** @type {(value: any, path: string | string[] | null) => any} */
  const keyIn = (value, path) =>
    Array.isArray(path) ? path.map((part) => keyIn(value, part)) : path?.split(".").reduce((inner, step) => (step ? inner?.[step] : inner), value);

  const stores = scope.IDBObjectStore.prototype;
  for (const name of ["put", "add"]) {
    wrap(stores, name, (native, store, args) => changing(store, args[1] ?? keyIn(args[0], store.keyPath), () => native.apply(store, args), true));
  }
  wrap(stores, "delete", (native, store, args) => changing(store, args[0], () => native.apply(store, args), false));
  wrap(stores, "clear", (native, store) => changing(store, null, () => native.call(store), false));
  for (const name of ["update", "delete"]) {
    wrap(scope.IDBCursor.prototype, name, (native, cursor, args) =>
      changing(cursor.source.objectStore ?? cursor.source, cursor.primaryKey, () => native.apply(cursor, args), name === "update"),
    );
  }
}

/**
 * @param {any} scope
 * @param {Report} report
 */
function recordCookies(scope, report) {
  /** @param {string} name */
  const read = (name) =>
    scope.document.cookie
      .split("; ")
      .find((/** @type {string} */ pair) => pair.startsWith(`${name}=`))
      ?.slice(name.length + 1) ?? null;
  /** @type {(name: string, old: string | null, now: string | null, path?: string) => void} */
  const changed = (name, old, now, path) =>
    report("cookie", name, { url: new URL(path ?? "", scope.document.baseURI).href, old, now });

  wrapProperty(scope.Document.prototype, "cookie", "set", (set, document, [line]) => {
    const [, name = "", value = ""] = /^\s*([^=;]*?)\s*=\s*([^;]*?)\s*(;|$)/.exec(line) ?? [];
    const old = read(name);
    set.call(document, line);
    changed(name, old, old !== null && read(name) === null ? null : value, /;\s*path=(\/[^;]*)/i.exec(line)?.[1]);
  });
  for (const method of ["set", "delete"]) {
    wrap(scope.CookieStore?.prototype, method, (native, store, args) => {
      const name = args[0]?.name ?? args[0];
      changed(name, read(name), method === "set" ? String(args[0]?.value ?? args[1]) : null, args[0]?.path);
      return native.apply(store, args);
    });
  }
}

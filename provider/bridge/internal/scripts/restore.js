// Keeps what tests' pages changed in this origin's storage, and leaves of it only the tokens that were really renewed.
import { noteWritten, Renewals, swapsBetween } from "./renewal.js";
import { keyOf, SHADOW, shadowOf } from "./shadow.js";
import { fingerprint, following, secretsIn } from "./values.js";

/** @import { Exchange, Guesses, Subject } from "./renewal.js" */

/**
 * One stored value; undefined stands for none. Its place is "local" for a shadowed localStorage entry and "frame" for
 * one that was changed itself.
 * @typedef {object} Stored
 * @property {"local" | "frame" | "session" | "cookie" | "db"} place
 * @property {string} [db]
 * @property {string} [store]
 * @property {any} key
 * @property {string} [attributes] of a cookie
 * @property {any} old what it is to be after the loan
 * @property {Set<string>} written the fingerprints of the test's values
 * @property {boolean} [renewed]
 */
/** @typedef {Stored & Subject} Entry */

/**
 * The helper tabs of all processes hear of every loan. Only that of its own bridge has its shadow.
 * @typedef {{entries: Map<string, Entry>, created: Set<string>, renewals: Renewals, shadow?: string}} Loan
 */

/** Shadows that no helper tab could take away, as after a crash of the browser, go when they are this old. */
const STALE_MS = 12 * 3600_000;

export class Restorer {
  /** @type {Map<string, Loan>} */
  #loans = new Map();
  /** @type {string[]} The shadows of the last loans that have ended. */
  #ended = [];
  #channel = new BroadcastChannel("loaner changes");
  #guess;

  /** @param {Guesses} guess */
  constructor(guess) {
    this.#guess = guess;
    this.#channel.onmessage = ({ data }) => (data.ended ? this.#handOver(data) : this.#receive(data));
    addEventListener("storage", ({ key, oldValue, newValue }) => {
      if (key === null) return;
      if (!key.startsWith(SHADOW)) this.#follow(key, oldValue, newValue);
      else if (this.#ended.some((shadow) => key.startsWith(shadow))) localStorage.removeItem(key); // it came late
    });
    sweep((key) => Date.now() - Number(key.split(":")[1]) > STALE_MS);
  }

  /** @param {string} id */
  #loan(id) {
    const loan = this.#loans.get(id) ?? {
      entries: new Map(),
      created: new Set(),
      renewals: new Renewals(this.#guess),
    };
    this.#loans.set(id, loan);
    return /** @type {Loan} */ (loan);
  }

  /** @param {any} change */
  #receive({ loan: id, created, now, ...stored }) {
    const loan = this.#loan(id);
    if (created) {
      loan.created.add(created);
      return;
    }
    const { place, db, store, key } = stored;
    const name = fingerprint([place, db, store, key]);
    const entry = loan.entries.get(name) ?? {
      ...stored,
      names: [db, store, key],
      history: [],
      held: new Set(),
      written: new Set(),
    };
    loan.entries.set(name, entry);
    if (place === "db" || place === "frame") entry.written.add(fingerprint(now));
    noteWritten(entry, now);
    this.#keepRenewals(loan, [entry]);
  }

  /**
   * A test that overwrote an ended test's value takes over the duty to put back the one before.
   * @param {{loan: string, ended: Map<string, Entry>}} message
   */
  #handOver({ loan, ended }) {
    this.#loans.delete(loan);
    for (const { entries } of this.#loans.values()) {
      for (const [name, theirs] of ended) {
        const entry = entries.get(name);
        if (entry && theirs.written.has(fingerprint(entry.old))) entry.old = theirs.old;
      }
    }
  }

  /**
   * Takes a change of a real entry into its shadows, or a test's page would go on to use a token that is spent.
   * @param {string} key
   * @param {string | null} before
   * @param {string | null} after
   * @param {Loan} [cause]
   */
  #follow(key, before, after, cause) {
    for (const loan of this.#loans.values()) {
      if (!loan.shadow || loan === cause) continue;
      const ours = JSON.parse(localStorage.getItem(shadowOf(loan.shadow, key)) ?? "null");
      if (ours !== null)
        localStorage.setItem(shadowOf(loan.shadow, key), JSON.stringify(following(ours, before, after)));
      const entry = loan.entries.get(fingerprint(["local", undefined, undefined, key]));
      if (entry) for (const secret of secretsIn([before, after])) entry.held.add(secret);
    }
  }

  /**
   * A renewed token goes into the real localStorage at once, where the person's tabs need it.
   * @param {Loan} loan
   * @param {Entry[]} entries
   * @param {"apply" | "applyOpaque"} how
   */
  #keepRenewals(loan, entries, how = "apply") {
    if (!loan.shadow) return;
    for (const entry of entries) {
      const before = entry.place === "local" ? (localStorage.getItem(entry.key) ?? undefined) : entry.old;
      entry.old = loan.renewals[how](entry, before);
      if (entry.old === before) continue;
      entry.renewed = true;
      if (entry.place !== "local") continue;
      localStorage.setItem(entry.key, entry.old);
      this.#follow(entry.key, before ?? null, entry.old, loan);
    }
  }

  /**
   * Takes in what the server has answered, and what the loan's tabs have written to the lent sessionStorage.
   * Returns that storage's entries which now have a renewed token.
   * @param {object} news
   * @param {string} news.loan
   * @param {string} news.shadow
   * @param {Exchange[]} news.exchanges
   * @param {string[]} news.credentials
   * @param {Record<string, string>} news.lent
   * @param {{key: string, now: string}[]} news.written
   */
  learn({ loan: id, shadow, exchanges, credentials, lent, written }) {
    const loan = Object.assign(this.#loan(id), { shadow });
    for (const entry of loan.entries.values()) if (entry.place === "session") entry.old = lent[entry.key];
    for (const { key, now } of written) this.#receive({ loan: id, place: "session", key, old: lent[key], now });
    loan.renewals.learn(exchanges, credentials);
    const entries = [...loan.entries.values()];
    if (exchanges.length > 0) {
      this.#keepRenewals(loan, entries);
      this.#keepRenewals(loan, entries); // one entry may show that another's token was renewed with it
    }
    this.#keepRenewals(loan, entries, "applyOpaque");
    return entries
      .filter(({ place, key, old }) => place === "session" && old !== lent[key])
      .map(({ key, old }) => ({ key, value: old, swaps: swapsBetween(lent[key], old) }));
  }

  /**
   * Ends a loan. Returns a note for each value that is not as it was, and the script-set cookies by name: each with
   * its renewed value, or null.
   * @param {{loan: string, shadow: string, alone: boolean}} request
   */
  async restore({ loan: id, shadow, alone }) {
    const loan = this.#loan(id);
    const { entries, created } = loan;
    // A change reaches the storage by another way than its report, which may be the later.
    for (const key of Object.keys(localStorage).filter((key) => key.startsWith(shadow))) {
      const now = JSON.parse(localStorage.getItem(key) ?? "null") ?? undefined;
      this.#receive({ loan: id, place: "local", key: keyOf(shadow, key), now });
    }
    this.#keepRenewals(loan, [...entries.values()], "applyOpaque");
    this.#ended = [...this.#ended.slice(-31), shadow];
    sweep((key) => key.startsWith(shadow));

    const notes = [];
    /** @type {Record<string, string | null>} */
    const cookies = {};
    for (const entry of entries.values()) {
      if (entry.place === "cookie") cookies[entry.key] = entry.renewed ? entry.old : null;
      if (entry.renewed) created.delete(entry.db ?? "");
      if (!(await putBack(entry))) notes.push(`${describe(entry)} was left as it is: another tab changed it too`);
      else if (entry.renewed) notes.push(`${describe(entry)} keeps a token that the server renewed`);
    }
    if (alone) for (const name of created) indexedDB.deleteDatabase(name);
    const message = { loan: id, ended: entries };
    this.#handOver(message);
    this.#channel.postMessage(message);
    return { notes, cookies };
  }

  /** Ends the loans of a bridge that has gone. Without it, a cookie can only come back until the browser closes. */
  async abandon() {
    for (const [loan, { shadow, entries }] of [...this.#loans]) {
      if (!shadow) continue;
      for (const { place, key, old, attributes } of entries.values()) {
        // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs a secure origin
        if (place === "cookie") document.cookie = `${key}=${old ?? "; max-age=0"}${attributes}`;
      }
      await this.restore({ loan, shadow, alone: this.#loans.size === 1 });
    }
  }
}

/** @param {(shadow: string) => boolean} unwanted */
function sweep(unwanted) {
  for (const key of Object.keys(localStorage))
    if (key.startsWith(SHADOW) && unwanted(key)) localStorage.removeItem(key);
}

/** @param {Entry} entry */
function describe({ place, db, store, key }) {
  if (place === "db") return `IndexedDB ${db}/${store}`;
  const names = { local: "localStorage", frame: "localStorage", session: "sessionStorage", cookie: "the cookie" };
  return `${names[place]} "${key}"`;
}

/**
 * Puts back a value that the test really changed. Returns false if it is no longer the test's.
 * @param {Entry} entry
 */
async function putBack(entry) {
  const place = entry.place === "db" ? await openRow(entry) : entry.place === "frame" && openItem(entry);
  if (!place) return true;
  try {
    const current = fingerprint(await place.read());
    if (current === fingerprint(entry.old)) return true;
    if (!entry.written.has(current)) return false;
    await place.write(entry.old);
    if (fingerprint(await place.read()) !== fingerprint(entry.old))
      throw new Error(`${describe(entry)} did not take its old value`);
    return true;
  } finally {
    place.close?.();
  }
}

/** @typedef {{read: () => unknown, write: (value: any) => unknown, close?: () => void}} Place */

/**
 * @param {Entry} entry
 * @returns {Place}
 */
function openItem({ key }) {
  return {
    read: () => localStorage.getItem(key) ?? undefined,
    write: (value) => (value === undefined ? localStorage.removeItem(key) : localStorage.setItem(key, value)),
  };
}

/**
 * @param {Entry} entry
 * @returns {Promise<Place | undefined>} nothing if the database or the store is gone
 */
async function openRow({ db = "", store = "", key }) {
  /** @param {IDBRequest} request */
  const result = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  if (!(await indexedDB.databases()).some(({ name }) => name === db)) return undefined;
  /** @type {IDBDatabase} */
  const database = await result(indexedDB.open(db));
  database.onversionchange = () => database.close();
  if (!database.objectStoreNames.contains(store)) return void database.close();
  const rows = () => database.transaction(store, "readwrite").objectStore(store);
  return {
    read: () => result(rows().get(key)),
    write: (value) => {
      const target = rows();
      return result(
        value === undefined ? target.delete(key) : target.put(value, target.keyPath === null ? key : undefined),
      );
    },
    close: () => database.close(),
  };
}

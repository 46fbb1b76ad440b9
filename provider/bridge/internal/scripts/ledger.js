// Keeps what tests' pages changed in this origin's localStorage and IndexedDB, and puts it back.

/**
 * One stored value. Without a db it is in localStorage; undefined stands for no value.
 * @typedef {{db?: string, store?: string, key: any, old: unknown, written: Set<string>}} Entry
 */

/** @param {RegExp} loginName */
export function keepLedger(loginName) {
  /** @type {Map<string, {entries: Map<string, Entry>, created: Set<string>}>} By loan. */
  const loans = new Map();
  const channel = new BroadcastChannel("loaner ledger");

  /** @param {any} message */
  const receive = ({ loan, created, ended, db, store, key, old, now }) => {
    if (ended) {
      // A test that overwrote an ended test's value takes over the duty to put back the one before.
      loans.delete(loan);
      for (const { entries } of loans.values()) {
        for (const [id, theirs] of ended) {
          const entry = entries.get(id);
          if (entry && theirs.written.has(fingerprint(entry.old))) entry.old = theirs.old;
        }
      }
      return;
    }
    const changes = loans.get(loan) ?? { entries: new Map(), created: new Set() };
    loans.set(loan, changes);
    if (created) {
      changes.created.add(created);
      return;
    }
    const id = fingerprint([db, store, key]);
    if (!changes.entries.has(id)) changes.entries.set(id, { db, store, key, old, written: new Set() });
    changes.entries.get(id).written.add(fingerprint(now));
  };
  channel.onmessage = ({ data }) => receive(data);

  /**
   * Returns a note for each value that it leaves as it is.
   * @param {{loan: string, sent: string[], alone: boolean}} request sent holds the credentials that the test's tabs used
   */
  return async ({ loan, sent, alone }) => {
    const { entries = new Map(), created = new Set() } = loans.get(loan) ?? {};
    const notes = [];
    for (const entry of entries.values()) {
      const name = entry.db ? `IndexedDB ${entry.db}/${entry.store}` : `localStorage "${entry.key}"`;
      const place = await (entry.db ? openRow(entry) : openItem(entry));
      if (!place) continue;
      const current = await place.read();
      if (fingerprint(current) === fingerprint(entry.old)) {
        // Nothing to do.
      } else if (!entry.written.has(fingerprint(current))) {
        notes.push(`${name} was left as it is: another tab changed it too`);
      } else if (current !== undefined && holdsLogin(entry, current, loginName, sent)) {
        notes.push(`${name} was left as it is: it holds a login`);
        created.delete(entry.db);
      } else {
        await place.write(entry.old);
        if (fingerprint(await place.read()) !== fingerprint(entry.old)) throw new Error(`${name} did not take its old value`);
      }
      place.close?.();
    }
    if (alone) for (const name of created) indexedDB.deleteDatabase(name);
    const message = { loan, ended: entries };
    receive(message);
    channel.postMessage(message);
    return notes;
  };
}

/** @param {unknown} value */
function fingerprint(value) {
  /** @type {(key: string, inner: any) => unknown} */
  const plain = (_key, inner) => {
    if (inner instanceof Map || inner instanceof Set) return [...inner];
    if (inner instanceof ArrayBuffer) return [...new Uint8Array(inner)];
    if (inner instanceof Blob) return [inner.type, inner.size];
    return typeof inner === "bigint" ? String(inner) : inner;
  };
  try {
    return JSON.stringify(value, plain) ?? "absent";
  } catch {
    return "circular";
  }
}

/**
 * An old refresh token may be spent, and putting it back would log the person out. A login is known by its name, by
 * the names or the JWT inside it, or by a value that the test's tabs sent as a credential.
 * @param {Entry} entry
 * @param {unknown} current
 * @param {RegExp} loginName
 * @param {string[]} sent
 */
function holdsLogin(entry, current, loginName, sent) {
  const text = fingerprint([entry.old, current]);
  const fields = [...text.matchAll(/([\w.-]+)\\*":/g)].map((match) => match[1]);
  return (
    [entry.db, entry.store, entry.key, ...fields].some((name) => loginName.test(String(name).toLowerCase())) ||
    /eyJ[\w-]+\.[\w-]+\./.test(text) ||
    (text.match(/[\w.~+/=-]{8,}/g) ?? []).some((word) => /\d|\w{16}/.test(word) && sent.some((value) => value.includes(word)))
  );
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
      return result(value === undefined ? target.delete(key) : target.put(value, target.keyPath === null ? key : undefined));
    },
    close: () => database.close(),
  };
}

// A test's changes to localStorage are kept in shadow entries beside the real ones, which only its own tabs read.
// To the app's other tabs, such a key means nothing, not even in part. Its value is JSON: a string, or null for none.

export const SHADOW = "loaner:";

/**
 * @param {string} prefix the loan's, which is SHADOW, when it began, and its id
 * @param {string} key
 */
export function shadowOf(prefix, key) {
  return prefix + key.replace(/./gs, (unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
}

/**
 * @param {string} prefix
 * @param {string} shadow
 */
export function keyOf(prefix, shadow) {
  return shadow.slice(prefix.length).replace(/..../g, (code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/**
 * Returns the name of a loan's storage bucket, which can have no colon.
 * @param {string} prefix
 */
export function bucketOf(prefix) {
  return prefix.replaceAll(":", "-");
}

/** What no helper tab could take away, as after a crash of the browser, goes when it is this old. */
const STALE_MS = 12 * 3600_000;

/** @param {string} name of a shadow entry, or of a loan's database or bucket */
export function isStale(name) {
  return Date.now() - Number(/^loaner[:-](\d{13})[:-]/.exec(name)?.[1]) > STALE_MS;
}

/**
 * Deletes databases and buckets of loans. Chrome finishes that once the last page has let go of them.
 * @param {Pick<IDBFactory, "databases" | "deleteDatabase">} factory
 * @param {{keys: () => Promise<string[]>, delete: (name: string) => Promise<void>} | undefined} buckets
 * @param {(name: string) => boolean} unwanted
 */
export async function dropStores(factory, buckets, unwanted) {
  const [databases, names = []] = await Promise.all([factory.databases(), buckets?.keys()]);
  /** @param {string} name */
  const drop = (name) =>
    new Promise((done) =>
      Object.assign(factory.deleteDatabase(name), { onsuccess: done, onerror: done, onblocked: done }),
    );
  await Promise.all([
    ...databases.map(({ name = "" }) => unwanted(name) && drop(name)),
    ...names.map((name) => unwanted(name) && buckets?.delete(name)),
  ]);
}

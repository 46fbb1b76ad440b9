// Keeps a test out of the person's IndexedDB, caches and files. Its databases have names of its own, and the rest lies
// in a storage bucket of its own.
import { bucketOf, dropStores, isStale } from "./shadow.js";
import { isFramed } from "./webstorage.js";
import { wrap, wrapProperty } from "./wrap.js";

/**
 * @param {any} scope
 * @param {string} prefix the loan's
 * @param {() => void} used
 */
export function separateStores(scope, prefix, used) {
  const { IDBFactory, StorageBucketManager } = scope;
  const { databases } = IDBFactory.prototype;
  const { open, keys, delete: remove } = StorageBucketManager?.prototype ?? {};
  let first = true;
  const use = () => {
    if (!first) return;
    first = false;
    used();
    // No helper tab shares the storage of a frame in another site's page, so a later test's frame clears it.
    if (!isFramed(scope)) return;
    const { indexedDB, navigator } = scope;
    const { storageBuckets: all } = navigator;
    const buckets = all && { keys: keys.bind(all), delete: remove.bind(all) };
    dropStores({ databases: databases.bind(indexedDB), deleteDatabase: drop.bind(indexedDB) }, buckets, isStale).catch(
      () => {}, // a sandboxed frame has no storage
    );
  };
  /** @type {(owner: any, methods: string[], start: string) => void} */
  const prefixNames = (owner, methods, start) => {
    for (const method of methods) {
      wrap(owner, method, (native, self, [name, ...rest]) => {
        use();
        return native.call(self, start + name, ...rest);
      });
    }
  };
  /** @type {(names: string[], start: string) => string[]} */
  const own = (names, start) => names.filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));

  const drop = IDBFactory.prototype.deleteDatabase;
  prefixNames(IDBFactory.prototype, ["open", "deleteDatabase"], prefix);
  wrapProperty(scope.IDBDatabase.prototype, "name", "get", (get, database) => get.call(database).replace(prefix, ""));
  wrap(IDBFactory.prototype, "databases", async (list, self) =>
    /** @type {{name: string}[]} */ (await list.call(self)).flatMap((database) =>
      own([database.name], prefix).map((name) => ({ ...database, name })),
    ),
  );

  delete scope.webkitRequestFileSystem; // an older way to the same files
  delete scope.webkitRequestFileSystemSync;
  if (!open) return; // an insecure origin has no caches and no files either
  const start = `${bucketOf(prefix)}_`;
  /** @type {Promise<any> | undefined} */
  let opened;
  const bucket = () => {
    use();
    opened ??= open.call(scope.navigator.storageBuckets, bucketOf(prefix));
    return /** @type {Promise<any>} */ (opened);
  };
  wrap(scope.StorageManager.prototype, "getDirectory", async () => (await bucket()).getDirectory());
  for (const method of ["open", "has", "delete", "keys", "match"]) {
    wrap(scope.CacheStorage?.prototype, method, async (native, self, args) =>
      native.apply(self === scope.caches ? (await bucket()).caches : self, args),
    );
  }
  prefixNames(StorageBucketManager.prototype, ["open", "delete"], start);
  wrap(StorageBucketManager.prototype, "keys", async (list, self) => own(await list.call(self), start));
  wrapProperty(scope.StorageBucket.prototype, "name", "get", (get, self) => get.call(self).replace(start, ""));
}

// Downloads of test tabs. The debugger may not redirect them, so each is found in Chrome's list and removed after use.

/** @typedef {import("./link.js").Link} Link */

const FIND_MS = 10_000;
/** Chrome shortens long data: URLs in its list. */
const URL_PREFIX = 512;

/** @type {Map<string, {link?: Link, id: Promise<number>}>} By the debugger's guid. */
const downloads = new Map();
/** @type {Set<number>} */
const matched = new Set();

/**
 * @param {Link | undefined} link absent when no test is left to take the file
 * @param {{guid: string, url: string}} download
 */
export function expectDownload(link, { guid, url }) {
  const startedAfter = new Date(Date.now() - FIND_MS).toISOString();
  const start = url.slice(0, URL_PREFIX);
  const id = until(FIND_MS, async () => {
    const items = await chrome.downloads.search({ startedAfter, orderBy: ["-startTime"] });
    const item = items
      .filter(({ id }) => !matched.has(id))
      .find(({ url, finalUrl }) => url.startsWith(start) || finalUrl.startsWith(start));
    if (item) matched.add(item.id);
    return item?.id;
  });
  id.catch(() => {}); // reported by takeDownload
  downloads.set(guid, { link, id });
  if (!link) dropDownload(undefined, { guid });
}

/**
 * Waits for a download to end, and returns its file unless it failed.
 * @param {Link} link
 * @param {{guid: string}} params
 */
export async function takeDownload(link, { guid }) {
  const download = downloads.get(guid);
  if (download?.link !== link) throw new Error("no such download");
  const id = await download.id;
  return until(undefined, async () => {
    const [item] = await chrome.downloads.search({ id });
    if (item?.state === "in_progress") return undefined;
    return { path: item?.state === "complete" ? item.filename : "" };
  });
}

/**
 * Cancels a download, and removes its file and its entry in the list.
 * @param {Link | undefined} link
 * @param {{guid: string}} params
 */
export async function dropDownload(link, { guid }) {
  const download = downloads.get(guid);
  if (!download || download.link !== link) return;
  const id = await download.id.catch(() => undefined);
  downloads.delete(guid);
  if (id === undefined) return;
  await chrome.downloads.cancel(id).catch(() => {});
  await chrome.downloads.removeFile(id).catch(() => {}); // an unfinished one has none
  await chrome.downloads.erase({ id });
  matched.delete(id);
}

/** @param {Link} link */
export function dropDownloadsOf(link) {
  return Promise.all([...downloads.keys()].map((guid) => dropDownload(link, { guid })));
}

/**
 * Runs check now and after every change to the list, until it gives a value.
 * @template T
 * @param {number | undefined} limit in milliseconds
 * @param {() => Promise<T | undefined>} check
 * @returns {Promise<T>}
 */
async function until(limit, check) {
  const { onCreated, onChanged, onErased } = chrome.downloads;
  const deadline = limit ? Date.now() + limit : Infinity;
  let wake = () => {};
  const listener = () => wake();
  const timer = limit && setTimeout(listener, limit + 1);
  for (const event of [onCreated, onChanged, onErased]) event.addListener(listener);
  try {
    while (Date.now() < deadline) {
      const changed = new Promise((resolve) => {
        wake = () => resolve(undefined);
      });
      const value = await check();
      if (value !== undefined) return value;
      await changed;
    }
    throw new Error("the download did not appear in Chrome's list");
  } finally {
    clearTimeout(timer);
    for (const event of [onCreated, onChanged, onErased]) event.removeListener(listener);
  }
}

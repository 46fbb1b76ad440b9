// Questions to the person, in a window of the extension. No test can attach to it or navigate to it.

/** @typedef {import("./link.js").Link} Link */
/**
 * @typedef {object} Question
 * @property {string} id
 * @property {string} title
 * @property {string} yes the label of the button that agrees
 * @property {number} deadline in milliseconds since the epoch
 * @property {{label: string, text: string}[]} [facts]
 * @property {{field: string, old: string, new: string}[]} [changes]
 * @property {string} [visit] a page for the person to open
 */

/** @type {Map<string, {link: Link, question: Question, windowId?: number, settle: (yes: boolean) => void}>} */
const open = new Map();

/**
 * @param {Link} link
 * @param {Question} question
 * @returns {Promise<{yes: boolean}>} no, unless the person agrees in time
 */
export async function ask(link, question) {
  /** @type {PromiseWithResolvers<boolean>} */
  const { promise, resolve } = Promise.withResolvers();
  const entry = { link, question, settle: resolve, windowId: /** @type {number | undefined} */ (undefined) };
  open.set(question.id, entry);
  const timer = setTimeout(resolve, question.deadline - Date.now(), false);
  try {
    const url = `ask.html#${encodeURIComponent(question.id)}`;
    entry.windowId = (await chrome.windows.create({ url, type: "popup", width: 640, height: 720 }))?.id;
    return { yes: await promise };
  } finally {
    clearTimeout(timer);
    open.delete(question.id);
    if (entry.windowId) chrome.windows.remove(entry.windowId).catch(() => {}); // the person may have closed it
  }
}

chrome.windows.onRemoved.addListener((windowId) => {
  for (const entry of open.values()) if (entry.windowId === windowId) entry.settle(false);
});

/** @param {{id: string}} message */
export function question({ id }) {
  return open.get(id)?.question;
}

/** @param {{id: string, yes: boolean}} message */
export function answer({ id, yes }) {
  open.get(id)?.settle(yes === true);
}

/**
 * @param {Link} link
 * @param {{id: string}} params
 */
export function withdraw(link, { id }) {
  if (open.get(id)?.link === link) answer({ id, yes: false });
}

/** @param {Link} link */
export function withdrawAllOf(link) {
  for (const id of open.keys()) withdraw(link, { id });
}

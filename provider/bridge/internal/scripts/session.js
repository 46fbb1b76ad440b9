// What the bridge does to the sessionStorage of its own tabs. The extension does the same to the person's.

/**
 * @param {string} wanted an origin
 */
export function readSession(wanted) {
  return origin === wanted ? { ...sessionStorage } : {};
}

/**
 * @param {string} wanted an origin
 * @param {Record<string, string>} entries
 */
export function fillSession(wanted, entries) {
  if (origin === wanted) for (const [key, value] of Object.entries(entries)) sessionStorage.setItem(key, value);
}

/**
 * @param {string} wanted an origin
 * @param {{key: string, swaps: [string, string][]}[]} renewed
 */
export function renewSession(wanted, renewed) {
  for (const { key, swaps } of origin === wanted ? renewed : []) {
    const old = sessionStorage.getItem(key) ?? "";
    const now = swaps.reduce(
      (text, [spent, fresh]) => (text.includes(fresh) ? text : text.replaceAll(spent, () => fresh)),
      old,
    );
    if (now !== old) sessionStorage.setItem(key, now);
  }
}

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

// Stored values as trees. Text that is JSON counts as what it spells, at any depth.

/** JSON as a cookie holds it. */
const URL_ENCODED = /^(%7B|%5B|[[{]+%22)/i;

/** @param {any} value */
export function opened(value) {
  try {
    if (typeof value !== "string") return value;
    if (URL_ENCODED.test(value)) return JSON.parse(decodeURIComponent(value));
    return /^["[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** @param {unknown} value */
export function isBranch(value) {
  return Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";
}

/**
 * Returns value with the parts that replace gives in place of its own, and value itself if they are the same.
 * @param {any} value a branch, or its text
 * @param {string[]} keys
 * @param {(part: any, key: string) => unknown} replace
 */
export function withParts(value, keys, replace) {
  const branch = opened(value);
  const copy = Array.isArray(branch) ? [...branch] : { ...branch };
  for (const key of keys) copy[key] = replace(branch[key], key);
  if (keys.every((key) => Object.is(copy[key], branch[key]))) return value;
  if (typeof value !== "string") return copy;
  return URL_ENCODED.test(value) ? encodeURIComponent(JSON.stringify(copy)) : JSON.stringify(copy);
}

/**
 * Returns ours, after the changes that led from before to after.
 * @param {any} ours
 * @param {any} before
 * @param {any} after
 * @returns {any}
 */
export function following(ours, before, after) {
  if (fingerprint(before) === fingerprint(after)) return ours;
  const [mine, from, to] = [ours, before, after].map(opened);
  if (![mine, from, to].every(isBranch)) return after;
  return withParts(ours, Object.keys({ ...from, ...to }), (part, key) => following(part, from[key], to[key]));
}

/**
 * Is following for those parts alone that are still as they were before.
 * @param {any} ours
 * @param {any} before
 * @param {any} after
 * @returns {any}
 */
export function catchingUp(ours, before, after) {
  if (fingerprint(before) === fingerprint(after)) return ours;
  if (fingerprint(ours) === fingerprint(before)) return after;
  const [mine, from, to] = [ours, before, after].map(opened);
  if (![mine, from, to].every(isBranch)) return ours;
  return withParts(ours, Object.keys(to), (part, key) => catchingUp(part, from[key], to[key]));
}

/** @param {unknown} value */
export function fingerprint(value) {
  /** @type {(key: string, inner: any) => unknown} */
  const plain = (_key, inner) => {
    if (inner instanceof Map || inner instanceof Set) return [...inner];
    if (inner instanceof ArrayBuffer) return [...new Uint8Array(inner)];
    if (Object.prototype.toString.call(inner) === "[object CryptoKey]") return { credential: inner.type };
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
 * Returns the words of a value that could be tokens, longest first. It reads past JSON's and URLs' escapes.
 * @param {unknown} value
 */
export function secretsIn(value) {
  const text = (typeof value === "string" ? value : fingerprint(value))
    .replace(/\\+u([\da-f]{4})|%([\da-f]{2})/gi, (_all, unit, byte) =>
      String.fromCharCode(Number.parseInt(unit ?? byte, 16)),
    )
    .replace(/\\+\//g, "/");
  const words = text.match(/[\w.~+/-]+/g) ?? [];
  return words
    .filter((word) => word.length >= 16 || (/\d/.test(word) && /[a-z]/i.test(word)))
    .sort((a, b) => b.length - a.length);
}

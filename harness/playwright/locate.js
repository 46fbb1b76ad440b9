const { existsSync, realpathSync } = require("node:fs");
const { basename, delimiter, join } = require("node:path");
const { name } = require("./package.json");

/** Says how to get the command. */
const remedy =
  `Install ${name} with its optional dependencies, which hold the command. Or run ` +
  "`go install github.com/loaner/loaner/harness/cmd/loaner@latest`, " +
  "and put it on PATH or name it in LOANER_BIN.";

/**
 * Returns the path of the command: that in LOANER_BIN, this platform's package, or the one on PATH.
 * @returns {string} If there is none, a path that cannot be started.
 */
function locate() {
  const suffix = process.platform === "win32" ? ".exe" : "";
  const named = process.env.LOANER_BIN;
  if (named && named !== basename(named)) return named;
  try {
    if (!named) return require.resolve(`${name}-${process.platform}-${process.arch}/loaner${suffix}`);
  } catch {
    // A package that was packed from a checkout alone has none.
  }
  const file = (named || "loaner").replace(/\.exe$/, "") + suffix;
  const paths = (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, file));
  // Package managers put this package's own script on PATH, as a link or behind a script of theirs.
  const isOwn = (/** @type {string} */ path) =>
    path.endsWith(join("node_modules", ".bin", file)) || realpathSync(path) === join(__dirname, "bin.js");
  return paths.find((path) => existsSync(path) && !isOwn(path)) ?? join(__dirname, file);
}

module.exports = { locate, remedy };

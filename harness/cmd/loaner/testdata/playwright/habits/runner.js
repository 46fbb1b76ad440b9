// The Go test rewrites this import, and that of logins.spec.mjs, for the plain run.
module.exports = require("loaner-playwright");

// Package promises checks that what the release 496887a offered still works, and that what it stored still opens.
//
// The files in testdata/496887a were made by that commit, so the checks need no history. Only the names of the machine
// and its user, their paths and the pairing's secret were replaced. Never edit them: add a folder for each release.
//
//   - api compiles against everything that it exported. testdata/listapi wrote it.
//   - flags.txt has its commands with all of their flags. The command's own tests run them.
//   - loaner.yaml has all of its policy keys, and policy.json is the value that it read from that.
//   - home has a pairing, and evidence of each kind.
//   - store.sql is pg_dump's copy of a shared store, after a runner was killed in the middle of a test.
package promises

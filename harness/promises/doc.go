// Package promises checks that what each release's user docs showed still works, and that what it stored still opens.
//
// The files in testdata were made by those commits, so the checks need no history. Only the names of the machine and its
// user, their paths and the pairing's secret were replaced. Never edit them: add a folder for each release.
//
//   - api.txt has the Go names that its docs showed, the types that those lead to, and its variables.
//     `go test -run Docs -record CHECKOUT` writes it.
//   - flags.txt has its commands with their flags. The command's own tests run them.
//   - loaner.yaml has all of its policy keys, and policy.json is the value that it read from that; or
//     loaner.schema.json lists the keys.
//   - home has a pairing, and evidence of each kind.
//   - store.sql is pg_dump's copy of a shared store, after a runner was killed in the middle of a test.
//
// Journals of each version are recovered in sandbox/guard, and captures in sandbox/database.
package promises

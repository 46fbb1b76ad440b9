// Package sandbox decides what a test may send to an application, and puts back what it changed.
// Tests use it through the harness package, and need it directly for three things:
//
//   - A [Policy] says where the application is, who may run tests, and which data they may change.
//     It is usually read from loaner.yaml, as [LoadPolicy] does.
//   - A [CustomRecord] is data that Go code reads and restores. [SQLRecord] makes one for database/sql.
//   - [ReadEvidence] returns the [Evidence] of a run: what each test sent, and what became of it.
package sandbox

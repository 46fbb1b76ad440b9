// Command loaner pairs browsers, writes policies, lends a guarded browser to other programs, and finishes rollbacks.
// See docs/cli.md.
package main

import (
	"os"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/cli"
	_ "github.com/loaner/loaner/sandbox/database"
	_ "github.com/loaner/loaner/sandbox/postgres"
)

func main() { os.Exit(cli.Run(os.Args[1:])) }

//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

// The README's commands run as they stand, but that Loaner comes from this checkout and not from a registry.
const fromThisCheckout = `set -e
go() {
	case "$1 $2" in
	"install github.com/loaner/loaner/harness/cmd/loaner@latest") command -v loaner ;;
	"mod init")
		command go "$@"
		command go mod edit -replace "github.com/loaner/loaner=$CHECKOUT"
		cp "$CHECKOUT/go.sum" . ;;
	*) command go "$@" ;;
	esac
}
git() { [ "$1 $2" = "clone https://github.com/loaner/loaner.git" ] && ln -s "$CHECKOUT" "$3"; }
# What npm has installed must do without Go, and without a command from elsewhere.
npm() {
	command npm "$@" --no-audit --no-fund --prefer-offline
	PATH=$WITHOUT_GO
	[ ! -e "$PATH/go" ] && [ ! -e "$PATH/loaner" ]
}
`

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// script returns the commands of the README's sections, with one that saves each file that they show.
func script(t *testing.T, headings ...string) string {
	readme, commands := readInCheckout(t, "README.md"), fromThisCheckout
	for _, heading := range headings {
		_, section, found := strings.Cut(readme, "# "+heading+"\n")
		require.True(t, found, heading)
		section, _, _ = strings.Cut(section, "\n#")
		for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
			if name, _, _ := strings.Cut(strings.TrimPrefix(block[2], "// "), "\n"); block[1] != "sh" {
				block[2] = fmt.Sprintf("cat >%s <<'END'\n%sEND\n", name, block[2])
			}
			commands += block[2]
		}
	}
	return commands
}

// withoutGo returns a folder with all programs on PATH but Go and Loaner.
func withoutGo(t *testing.T) string {
	dir := t.TempDir()
	for _, from := range filepath.SplitList(os.Getenv("PATH")) {
		programs, _ := os.ReadDir(from) // PATH may name folders that are not there
		for _, program := range programs {
			if name := program.Name(); name != "go" && name != "loaner" {
				_ = os.Symlink(filepath.Join(from, name), filepath.Join(dir, name)) // the first of a name stays
			}
		}
	}
	return dir
}

func TestTheREADMEsWaysReachAVerifiedRollback(t *testing.T) {
	const inGo = "A first test in Go"
	for way, commands := range map[string]string{
		"database": script(t, "Install", inGo, "With a database"),
		"staging":  strings.Replace(script(t, "Install", inGo, "With only a staging site"), `Writes("database")`, `Writes("profile")`, 1),
		"npm":      script(t, "Install", "With Playwright Test"),
	} {
		t.Run(way, func(t *testing.T) {
			p, _ := databaseProject(t)
			person := harnesstest.NewPerson(t) // the site asks for a second factor
			person.LogIn(p.site.URL, "qa-alice")
			person.Pair(p.home, "default", p.site.URL)
			if way == "npm" {
				suite := filepath.Join(p.dir, "suite")
				require.NoError(t, os.Mkdir(suite, 0o700))
				harnesstest.InstallPlaywright(t, suite)
				p.write(t, "suite/playwright.config.js", "module.exports = { timeout: 120_000 }")
				p, commands = p.with("WITHOUT_GO="+withoutGo(t)), "cd suite\n"+commands
			}
			p = p.with("CHECKOUT="+absolute(t, "../../.."), "DATABASE_URL=file:"+filepath.Join(p.dir, "site.db"), "GOWORK=off")
			commands = strings.NewReplacer("https://staging.example.com", p.site.URL, "…", "").Replace(commands)
			p.startProgram(t, "sh", "-c", commands).finish(0)

			p.requireRestored(t)
			run, err := sandbox.ReadEvidence(p.home, "")
			require.NoError(t, err)
			var changes []sandbox.Change
			for _, e := range run {
				if e.Recovery.State == sandbox.RecoveryRestored && len(e.Recovery.ReadBack) > 0 {
					changes = append(changes, e.Writes[0].Changes...)
					for _, row := range e.Rows {
						changes = append(changes, row.Changes...)
					}
				}
			}
			require.Contains(t, changes, sandbox.Change{Field: "display_name", Old: "Alice Tester", New: "Edited"})
		})
	}
}

//go:build unix

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

// script returns the commands of the README's sections, with one that saves each file that they show, and the
// beginnings of the lines that they are shown to print.
func script(t *testing.T, headings ...string) (commands string, printed []string) {
	readme := readInCheckout(t, "README.md")
	for _, heading := range headings {
		_, section, found := strings.Cut(readme, "# "+heading+"\n")
		require.True(t, found, heading)
		section, _, _ = strings.Cut(section, "\n#")
		for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
			switch first, rest, _ := strings.Cut(block[2], "\n"); block[1] {
			case "sh":
				commands += block[2]
			case "console":
				commands += strings.TrimPrefix(first, "$ ") + "\n"
				printed = append(printed, strings.Split(strings.TrimSuffix(rest, "…\n"), "…\n")...)
			default:
				commands += fmt.Sprintf("cat >%s <<'END'\n%sEND\n", strings.TrimPrefix(first, "// "), block[2])
			}
		}
	}
	return commands, printed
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

var ways = map[string][]string{
	"npm":      {"Set up", "Run your Playwright suite", "Let a test write"},
	"database": {"Set up", "From Go", "With a database"},
	"staging":  {"Set up", "From Go", "With only a staging site"},
}

func TestEverySnippetOfTheREADMEIsRun(t *testing.T) {
	run := slices.Concat(slices.Collect(maps.Values(ways))...)
	for section := range strings.SplitSeq(readInCheckout(t, "README.md"), "\n#") {
		if heading, _, _ := strings.Cut(strings.TrimLeft(section, "# "), "\n"); codeBlock.MatchString(section) {
			assert.Contains(t, run, heading)
		}
	}
}

func TestTheREADMEsWaysReachAVerifiedRollback(t *testing.T) {
	for way, headings := range ways {
		t.Run(way, func(t *testing.T) {
			commands, printed := script(t, headings...)
			if way == "staging" {
				commands = strings.Replace(commands, `Writes("database")`, `Writes("profile")`, 1)
			}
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
			p = p.with("CHECKOUT="+absolute(t, "../../.."), "GOWORK=off")
			commands = strings.NewReplacer("http://localhost:3000", p.site.URL, "…", "",
				"postgres://app@localhost/app", "file:"+filepath.Join(p.dir, "site.db")).Replace(commands)
			out := p.with("FORCE_COLOR=0").startProgram(t, "sh", "-c", fromThisCheckout+commands).finish(0).out
			for _, line := range printed {
				assert.Contains(t, out, line)
			}
			assert.Equal(t, 1, strings.Count(out, "were undone, and the data was read back"), out)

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

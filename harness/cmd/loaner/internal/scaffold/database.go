package scaffold

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/harness/internal/guess"
	"github.com/loaner/loaner/sandbox/rows"
)

// DatabaseVariable holds the URL of a database whose password the policy must not.
const DatabaseVariable = "DATABASE_URL"

// Database is what was found out about the application's database.
type Database struct {
	// Given is the address as the user wrote it, and URL the same with its variables filled in.
	Given, URL string
	Private    bool
	// Problem is what tests will be refused for, although Keep is kept.
	Problem error
	// Keep has the reason for each table that is proposed for keep.
	Keep map[string]string
	// Jobs has SQL for the unfinished jobs of each queue that was recognised.
	Jobs map[string]string
	// Changed lists the other tables whose rows changed while init looked. That is no reason to keep one: a first
	// visit or login also writes to tables of test data, and a login that is older than a test outlasts its undo.
	Changed []string
	// FileNames has some of the files that its rows name.
	FileNames []string
}

var (
	bareVariable = regexp.MustCompile(`^\$(\w+)$`)
	variable     = regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}`)
	password     = regexp.MustCompile(`(?i):([^/@]|/[^/]).*@|:@.*@|password\s*=\s*[^&\s]`)
)

// Expand sets URL as a policy would, and returns the name of a variable that has no value, if there is one.
func (d *Database) Expand() (unset string) {
	d.Given = bareVariable.ReplaceAllString(d.Given, "$${$1}")
	d.URL = variable.ReplaceAllStringFunc(d.Given, func(text string) string {
		match := variable.FindStringSubmatch(text)
		value := cmp.Or(os.Getenv(match[1]), match[2])
		if value == "" && !strings.Contains(text, ":-") {
			unset = match[1]
		}
		return value
	})
	return unset
}

// HasPassword reports whether the given address holds one, so that the policy must not.
func (d *Database) HasPassword() bool {
	return password.MatchString(variable.ReplaceAllString(d.Given, "$2"))
}

// written returns the address for the policy.
func (d *Database) written() string {
	switch {
	case d.HasPassword() || d.Given == os.Getenv(DatabaseVariable):
		return "${" + DatabaseVariable + "}"
	case d.Given != d.URL:
		return strconv.Quote(d.Given)
	}
	return quote(d.Given)
}

// Examine proposes the tables to keep. In a private database it notes what explore changes, and undoes none of it.
func (d *Database) Examine(ctx context.Context, explore func() error) error {
	database, err := rows.Open(rows.Config{URL: d.URL})
	if err != nil {
		return errors.New("--database: " + err.Error())
	}
	status, err := database.Status(ctx)
	if err != nil {
		return err
	}
	d.Keep, d.Jobs = map[string]string{}, status.Jobs
	for _, table := range status.Tables {
		switch {
		case guess.SessionTable.MatchString(table):
			d.Keep[table] = "putting back a session logs the person out"
		case guess.MigrationTable.MatchString(table):
			d.Keep[table] = "migrations"
		case slices.Contains(status.Workers, table):
			d.Keep[table] = "the queue's workers keep their own affairs here"
		case slices.Contains(status.Uncapturable, table):
			d.Keep[table] = "cannot be captured; take this line out, and `loaner doctor` says why"
		}
	}
	if len(status.Tables) > 0 && len(status.Uncapturable) == len(status.Tables) || len(status.Tables) == 0 {
		return database.Check(ctx)
	}
	if database, err = rows.Open(rows.Config{URL: d.URL, Keep: slices.Collect(maps.Keys(d.Keep))}); err != nil {
		return err
	}
	if d.FileNames, err = database.FileNames(ctx); err != nil {
		return err
	}
	if d.Problem = database.Check(ctx); d.Problem != nil || !d.Private {
		return explore()
	}
	return d.watch(ctx, database, explore)
}

func (d *Database) watch(ctx context.Context, database rows.Database, explore func() error) error {
	capture, _, err := database.Begin(ctx, rows.Test{Name: "loaner init", Writes: true})
	if err != nil {
		return err
	}
	err = explore()
	ctx = context.WithoutCancel(ctx)
	report := capture.End(ctx, rows.Ending{Keep: true})
	for _, row := range report.Leftovers {
		if row.Change != "" && !slices.Contains(d.Changed, row.Table) {
			d.Changed = append(d.Changed, row.Table)
		}
	}
	slices.Sort(d.Changed)
	if len(report.Leftovers) > 0 {
		err = errors.Join(err, database.Discard(ctx, report.ID))
	}
	return errors.Join(err, report.Err)
}

// YAML returns the policy's lines. Those for a shared database are comments, until a person says whose rows are whose.
func (d *Database) YAML() string {
	lines := []string{"database:", "  url: " + d.written(), "  private: true # nobody else writes here"}
	if !d.Private {
		lines = append(lines[:2],
			"  owned: # SQL for the only rows that are ever put back",
			`    TABLE: "owner = {account}"`)
	}
	keep := "  keep:"
	if len(d.Keep) == 0 {
		keep += " []"
	}
	lines = append(lines, keep+" # tables that are not watched: what a test writes to them stays")
	for _, table := range slices.Sorted(maps.Keys(d.Keep)) {
		lines = append(lines, "    - "+quote(table)+" # "+d.Keep[table])
	}
	if len(d.Changed) > 0 {
		lines = append(lines,
			"  # Changed while init looked, and not kept, since tests may edit them too: "+list(d.Changed),
			"  # If an undo ends the login, the test fails and names the tables to choose from.")
	}
	if len(d.Jobs) > 0 {
		lines = append(lines, "  jobs: # SQL for a queue's unfinished jobs; an undo waits for those that its test has queued")
	}
	for _, table := range slices.Sorted(maps.Keys(d.Jobs)) {
		lines = append(lines, "    "+quote(table)+": "+quote(d.Jobs[table]))
	}
	if !d.Private {
		return "# " + strings.Join(lines, "\n# ")
	}
	return strings.Join(lines, "\n")
}

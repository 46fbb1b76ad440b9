package scaffold

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/rows"
)

// DatabaseVariable holds the URL of a database whose password the policy must not.
const DatabaseVariable = "DATABASE_URL"

// Database is what was found out about the application's database.
type Database struct {
	URL     string
	Private bool
	// Keep has the reason for each table that is proposed for keep.
	Keep map[string]string
	// Changed lists the other tables whose rows changed while init looked. That is no reason to keep one: a first
	// visit or login also writes to tables of test data, and a login that is older than a test outlasts its undo.
	Changed []string
}

// The names are matched whole, since a table such as training_sessions is test data.
var (
	sessionTable = regexp.MustCompile(`(?i)^(.*\.)?((django|user|auth|http|spring|ci|wp)_?)?` +
		`(sessions?(_attributes)?|(oauth2?_)?refresh_?tokens?)$`)
	migrationTable = regexp.MustCompile(
		`(?i)^(.*\.)?((schema|django|_prisma|knex|__drizzle|_sqlx|typeorm)_)?migrations(_lock)?$|` +
			`^(ar_internal_metadata|alembic_version|flyway_schema_history|goose_db_version|SequelizeMeta|` +
			`__EFMigrationsHistory|databasechangelog(lock)?|doctrine_migration_versions)$`)
)

// Variable returns the variable that the policy reads the URL from, or "" if the policy can hold it.
func (d *Database) Variable() string {
	u, err := url.Parse(d.URL)
	if err != nil || d.URL == os.Getenv(DatabaseVariable) {
		return DatabaseVariable
	}
	if _, has := u.User.Password(); has || u.Query().Has("password") {
		return DatabaseVariable
	}
	return ""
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
	d.Keep = map[string]string{}
	for _, table := range status.Tables {
		switch {
		case sessionTable.MatchString(table):
			d.Keep[table] = "putting back a session logs the person out"
		case migrationTable.MatchString(table):
			d.Keep[table] = "migrations"
		case slices.Contains(status.Uncapturable, table):
			d.Keep[table] = "cannot be captured; take this line out, and `loaner doctor` says why"
		}
	}
	if len(status.Tables) > 0 && len(status.Uncapturable) == len(status.Tables) || len(status.Tables) == 0 {
		return database.Check(ctx)
	} else if !d.Private {
		return explore()
	}
	return d.watch(ctx, explore)
}

func (d *Database) watch(ctx context.Context, explore func() error) error {
	database, err := rows.Open(rows.Config{URL: d.URL, Keep: slices.Collect(maps.Keys(d.Keep))})
	if err != nil {
		return err
	}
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
	address := quote(d.URL)
	if name := d.Variable(); name != "" {
		address = "${" + name + "}"
	}
	lines := []string{"database:", "  url: " + address, "  private: true # nobody else writes here"}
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
	if !d.Private {
		return "# " + strings.Join(lines, "\n# ")
	}
	return strings.Join(lines, "\n")
}

package engine

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// accountMark matches the placeholder, also where it is written in quotes as a text would be.
var accountMark = regexp.MustCompile(`'\{account\}'|\{account\}`)

// condition returns the policy's SQL for the account's rows of a table, or "".
func (r *record) condition(t *schema.Table) string {
	if condition, ok := r.Config.Owned[t.Name]; ok {
		return condition
	}
	return r.Config.Owned[t.Root]
}

// origin is the row that decides whose a change is, so a test cannot make a row its own by taking it over.
func origin(e schema.Entry) schema.Row {
	if e.Old != nil {
		return e.Old
	}
	return e.New
}

// findOwned notes in u.owned whether each entry's row meets its table's condition.
func (u *undo) findOwned(ctx context.Context, entries []schema.Entry) error {
	unknown := map[*schema.Table][]schema.Row{}
	for _, e := range entries {
		t := u.tables[e.Table]
		if !u.mayBeOurs(e) || u.condition(t) == "" {
			continue
		}
		if _, known := u.owned[place{t, origin(e).ID()}]; !known {
			unknown[t] = append(unknown[t], origin(e))
		}
	}
	for t, rows := range unknown {
		for _, batch := range schema.Batches(rows) {
			if err := u.askOwned(ctx, t, batch); err != nil {
				return fmt.Errorf("database.owned.%s: %w", t.Name, err)
			}
		}
	}
	return nil
}

// askOwned tries rows, which need not be in their table any more, in one query: busy colleagues may change rows
// faster than a distant database answers.
func (u *undo) askOwned(ctx context.Context, t *schema.Table, rows []schema.Row) error {
	var args []any
	queries := make([]string, len(rows))
	for n, row := range rows {
		queries[n] = fmt.Sprintf("SELECT %d FROM (%s) %s",
			n, t.Select(u, &args, row), u.meeting(&args, t, u.condition(t), u.Test.Account))
	}
	met := map[int]bool{}
	if err := u.Each(ctx, strings.Join(queries, " UNION ALL "), args, func(answer *sql.Rows) error {
		var n int
		err := answer.Scan(&n)
		met[n] = true
		return err
	}); err != nil {
		return err
	}
	for n, row := range rows {
		u.owned[place{t, row.ID()}] = met[n]
	}
	return nil
}

// tryCondition has the database check a condition, without reading a row.
func (l *link) tryCondition(ctx context.Context, t *schema.Table, condition string) error {
	var args []any
	query := "SELECT 1 FROM (SELECT * FROM " + t.SQL + " LIMIT 0) " + l.meeting(&args, t, condition, nil)
	return l.Each(ctx, query, args, func(*sql.Rows) error { return nil })
}

// meeting returns the SQL that names a subquery like the table, and picks its rows that meet the condition.
func (l *link) meeting(args *[]any, t *schema.Table, condition string, account any) string {
	condition = accountMark.ReplaceAllStringFunc(condition, func(string) string { return l.Bind(args, account) })
	return "AS " + l.Quote(t.Root[strings.LastIndex(t.Root, ".")+1:]) + " WHERE (" + condition + "\n)"
}

package engine

import (
	"context"
	"database/sql"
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

// owns reports whether a row, which need not be in its table any more, meets the condition.
func (l *link) owns(ctx context.Context, t *schema.Table, row schema.Row, condition, account string) (bool, error) {
	var args []any
	values := make([]string, len(row))
	for i, c := range t.Columns {
		values[i] = l.Literal(&args, c, row[i]) + " AS " + l.Quote(c.Name)
	}
	return l.anyRow(ctx, t, "(SELECT "+strings.Join(values, ", ")+")", args, condition, account)
}

// tryCondition has the database check a condition, without reading a row.
func (l *link) tryCondition(ctx context.Context, t *schema.Table, condition string) error {
	_, err := l.anyRow(ctx, t, "(SELECT * FROM "+t.SQL+" LIMIT 0)", nil, condition, nil)
	return err
}

func (l *link) anyRow(
	ctx context.Context, t *schema.Table, from string, args []any, condition string, account any,
) (found bool, err error) {
	condition = accountMark.ReplaceAllStringFunc(condition, func(string) string { return l.Bind(&args, account) })
	name := l.Quote(t.Root[strings.LastIndex(t.Root, ".")+1:])
	err = l.Each(ctx, "SELECT 1 FROM "+from+" AS "+name+" WHERE ("+condition+"\n)", args, func(*sql.Rows) error {
		found = true
		return nil
	})
	return found, err
}

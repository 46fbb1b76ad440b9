package postgres

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// An application that caches rows may learn of a change by a trigger's NOTIFY, and its triggers are off for an undo.
// So the undo is first rehearsed with those triggers on, and their functions rewritten to note what they would send.
// The rehearsal is rolled back with all its other effects, and the notifications go out when the real undo commits.

// notifiersQuery selects the triggers of some tables that notify, also through other functions. It leaves out those
// that reach beyond the database, which no rollback takes back.
const notifiersQuery = `
WITH RECURSIVE own AS (
	SELECT p.oid, proname, prosrc, lanname FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384),
marked (oid, name, notifies) AS (
	SELECT oid, proname, true FROM own WHERE prosrc ~* '\m(pg_)?notify\M'
	UNION SELECT oid, proname, false FROM own WHERE proname ~ '^(dblink|http)' OR prosrc ~* '\mPROGRAM\s+'''
		OR lanname NOT IN ('plpgsql', 'sql', 'c', 'internal')
	UNION SELECT own.oid, proname, notifies FROM own JOIN marked ON strpos(lower(prosrc), lower(name) || '(') > 0)
SELECT array_position($1::text[]::regclass[], tgrelid::regclass), tgname FROM pg_trigger
WHERE tgrelid = ANY ($1::text[]::regclass[])
	AND tgfoid IN (SELECT oid FROM marked GROUP BY 1 HAVING bool_and(notifies))`

const sendersQuery = `SELECT pg_get_functiondef(oid) FROM pg_proc WHERE oid >= 16384 AND prokind IN ('f', 'p')
	AND prosrc ~* '\m(pg_)?notify\M' AND pg_has_role(proowner, 'USAGE')
	AND prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('plpgsql', 'sql'))`

const createNotes = `
CREATE TEMPORARY TABLE loaner_notes (n serial, statement text);
CREATE FUNCTION pg_temp.loaner_later(text) RETURNS void LANGUAGE sql SECURITY DEFINER
	AS 'INSERT INTO pg_temp.loaner_notes (statement) VALUES ($1)';
CREATE FUNCTION pg_temp.loaner_notify(text, text) RETURNS void LANGUAGE sql
	AS $$ SELECT pg_temp.loaner_later(format('SELECT pg_notify(%L, %L)', $1, $2)) $$;
SET LOCAL check_function_bodies = off;`

const notifyStatement = `(NOTIFY\s+(?:\w+|"[^"]+")(?:\s*,\s*'(?:[^']|'')*')?)\s*[;)]`

var (
	notifyCall    = regexp.MustCompile(`(?i)(\bpg_catalog\.|\b)pg_notify\s*\(`)
	notifyStatic  = regexp.MustCompile(`(?i)(\s|;)` + notifyStatement)
	notifyDynamic = regexp.MustCompile(`(?i)\bEXECUTE\s+((?:format\s*)?\(?\s*'NOTIFY\b[^;]*);`)
)

// noting rewrites a function's definition so that it notes its notifications.
func noting(definition string) string {
	head, body, _ := strings.Cut(definition, "\n") // its own name may be pg_notify
	body = notifyCall.ReplaceAllString(body, "pg_temp.loaner_notify(")
	body = notifyStatic.ReplaceAllString(body, "${1}PERFORM pg_temp.loaner_later($$loaner$$${2}$$loaner$$);")
	return head + "\n" + notifyDynamic.ReplaceAllString(body, "PERFORM pg_temp.loaner_later($1);")
}

// notify sends what the triggers and rules of the changed tables would, if work made the changes with them on.
func (d *dialect) notify(ctx context.Context, changed []*schema.Work, work func() error) error {
	changed = slices.DeleteFunc(changed, func(w *schema.Work) bool { return len(w.Table.Hooks) == 0 })
	if len(changed) == 0 {
		return nil
	}
	var tables []string
	for _, w := range changed {
		tables = append(tables, w.Table.SQL)
	}
	statements, err := d.ruleNotifications(ctx, tables, changed)
	if err != nil {
		return err
	}
	var on string
	if err := d.Each(ctx, notifiersQuery, []any{tables}, func(rows *sql.Rows) error {
		var position int
		var name string
		if err := rows.Scan(&position, &name); err != nil {
			return err
		}
		for _, hook := range changed[position-1].Table.Hooks {
			if strings.HasSuffix(hook, " TRIGGER "+d.Quote(name)) {
				on += "ALTER TABLE ONLY " + tables[position-1] + " " + hook + ";"
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if on != "" {
		noted, err := d.rehearse(ctx, on, work)
		if err != nil {
			return err
		}
		statements = append(statements, noted...)
	}
	return d.Exec(ctx, strings.Join(append(statements, "SELECT"), ";"))
}

// rehearse returns nothing if a trigger refuses the changes, since the application could not have made them either.
func (d *dialect) rehearse(ctx context.Context, on string, work func() error) (statements []string, err error) {
	definitions, err := d.Strings(ctx, sendersQuery)
	if err != nil {
		return nil, err
	}
	err = d.Exec(ctx, "SAVEPOINT rehearsal;"+createNotes+on+schema.Join(definitions, ";", noting))
	if err == nil {
		err = work()
	}
	if err == nil {
		err = d.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE")
	}
	if err == nil {
		statements, err = d.Strings(ctx, "SELECT statement FROM pg_temp.loaner_notes ORDER BY n")
	}
	if d.Busy(err) {
		return nil, err
	}
	return statements, d.Exec(ctx, "ROLLBACK TO rehearsal")
}

const rulesOfQuery = `SELECT array_position($1::text[]::regclass[], ev_class::regclass), ev_type::text, rulename,
	pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = ANY ($1::text[]::regclass[])`

// ruleNotifications needs no rehearsal, since a rule's NOTIFY is constant and has no condition.
func (d *dialect) ruleNotifications(
	ctx context.Context, tables []string, changed []*schema.Work,
) (statements []string, err error) {
	err = d.Each(ctx, rulesOfQuery, []any{tables}, func(rows *sql.Rows) error {
		var position int
		var event, name, definition string
		if err := rows.Scan(&position, &event, &name, &definition); err != nil {
			return err
		}
		w := changed[position-1]
		enabled := func(hook string) bool { return strings.HasSuffix(hook, " RULE "+d.Quote(name)) }
		count := map[string]int{"2": len(w.Update), "3": len(w.Insert), "4": len(w.Delete)}[event]
		if count > 0 && slices.ContainsFunc(w.Table.Hooks, enabled) {
			for _, match := range notifyStatic.FindAllStringSubmatch(definition, -1) {
				statements = append(statements, match[2])
			}
		}
		return nil
	})
	return statements, err
}

package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// ownSchema keeps Loaner's tables out of the sight of schema tools, where the role may create it.
const ownSchema = "loaner_capture"

// Triggers fire in the order of their names, and these come before the application's.
const (
	rowTrigger      = `"!` + schema.TriggerPrefix + `row"`
	truncateTrigger = `"!` + schema.TriggerPrefix + `truncate"`
	function        = "loaner_capture_row"
)

func (d *dialect) Own(table string) string { return d.home + "." + table }

func (d *dialect) Installed(ctx context.Context) (tables []string, err error) {
	const query = "SELECT relnamespace::regnamespace::text, relname FROM pg_class WHERE relname IN ($1, $2)"
	err = d.Each(ctx, query, []any{schema.TestsTable, schema.LogTable}, func(rows *sql.Rows) error {
		tables = append(tables, "")
		return rows.Scan(&d.home, &tables[len(tables)-1])
	})
	return tables, err
}

const homeQuery = `
SELECT '` + ownSchema + `' WHERE has_database_privilege(current_database(), 'CREATE')
UNION ALL (SELECT oid::regnamespace::text FROM pg_namespace
	WHERE has_schema_privilege(oid, 'CREATE') AND nspname NOT LIKE 'pg\_%' AND nspname <> 'information_schema'
	ORDER BY nspname = current_schema() DESC, nspname)`

// The function runs as its owner, so the application's role needs no right on the log.
const createLog = `
CREATE TABLE IF NOT EXISTS %[1]s (
	id text PRIMARY KEY, version integer NOT NULL, seen bigint NOT NULL, crowded integer NOT NULL, body text NOT NULL);
CREATE TABLE IF NOT EXISTS %[2]s (
	seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	at bigint NOT NULL DEFAULT ` + now + `,
	undoer text NOT NULL DEFAULT coalesce(current_setting('loaner.undoer', true), ''),
	tbl text NOT NULL, old_row text, new_row text,
	conn bigint NOT NULL DEFAULT pg_backend_pid(), tx bigint NOT NULL DEFAULT txid_current());
CREATE OR REPLACE FUNCTION %[3]s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %[4]s AS $loaner$
DECLARE
	name text := CASE TG_TABLE_SCHEMA WHEN 'public' THEN '' ELSE TG_TABLE_SCHEMA || '.' END || TG_TABLE_NAME;
BEGIN
	IF TG_OP = 'TRUNCATE' THEN
		EXECUTE format('INSERT INTO %%s (tbl, old_row) SELECT $1, ROW(%%s)::text FROM ONLY %%s', %[5]s,
			(SELECT string_agg(CASE attgenerated WHEN 'v' THEN 'NULL' ELSE quote_ident(attname) END, ',' ORDER BY attnum)
				FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped),
			TG_RELID::regclass) USING name;
	ELSE
		INSERT INTO %[2]s (tbl, old_row, new_row) VALUES (name, OLD::text, NEW::text);
	END IF;
	RETURN NULL;
END $loaner$`

func (d *dialect) Prepare(ctx context.Context) error {
	installed, err := d.Installed(ctx)
	if err != nil || len(installed) == 2 {
		return err
	}
	script := ""
	if len(installed) == 0 {
		homes, err := d.Strings(ctx, homeQuery)
		if err != nil {
			return err
		} else if len(homes) == 0 {
			return errors.New("the role may create no table; grant it CREATE on the database or on one schema")
		}
		if d.home = homes[0]; d.home == ownSchema {
			script = "CREATE SCHEMA IF NOT EXISTS " + ownSchema + ";"
		}
	}
	log := d.Own(schema.LogTable)
	return d.Exec(ctx, script+fmt.Sprintf(createLog, d.Own(schema.TestsTable), log, d.Own(function),
		"SET "+strings.Join(formats, " SET "), schema.Enclose("'", log)))
}

// atOnce is how many tables one transaction takes, all of which it keeps from the application until it ends.
const atOnce = 25

// byTable runs a script for each table, and never holds one table while it waits for another. So it tries several at
// once without waiting, and then each in a transaction of its own. It goes on past those that are in use.
func (d *dialect) byTable(ctx context.Context, tables, scripts []string) (busy error) {
	briefly := fmt.Sprintf("SET LOCAL lock_timeout = %d;", clock.TableLock.Milliseconds())
	for start := 0; start < len(scripts); start += atOnce {
		batch := scripts[start:min(start+atOnce, len(scripts))]
		if d.Exec(ctx, "SET LOCAL lock_timeout = 1;"+strings.Join(batch, ";")) == nil {
			continue
		}
		for i, script := range batch {
			table := tables[start+i]
			if err := d.Exec(ctx, pastVacuum(table)+briefly+script); d.Busy(err) {
				busy = errors.Join(busy, fmt.Errorf("table %s: %w", table, err))
			} else if err != nil && !hasCode(err, duplicateObject) {
				return fmt.Errorf("table %s: %w", table, err)
			}
		}
	}
	return busy
}

func (d *dialect) Capture(ctx context.Context, _, captured []*schema.Table) error {
	if err := d.prepareUnowned(ctx, captured); err != nil {
		return err
	}
	var tables, scripts []string
	for _, t := range captured {
		if t.Captured {
			continue
		} else if t.Unowned {
			tables, scripts = append(tables, t.SQL), append(scripts, d.captureUnowned(t))
			continue
		}
		call := " EXECUTE FUNCTION " + d.Own(function) + "()"
		// Those that were switched off since they were made may have missed a change.
		stale := schema.Join(t.Triggers, "", func(name string) string {
			return "DROP TRIGGER " + d.Quote(name) + " ON " + t.SQL + ";"
		})
		tables, scripts = append(tables, t.SQL), append(scripts,
			stale+"CREATE TRIGGER "+rowTrigger+" AFTER INSERT OR UPDATE OR DELETE ON "+t.SQL+" FOR EACH ROW"+call+
				"; CREATE TRIGGER "+truncateTrigger+" BEFORE TRUNCATE ON "+t.SQL+call+
				// They fire even for a session that calls itself a replica to get past the foreign keys.
				"; ALTER TABLE ONLY "+t.SQL+" ENABLE ALWAYS TRIGGER "+rowTrigger+
				", ENABLE ALWAYS TRIGGER "+truncateTrigger)
	}
	return d.byTable(ctx, tables, scripts)
}

const releaseQuery = `
SELECT tgrelid::regclass::text, string_agg(format('DROP TRIGGER IF EXISTS %I ON %s', tgname, tgrelid::regclass), ';')
FROM pg_trigger WHERE starts_with(tgname, '!` + schema.TriggerPrefix + `')
	AND tgfoid NOT IN (SELECT oid FROM pg_proc WHERE proname = '` + unownedFunction + `') GROUP BY tgrelid`

func (d *dialect) Release(ctx context.Context) error {
	var tables, scripts []string
	if err := d.Each(ctx, releaseQuery, nil, func(rows *sql.Rows) error {
		tables, scripts = append(tables, ""), append(scripts, "")
		return rows.Scan(&tables[len(tables)-1], &scripts[len(scripts)-1])
	}); err != nil {
		return err
	}
	return errors.Join(d.byTable(ctx, tables, scripts), d.releaseUnowned(ctx))
}

func (d *dialect) Drop(ctx context.Context, tests bool) error {
	script := "DROP FUNCTION IF EXISTS " + d.Own(function) + "; DROP TABLE IF EXISTS " + d.Own(schema.LogTable)
	if tests {
		script += ", " + d.Own(schema.TestsTable)
	}
	if tests && d.home == ownSchema {
		script += "; DROP SCHEMA " + ownSchema
	}
	return d.Exec(ctx, script)
}

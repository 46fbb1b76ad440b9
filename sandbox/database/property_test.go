package database_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

// generator makes schemas and statements over so few values that they often collide.
type generator struct {
	*rand.Rand
	kind   string
	tables int
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g generator) table() string                 { return fmt.Sprint("t", g.IntN(g.tables)) }
func (g generator) number() string                { return fmt.Sprint(g.IntN(8)) }
func (g generator) value() string                 { return g.pick("NULL", g.number(), g.number()) }

// schema gives each table the columns id, u (unique), r (a reference to any table, itself too), v, edits and j.
// t0 always has a key. The table bag never has one, and takes the triggers' writes.
func (g generator) schema() (statements []string) {
	var foreign []string
	for i := range g.tables {
		name := fmt.Sprint("t", i)
		key := g.pick("PRIMARY KEY (id)", "PRIMARY KEY (id)", "PRIMARY KEY (id, v), UNIQUE (id)", "UNIQUE (id)")
		reference := fmt.Sprintf("FOREIGN KEY (r) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s", g.table(), g.pick("id", "id", "u"),
			g.pick("CASCADE", "CASCADE", "SET NULL", "RESTRICT"), g.pick("CASCADE", "SET NULL", "NO ACTION"))
		if g.kind == sqlite {
			key += ", " + reference
		} else {
			foreign = append(foreign, "ALTER TABLE "+name+" ADD "+reference)
		}
		check := ""
		if g.kind == sqlite {
			check = g.pick("", " CHECK (slug(v) = v)")
		}
		statements = append(statements, fmt.Sprintf(
			"CREATE TABLE %s (id INTEGER NOT NULL, u INTEGER UNIQUE, r INTEGER, v INTEGER NOT NULL%s, edits INTEGER, j JSON, %s)",
			name, check, key))
	}
	statements = append(append(statements, foreign...), "CREATE TABLE bag (n INTEGER)")
	for i := range g.IntN(3) {
		statements = append(statements, g.trigger(fmt.Sprint("hook", i), g.table()))
	}
	return statements
}

// trigger either counts a row's edits in the row, or writes to another table.
func (g generator) trigger(name, table string) string {
	event, body := "AFTER "+g.pick("INSERT", "UPDATE", "DELETE"), "INSERT INTO bag (n) VALUES ("+g.number()+");"
	if g.IntN(2) == 0 {
		event, body = "BEFORE UPDATE", "NEW.edits = OLD.edits + 1;"
		switch g.kind {
		case sqlite:
			event, body = "AFTER UPDATE OF v", "UPDATE "+table+" SET edits = edits + 1 WHERE id = NEW.id;"
		case mariadb:
			body = "SET " + body
		}
	}
	head := fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH ROW ", name, event, table)
	if g.kind == postgres {
		return fmt.Sprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s RETURN NEW; END $$; %s EXECUTE FUNCTION %[1]s()",
			name, body, head)
	}
	return head + "BEGIN " + body + " END"
}

func (g generator) insert() string {
	return fmt.Sprintf("INTO %s (id, u, r, v, edits, j) VALUES (%s, %s, %s, %s, 0, %s)",
		g.table(), g.number(), g.value(), g.value(), g.number(), g.document())
}

// document has a decimal, a computed double and a time, which MySQL keeps as such.
func (g generator) document() string {
	build := "json_array"
	if g.kind == postgres {
		build = "json_build_array"
	}
	return g.pick("NULL", fmt.Sprintf("%s(%s.50, %s / 7e0, CURRENT_TIMESTAMP)", build, g.number(), g.number()))
}

// features returns what migrations add to tables that have rows already.
func (g generator) features(a *app) (statements []string) {
	storage := "VIRTUAL"
	if g.kind == postgres && a.Version() < 18 {
		storage = "STORED"
	}
	choices := []string{
		"ALTER TABLE " + g.table() + " ADD twice INTEGER GENERATED ALWAYS AS (v * 2) " + storage,
		"ALTER TABLE bag ADD twice INTEGER GENERATED ALWAYS AS (n * 2) " + storage,
	}
	if g.kind == postgres {
		choices = append(choices,
			"ALTER TABLE "+g.table()+" ADD CHECK (v <> "+g.number()+") NOT VALID",
			"ALTER TABLE "+g.table()+" ADD orphan int DEFAULT -1, ALTER orphan SET DEFAULT NULL, "+
				"ADD FOREIGN KEY (orphan) REFERENCES t0 (id) NOT VALID",
			"CREATE RULE noted AS ON "+g.pick("UPDATE", "DELETE")+" TO "+g.table()+" DO ALSO INSERT INTO bag (n) VALUES (OLD.v)",
			"CREATE RULE forever AS ON DELETE TO bag WHERE OLD.n > 2 DO INSTEAD NOTHING")
	}
	return slices.DeleteFunc(choices, func(string) bool { return g.IntN(2) == 0 })
}

// statement may well break a constraint, as an application's do.
func (g generator) statement() string {
	table, column := g.table(), g.pick("id", "u", "r", "v")
	where := " WHERE " + g.pick("id", "id", "v") + g.pick(" = ", " = ", " > ") + g.number()
	switch g.IntN(10) {
	case 9:
		return "UPDATE " + table + " SET j = " + g.document() + where
	case 0, 1:
		return "INSERT " + g.insert()
	case 2:
		return "DELETE FROM " + table + where
	case 3:
		return "UPDATE " + table + " SET " + column + " = " + column + " + 1" + where
	case 4:
		return strings.NewReplacer("@t", table, "@c", g.pick("id", "u"), "@a", g.number(), "@b", g.number()).Replace(
			"UPDATE @t SET @c = 99 WHERE @c = @a; UPDATE @t SET @c = @a WHERE @c = @b; UPDATE @t SET @c = @b WHERE @c = 99")
	case 5:
		if g.kind == postgres {
			return g.pick("INSERT "+g.insert()+" ON CONFLICT (id) DO UPDATE SET u = excluded.u", "DELETE FROM bag WHERE n < 4")
		}
		return g.pick("REPLACE "+g.insert(), "DELETE FROM bag WHERE n < 4")
	}
	return "UPDATE " + table + " SET " + column + " = " + g.value() + where
}

// populate makes a schema, and fills it.
func (g generator) populate(a *app) (log []string) {
	log = g.schema()
	a.Run(log...)
	for i := range 20 * g.tables {
		statement := "INSERT " + g.insert()
		if i%4 == 3 {
			statement = fmt.Sprintf("UPDATE %s SET r = %s WHERE id = %s", g.table(), g.number(), g.number())
		}
		if _, err := a.Exec(statement); err == nil {
			log = append(log, statement)
		}
	}
	features := g.features(a)
	a.Run(features...)
	return append(log, features...)
}

func TestRandomStatementsOnRandomSchemas(t *testing.T) {
	seeds := uint64(12)
	if *full {
		seeds = 300
	}
	for _, kind := range dbtest.Kinds {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				g := generator{rand.New(rand.NewPCG(seed, 0)), kind, 1 + int(seed%4)}
				a := newApp(t, kind)
				setUp := g.populate(a)
				before, rowsBefore := a.Dump(), a.Rows()
				// The last round keeps its rows, and has them recovered.
				for _, keep := range []bool{false, false, true} {
					log, capture := append(slices.Clone(setUp), "-- the test"), a.beginAs(writer)
					for range 1 + g.IntN(25) {
						statement := g.statement()
						_, err := a.Exec(statement)
						log = append(log, fmt.Sprintf("%s; -- %v", statement, err))
					}
					changed := a.Rows()
					report := capture.End(t.Context(), rows.Ending{Keep: keep, Settle: 1})
					if report.State == rows.Kept {
						require.Equal(t, changed, a.Rows())
						report = a.recover(report.ID)
					}
					story := strings.Join(log, "\n") + "\n" + reasons(report)
					require.NoError(t, report.Err, story)
					require.Equal(t, before, a.Dump(), story)
					if !slices.Equal(rowsBefore, changed) {
						require.Equal(t, rows.Restored, report.State, story)
					}
				}
			})
		}
	}
}

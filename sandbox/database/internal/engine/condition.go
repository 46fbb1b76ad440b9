package engine

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

var (
	// accountMark matches the placeholder, also where it is written in quotes as a text would be.
	accountMark = regexp.MustCompile(`'\{account\}'|\{account\}`)
	subquery    = regexp.MustCompile(`(?i)\bSELECT\b`)
	identifier  = regexp.MustCompile(`[\pL\pN_$]+`)
)

const (
	// maxRewound bounds the changed rows of one table that a condition is shown as they were.
	maxRewound = 1000
	// maxMoments bounds at how many points of one write a new row is tried.
	maxMoments = 8
)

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

func bareName(t *schema.Table) string { return t.Root[strings.LastIndex(t.Root, ".")+1:] }

// question is a table's condition for one test, with the other tables as they were after an entry of the log.
type question struct {
	table *schema.Table
	test  *record
	at    int64
}

// about is the key of an answer in undo.owned.
func (q question) about(row schema.Row) place {
	return place{q.table, fmt.Sprint(q.test.id, " ", q.at, " ", row.ID())}
}

// meetConditions returns the open changes whose rows met a test's condition when they were made.
func (a *attribution) meetConditions(ctx context.Context, r *record) (map[*change]bool, error) {
	asked, unknown, consulted := map[*change][]question{}, map[question][]schema.Row{}, map[*schema.Table][]*schema.Table{}
	inserts := map[*write][]*change{}
	for _, c := range a.changes {
		if w := writeAt(r.Writes, c.began); w != nil && c.Old == nil {
			inserts[w] = append(inserts[w], c)
		}
	}
	for _, c := range a.changes {
		if !c.open || c.Seq <= r.From || r.condition(c.table) == "" {
			continue
		}
		if _, known := consulted[c.table]; !known {
			consulted[c.table] = a.consulted(r.condition(c.table))
		}
		for _, at := range a.moments(r, c, consulted[c.table], inserts) {
			q := question{c.table, r, at}
			if asked[c] = append(asked[c], q); !has(a.owned, q.about(origin(c.Entry))) {
				unknown[q] = append(unknown[q], origin(c.Entry))
			}
		}
	}
	for q, rows := range unknown {
		if err := a.ask(ctx, q, consulted[q.table], rows); err != nil {
			return nil, fmt.Errorf("database.owned.%s: %w", q.table.Name, err)
		}
	}
	met := map[*change]bool{}
	for c, questions := range asked {
		if slices.ContainsFunc(questions, func(q question) bool { return a.owned[q.about(origin(c.Entry))] }) {
			met[c] = true
		}
	}
	return met, nil
}

func has[K comparable, V any](m map[K]V, key K) bool { _, ok := m[key]; return ok }

// consulted returns the captured tables that a condition names.
func (a *attribution) consulted(condition string) (tables []*schema.Table) {
	if !subquery.MatchString(condition) {
		return nil
	}
	words, taken := identifier.FindAllString(strings.ToLower(condition), -1), map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(a.tables)) {
		t := a.tables[name]
		bare := strings.ToLower(bareName(t))
		// A name that several schemas have is that of the one without a prefix.
		if t.Name == t.Root && slices.Contains(words, bare) && !taken[bare] && (name == bareName(t) || a.tables[bareName(t)] == nil) {
			tables, taken[bare] = append(tables, t), true
		}
	}
	return tables
}

// moments returns the points at which a change's row is tried: when the last write had left or was answered, and for
// a row that may have come with its owner, later ones too.
func (a *attribution) moments(r *record, c *change, consulted []*schema.Table, inserts map[*write][]*change) []int64 {
	if len(consulted) == 0 {
		return []int64{forever}
	}
	before, after := r.From, int64(forever)
	for _, w := range r.Writes {
		for _, at := range []int64{w.From, w.To} {
			if at < c.began {
				before = max(before, at)
			} else {
				after = min(after, at)
			}
		}
	}
	moments, w := []int64{before}, writeAt(r.Writes, c.began)
	if c.Old == nil || w != nil && w.answered() && !a.mixed[w] {
		moments = append(moments, after)
	}
	for _, other := range inserts[w][:min(len(inserts[w]), maxMoments)] {
		if c.Old == nil && other.Seq > c.Seq && slices.Contains(consulted, other.table) {
			moments = append(moments, other.Seq)
		}
	}
	return moments
}

// ask tries rows, which need not be in their table any more, many in one query: busy colleagues may change rows
// faster than a distant database answers.
func (a *attribution) ask(ctx context.Context, q question, consulted []*schema.Table, rows []schema.Row) error {
	var earlier []any
	with, err := a.rewind(ctx, &earlier, consulted, q.at)
	if err != nil {
		return err
	}
	for _, batch := range schema.Batches(rows) {
		args, numbered := slices.Clone(earlier), make([]string, len(batch))
		for n, row := range batch {
			numbered[n] = fmt.Sprintf("SELECT %d AS loaner_n, x.* FROM (%s) x", n, q.table.Select(a, &args, row))
			a.owned[q.about(row)] = false
		}
		query := with + "SELECT loaner_n FROM (" + strings.Join(numbered, " UNION ALL ") + ") " +
			a.meeting(&args, q.table, q.test.condition(q.table), q.test.Test.Account)
		if err := a.Each(ctx, query, args, func(answer *sql.Rows) error {
			var n int
			err := answer.Scan(&n)
			a.owned[q.about(batch[n])] = err == nil
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// rewind returns a WITH clause that shows tables, under their own names, as they were after an entry of the log.
// With forever, it takes back only what this undo has done.
func (a *attribution) rewind(ctx context.Context, args *[]any, tables []*schema.Table, at int64) (string, error) {
	if len(tables) == 0 {
		return "", nil
	}
	where := fmt.Sprint("seq > ", at)
	if at == forever {
		where = fmt.Sprintf("seq > %d AND undoer = '%s'", a.committed, a.id)
	}
	changed := map[*schema.Table]*histories{}
	for _, t := range tables {
		changed[t] = new(histories)
	}
	if err := a.Entries(ctx, where, func(e schema.Entry) error {
		if t := a.tables[e.Table]; changed[t] != nil && fits(t, e) && len(changed[t].list) <= maxRewound {
			changed[t].add(t, e, outsider)
		}
		return nil
	}); err != nil {
		return "", err
	}
	var queries []string
	for _, t := range tables {
		if list := changed[t].list; len(list) > 0 && len(list) <= maxRewound {
			queries = append(queries, a.Quote(bareName(t))+" AS ("+a.before(args, t, list)+")")
		}
	}
	if len(queries) == 0 {
		return "", nil
	}
	return "WITH " + strings.Join(queries, ", ") + " ", nil
}

// before returns a query for a table's rows as they were before some places changed.
func (a *attribution) before(args *[]any, t *schema.Table, changed []*history) string {
	names := slices.DeleteFunc(columnNames(t), t.Computes)
	for _, c := range t.Computed {
		names = append(names, c.Name)
	}
	columns := "SELECT " + schema.Join(names, ", ", a.Quote)
	var now, then []schema.Row
	for _, h := range changed {
		if now = append(now, h.sample); h.events[0].leaves {
			then = append(then, h.events[0].row)
		}
	}
	query := columns + " FROM " + a.Traits().Qualifier + t.SQL + " t WHERE " +
		schema.Join(schema.Batches(now), " AND ", func(batch []schema.Row) string {
			return "NOT (" + a.Equal(args, t, batch) + ")"
		})
	for _, batch := range schema.Batches(then) {
		query += " UNION ALL " + columns + " FROM (" +
			schema.Join(batch, " UNION ALL ", func(row schema.Row) string { return t.Select(a, args, row) }) + ") x"
	}
	return query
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
	return "AS " + l.Quote(bareName(t)) + " WHERE (" + condition + "\n)"
}

package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/printable"
	"github.com/loaner/loaner/sandbox/rows"
)

// Row is a row of the application's database that changed during a test.
type Row struct {
	Table string `json:"table"`
	// Key names the row, as in "id=7". It is empty in a table without one.
	Key string `json:"key,omitempty"`
	// Change is "inserted", "updated" or "deleted".
	Change string `json:"change"`
	// Changes has the columns that differ, with "NULL" for no value.
	Changes []Change `json:"changes,omitempty"`
	// Recovery is one of the values of Recovery.State, or "left alone" for a row that is not the test's.
	Recovery string `json:"recovery"`
}

// Name returns the table and the key.
func (r Row) Name() string { return strings.TrimSpace(r.Table + " " + r.Key) }

const (
	leftAlone = "left alone"
	// A message lists this many rows that are not back. The database has them all.
	maxLeftoverRows = 50
	// Deferred tells of rows that cannot go back under the tests that are running.
	Deferred = "some rows are shared with running tests, or may be theirs, and go back when the last of those has ended"
)

// severity orders the states of a recovery.
var severity = []string{
	"", RecoveryNone, RecoveryRestored, RecoveryIrreversible, RecoveryUnrestored, RecoveryKept, RecoveryPending,
}

// Worse returns the state that stands for both.
func Worse(a, b string) string {
	return severity[max(slices.Index(severity, a), slices.Index(severity, b))]
}

var states = map[rows.State]string{
	rows.Restored:   RecoveryRestored,
	rows.Unrestored: RecoveryUnrestored,
	rows.Kept:       RecoveryKept,
	rows.Pending:    RecoveryPending,
}

// AddRows adds what became of a test's rows, and the faults that followed. It returns the state of those rows.
func AddRows(e *Evidence, m *secret.Masker, r rows.Report, faults []Leftover) string {
	state := cmp.Or(states[r.State], RecoveryNone)
	list := func(changed []rows.Row, recovery string) {
		for _, row := range changed[:min(len(changed), maxListed)] {
			if row.Change != "" {
				e.Rows = append(e.Rows, ShowRow(m, row, recovery))
			}
		}
		if len(changed) > maxListed {
			unlisted := len(changed) - maxListed
			e.Notes = append(e.Notes, fmt.Sprintf("%d more rows are %s, and not listed", unlisted, recovery))
		}
	}
	list(r.Leftovers, state)
	list(r.Undone, RecoveryRestored)
	list(r.LeftAlone, leftAlone)
	e.Recovery.ReadBack = append(e.Recovery.ReadBack, countByTable(r.Undone)...)
	if len(r.Assumed) > 0 {
		e.Notices = append(e.Notices, Assumed(m, r.Assumed))
	}
	if len(r.LeftAlone) > 0 {
		e.Notices = append(e.Notices, "changed meanwhile, and left as not the test's: "+listRows(m, r.LeftAlone))
	}

	left := slices.Concat(leftoversOf(m, r), faults)
	if len(left) > 0 {
		state = Worse(state, RecoveryUnrestored)
	}
	if len(r.Leftovers) > 0 || r.State == rows.Pending {
		e.Recovery.Journal = cmp.Or(e.Recovery.Journal, r.ID)
	}
	e.Recovery.State, e.Recovery.Leftovers = Worse(e.Recovery.State, state), append(e.Recovery.Leftovers, left...)
	return state
}

// Assumed tells of rows that were undone although they may be someone else's.
func Assumed(m *secret.Masker, taken []rows.Row) string { return Took(listRows(m, taken)) }

// Took is Assumed for anything that has a name.
func Took(names ...string) string {
	return "undone, though no write of the test's was seen to change them: " + strings.Join(names, ", ") +
		"; `loaner redo` gives them back"
}

// RowNames returns a name such as "notes id=3" for each row.
func RowNames(m *secret.Masker, changed []rows.Row) []string {
	names := make([]string, len(changed))
	for i, row := range changed {
		row.Cells = slices.DeleteFunc(slices.Clone(row.Cells), func(c rows.Cell) bool { return !c.Key })
		names[i] = ShowRow(m, row, "").Name()
	}
	return names
}

// listRows names a few rows of each table, so that a bulk seed hides no other table's row.
func listRows(m *secret.Masker, changed []rows.Row) string {
	const perTable = 20
	counts := map[string]int{}
	named := slices.DeleteFunc(slices.Clone(changed), func(row rows.Row) bool {
		counts[row.Table+" "+string(row.Change)]++
		return counts[row.Table+" "+string(row.Change)] > perTable
	})
	text := strings.Join(slices.Compact(RowNames(m, named)), ", ")
	if len(named) < len(changed) {
		text += fmt.Sprintf(", and %d more", len(changed)-len(named))
	}
	return text
}

func countByTable(changed []rows.Row) (counts []string) {
	byTable := map[string]int{}
	for _, row := range changed {
		byTable[row.Table]++
	}
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		count := fmt.Sprintf("%d rows of %s", byTable[table], table)
		if byTable[table] == 1 {
			count = "1 row of " + table
		}
		counts = append(counts, count)
	}
	return counts
}

func leftoversOf(m *secret.Masker, r rows.Report) (left []Leftover) {
	add := func(object, reason string) {
		left = append(left, Leftover{Record: rows.AnyWrite, Object: object, Reason: reason})
	}
	if r.Err != nil {
		add("the undo", r.Err.Error())
	}
	for _, label := range r.Strays {
		add(label, "it was accepted, and changed only rows that are not the account's, which were left alone; "+
			"`loaner report` has their old values; add their table to database.owned, or to database.keep")
	}
	for i, row := range r.Leftovers {
		if row.Change != "" && i >= maxLeftoverRows {
			continue
		}
		shown := ShowRow(m, row, "")
		if len(shown.Changes) == 0 {
			add(cmp.Or(shown.Name(), "all tables"), row.Reason)
		}
		for _, c := range shown.Changes {
			left = append(left, Leftover{
				Record: rows.AnyWrite, Object: shown.Change + " " + shown.Name(),
				Field: c.Field, Old: c.Old, Now: c.New,
				Reason: row.Reason, Conflict: row.Conflict,
			})
		}
	}
	if len(r.Leftovers) > maxLeftoverRows {
		add("further rows", "`loaner recover --preview "+r.ID+"` lists them all")
	}
	if len(r.Leftovers) > 0 && r.State == rows.Unrestored {
		add(r.ID, "`loaner recover` tries again, "+
			"and `loaner recover --discard "+r.ID+"` removes Loaner's table of old rows")
	}
	return left
}

// labelled returns a name under which columns such as setting_key and setting_value are members of one pair.
func labelled(column string) string { return "row." + column[strings.LastIndex(column, "_")+1:] }

// ShowRow returns what may be shown of a row.
func ShowRow(m *secret.Masker, row rows.Row, recovery string) Row {
	// A label makes a value secret in its own row alone.
	own := m.Fork()
	own.Learn(func(yield func(name, value string) bool) {
		for _, c := range row.Cells {
			for _, value := range []*string{c.Old, c.New} {
				if value != nil && !yield(labelled(c.Column), *value) {
					return
				}
			}
		}
	})
	show := func(column string, value *string, present bool) string {
		switch {
		case !present:
			return ""
		case value == nil:
			return "NULL"
		case *value != "" && (own.IsName(column) || own.IsName(labelled(column))),
			guess.SecretTable.MatchString(row.Table) && len(*value) > 5:
			return secret.Masked
		}
		shown := m.Text(own.Field(column, *value))
		if len(shown) > maxShownValue {
			shown = strings.ToValidUTF8(shown[:maxShownValue], "") + "…"
		}
		return shown
	}
	out := Row{Table: printable.Line(row.Table), Change: string(row.Change), Recovery: recovery}
	var key []string
	for _, c := range row.Cells {
		if c.Key {
			key = append(key, c.Column+"="+show(c.Column, cmp.Or(c.Old, c.New), true))
		}
		if (c.Old == nil) != (c.New == nil) || c.Old != nil && *c.Old != *c.New {
			out.Changes = append(out.Changes, Change{
				Field: printable.Line(c.Column),
				Old:   show(c.Column, c.Old, row.Change != rows.Inserted),
				New:   show(c.Column, c.New, row.Change != rows.Deleted),
			})
		}
	}
	out.Key = printable.Line(strings.Join(key, " "))
	return out
}

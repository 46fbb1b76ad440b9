package learn

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// state is what the sources held at one time. They are read twice, since a token, a clock or a one-time message
// differs between two reads.
type state struct{ first, second []*Document }

func find(documents []*Document, s Source) *Document {
	if i := slices.IndexFunc(documents, func(d *Document) bool { return d.Source == s }); i >= 0 {
		return documents[i]
	}
	return nil
}

// table is the columns of one source. Those that changed between two reads are in shifting.
type table struct {
	columns  []Column
	byProbe  map[record.Probe]Column
	shifting map[record.Probe]bool
}

func (s state) table(source Source, page string, ids IDs) (_ table, ok bool) {
	first, second := find(s.first, source), find(s.second, source)
	if first == nil || second == nil {
		return table{}, false
	}
	t := table{second.Columns(page, ids), map[record.Probe]Column{}, map[record.Probe]bool{}}
	for _, c := range t.columns {
		t.byProbe[c.Probe], t.shifting[c.Probe] = c, true
	}
	for _, c := range first.Columns(page, ids) {
		t.shifting[c.Probe] = !slices.Equal(c.Values, t.byProbe[c.Probe].Values)
	}
	return t, true
}

// difference is a probe that reads one thing while the edit stands, and another without it.
type difference struct {
	record.Probe
	edited, restored Column
}

// compare lists the differences between two states, in the sources that both have.
func compare(edited, restored state, page string, ids IDs) (differences []difference) {
	for _, d := range edited.second {
		if other := find(restored.second, d.Source); other != nil && bytes.Equal(d.Body, other.Body) {
			continue
		}
		with, ok := edited.table(d.Source, page, ids)
		without, found := restored.table(d.Source, page, ids)
		if !ok || !found {
			continue
		}
		seen := map[record.Probe]bool{}
		for _, c := range slices.Concat(with.columns, without.columns) {
			p := c.Probe
			a, b := with.byProbe[p], without.byProbe[p]
			if !seen[p] && !with.shifting[p] && !without.shifting[p] && !slices.Equal(a.Values, b.Values) {
				differences = append(differences,
					difference{p, c.In(d, a.Values), c.In(find(restored.second, d.Source), b.Values)})
			}
			seen[p] = true
		}
	}
	return differences
}

// holdsStill reports whether a difference is at a place that read the same both times in this state.
func (s state) holdsStill(d difference) bool {
	first, second := find(s.first, d.edited.Source()), find(s.second, d.edited.Source())
	return first == nil || second == nil ||
		slices.Equal(d.edited.In(first, nil).Read(d.Probe, nil), d.edited.In(second, nil).Read(d.Probe, nil))
}

func (d difference) holds(ids IDs) bool { return d.edited.Holds(ids) && d.restored.Holds(ids) }

func (d difference) appeared() []string { return minus(d.edited.Values, d.restored.Values) }

func (d difference) vanished() []string { return minus(d.restored.Values, d.edited.Values) }

// minus returns the values of a that b lacks, counting repeats.
func minus(a, b []string) (rest []string) {
	count := map[string]int{}
	for _, value := range b {
		count[value]++
	}
	for _, value := range a {
		if count[value]--; count[value] < 0 {
			rest = append(rest, value)
		}
	}
	return rest
}

var lastPart = regexp.MustCompile(`[/?&#][^/?&#]*[/=]?$|^[A-Za-z_-]+$`)

// newly returns the difference as a probe under which just this value has appeared, such as the id in a new link.
func (d difference) newly(value string) (_ record.Probe, ok bool) {
	appeared := slices.Compact(d.appeared())
	if len(appeared) != 1 || slices.Contains(d.restored.Values, appeared[0]) {
		return record.Probe{}, false
	} else if appeared[0] == value {
		return d.Probe, true
	}
	before, after, found := CutAt(appeared[0], value)
	lead := lastPart.FindString(before)
	if !found || lead == "" || d.edited.Kind != Data || after != "" && !strings.ContainsAny(after[:1], "/?&#") {
		return record.Probe{}, false
	}
	p, group := d.Probe, `([^/?&#]+)`
	if guess.LooksLikeID(value) && strings.Trim(value, "0123456789") == "" {
		group = `(\d+)`
	}
	p.Regex = regexp.QuoteMeta(lead) + group
	return p, true
}

const maxLeftovers = 5

// leftovers says what reads otherwise at the end than before the first write.
func leftovers(before, after state) (lines []string) {
	differences := compare(after, before, "", nil)
	// Many probes read one change. Those of values and text tell it best, and the narrowest.
	rank := func(d difference) int {
		n := d.edited.Cost + len(d.edited.Values) + len(d.restored.Values)
		if d.Attr != "" {
			n += 1000
		}
		return n
	}
	slices.SortStableFunc(differences, func(a, b difference) int { return rank(a) - rank(b) })
	told := map[string]bool{}
	for _, d := range differences {
		old, now := d.vanished(), d.appeared()
		if len(old)+len(now) == 0 {
			old, now = d.restored.Values, d.edited.Values // in another order
		}
		news := false
		for _, value := range slices.Concat(old, now) {
			news, told[value] = news || !told[value] && value != "", true
		}
		if payload.IsToken(d.edited.Name) {
			old, now = []string{guess.Masked}, []string{guess.Masked}
		}
		if news && len(lines) < maxLeftovers && (d.Attr == "" || len(lines) == 0) {
			lines = append(lines, fmt.Sprintf("%s in %s was %.80q, and is %.80q",
				d.CSS+d.JSON, d.edited.Path(), strings.Join(old, ", "), strings.Join(now, ", ")))
		}
	}
	return lines
}

package served

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/rows"
)

// traces is what a test's writes would leave in an answer. A difference that matches none is somebody else's doing,
// or the passing of time.
type traces struct {
	// written has the values that the test put in place, and replaced those that it took away.
	written, replaced []string
	// typed has the written values that were both sent and stored.
	typed map[string]bool
	// fields has the names of the fields that it sent, and of the columns that it changed.
	fields map[string]bool
	// counts has by how many rows it changed the size of a table.
	counts map[int]bool
	// anything says that a write was accepted and no watched data changed, so that it may have done anything.
	anything, deletes bool
	// watched says that some row or file changed.
	watched bool
}

// A shorter value is found in any page, and a longer one by its beginning. So many of each kind are looked for.
const (
	shortestValue, longestValue = 3, 60
	maxValues                   = 200
)

func (c *Check) traces(r *place.Result) traces {
	t := traces{typed: map[string]bool{}, fields: map[string]bool{}, counts: map[int]bool{}}
	sent, written, kept, sizes := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]int{}
	ownSession := false
	for _, w := range c.writes {
		if req := w.request; w.Status >= http.StatusBadRequest {
			continue
		} else if guess.SessionState.In(req.URL.Path+" "+req.Which()) || guess.Querying.In(req.Purpose()) {
			ownSession = true
			continue
		}
		t.anything, t.deletes = true, t.deletes || payload.Deletes(w.request.Verb, w.request.URL)
		for _, change := range payload.SentChanges(w.request) {
			t.fields[fieldKey(change.Field)] = true
			for _, value := range change.Values {
				sent[shorten(value)], written[shorten(value)] = true, true
			}
		}
	}
	for _, row := range r.Undone {
		sizes[row.Table] += map[rows.Change]int{rows.Inserted: 1, rows.Deleted: -1}[row.Change]
		for _, cell := range row.Cells {
			old, now := shorten(textOf(cell.Old)), shorten(textOf(cell.New))
			if kept[old] = true; textOf(cell.Old) != textOf(cell.New) || (cell.Old == nil) != (cell.New == nil) {
				written[now], t.typed[now], t.replaced = true, sent[now], append(t.replaced, old)
				t.fields[fieldKey(cell.Column)] = t.fields[fieldKey(cell.Column)] || row.Change == rows.Updated
			}
		}
	}
	for _, size := range sizes {
		t.counts[size] = size != 0
	}
	t.written = distinctive(slices.DeleteFunc(slices.Collect(maps.Keys(written)), func(v string) bool { return kept[v] }))
	t.replaced = distinctive(t.replaced)
	if ownSession {
		t.counts = nil // it may be the cart's
	}
	t.watched = len(r.Undone)+len(r.Files) > 0
	t.anything = t.anything && !ownSession && !t.watched && c.Rules.Exclusive()
	return t
}

func textOf(cell *string) string { return *cmp.Or(cell, new("")) }

func fieldKey(name string) string { return strings.Join(guess.Split(guess.Leaf(name)), "") }

// shorten returns the first line of a value, as a page would show it, or the first words of a long one.
func shorten(value string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(value), "\n")
	line = strings.Join(strings.Fields(line), " ")
	if cut := strings.LastIndex(line[:min(len(line), longestValue)], " "); len(line) > longestValue && cut > 0 {
		return line[:cut]
	}
	return line
}

func distinctive(values []string) []string {
	values = slices.DeleteFunc(values, func(v string) bool {
		return len(v) < shortestValue || guess.IsConstant(v) || guess.IsClock(v)
	})
	slices.Sort(values)
	values = slices.Compact(values)
	return values[:min(len(values), maxValues)]
}

// in returns the differences between two states that the writes explain. untouched says that the first is from before
// all of them.
func (t traces) in(before, after jsondoc.Object, untouched bool) (explained jsondoc.Places) {
	was, is := valuesIn(before), valuesIn(after)
	more := slices.DeleteFunc(slices.Clone(t.written), func(v string) bool {
		return occurrences(is, v) <= occurrences(was, v)
	})
	gone := slices.DeleteFunc(slices.Clone(t.replaced), func(v string) bool { return occurrences(is, v) > 0 })
	for _, d := range jsondoc.Diff(before, after) {
		old, now := valuesIn(d.Old), valuesIn(d.New)
		part, leaf := d.Path[0].Key, d.Path[len(d.Path)-1].Key
		switch {
		case slices.ContainsFunc(more, func(v string) bool { return occurrences(now, v) > 0 }),
			slices.ContainsFunc(gone, func(v string) bool { return occurrences(old, v) > 0 }):
		case !untouched && (d.Kind != jsondoc.Replaced || before["status"] != after["status"]):
			continue // the earlier writes' undo may have done that
		case part == "status":
		case jsondoc.IsScalar(d.Old) && jsondoc.IsScalar(d.New) && (guess.IsClock(old) || guess.IsClock(now)):
			continue
		case t.anything && untouched && (d.Kind != jsondoc.Removed || part != "text" || t.deletes):
		case untouched && part != "text" && d.Kind == jsondoc.Replaced && t.fields[fieldKey(leaf)]:
		case untouched && d.Kind == jsondoc.Replaced && t.counts[growth(old, now)]:
		default:
			continue
		}
		explained.Add(d)
	}
	return explained
}

// growth returns by how much the one number that differs between two texts has grown, or 0.
func growth(old, now string) (by int) {
	was, is := strings.FieldsFunc(old, isSeparator), strings.FieldsFunc(now, isSeparator)
	for i := range min(len(was), len(is)) {
		from, fromErr := strconv.Atoi(was[i])
		to, toErr := strconv.Atoi(is[i])
		if was[i] != is[i] && (fromErr != nil || toErr != nil || by != 0) {
			return 0
		}
		by += to - from
	}
	return by
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("()[]:,", r) }

// stays returns the written values that are served as often after the undo as just before it, in an answer that
// shows no sign of the undo. known has all that was served before the writes.
func (t traces) stays(during, after jsondoc.Object, known string) []string {
	was, is := valuesIn(during), valuesIn(after)
	if slices.ContainsFunc(t.replaced, func(v string) bool { return occurrences(is, v) > occurrences(was, v) }) ||
		slices.ContainsFunc(t.written, func(v string) bool { return occurrences(is, v) < occurrences(was, v) }) {
		return nil // it has followed the undo
	}
	return slices.DeleteFunc(slices.Clone(t.written), func(v string) bool {
		return occurrences(is, v) == 0 || occurrences(known, v) > 0 || !t.typed[v]
	})
}

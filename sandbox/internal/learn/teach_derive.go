package learn

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// derivation turns one edit and its undo into a record.
type derivation struct {
	demonstration    *Demonstration
	edit, undo       *payload.Request
	edited, restored state
	// page is the one that sent the edit, and ids are the edit's.
	page        string
	ids         IDs
	differences []difference

	record policy.Draft
	// made has the ids that the undo takes from watches.
	made IDs
	// moved has the columns that the undo takes old values from.
	moved []Column
	// lookups names the watches that are read just before the undo, and so prove nothing.
	lookups map[record.Probe]string
	// proven says that a watch shows the edit.
	proven bool
	errs   []error
}

func derive(l *Demonstration, edit, undo *Step, end state) (_ policy.Draft, why string, _ error) {
	for _, s := range []*Step{edit, undo} {
		if a := s.Answer.Load(); a != nil && a.Status >= http.StatusBadRequest {
			return policy.Draft{}, "", fmt.Errorf("%s was answered with %d", s.Request, a.Status)
		}
	}
	page, _ := l.Trail.Page(edit.Request.Page)
	match, vars := patternFor(edit.Request, l.App, page, edit.before.second)
	d := &derivation{
		demonstration: l, edit: edit.Request, undo: undo.Request.Unbatched(), edited: undo.before, restored: end,
		page: page.Path, ids: IDsOf(edit.Request, vars), lookups: map[record.Probe]string{},
		record: policy.Draft{Match: []string{match}, Watch: map[string]record.Probe{}},
	}
	if d.needsNoRule(edit.Preview) {
		return d.record, "it needs no rule: " + edit.Preview.Plan, nil
	}
	d.differences = d.reverted(edit.before)
	if len(d.differences) == 0 {
		return d.record, "", errors.New("nothing that the pages have read shows the edit, " +
			"so no undo could be checked; open a page that shows it before you make it, and again afterwards")
	}
	why = d.deriveUndo()
	d.linkTokens()
	if !d.proven {
		d.addProof()
	}
	return d.record, why, errors.Join(d.errs...)
}

// needsNoRule reports whether the person undid the edit as a rollback would by itself.
func (d *derivation) needsNoRule(t *Preview) bool {
	switch {
	case t == nil || t.Doubt(d.edit) != nil:
		return false
	case t.Creates:
		return d.undo.Verb == http.MethodDelete
	}
	return d.sameOperation() && len(t.Changes) > 0
}

// reverted returns what the edit changed and its undo changed back, where another run could read that too.
// A history or a time of modification does not come back, and so could never prove an undo.
func (d *derivation) reverted(before state) []difference {
	lasting := map[record.Probe]bool{}
	for _, c := range compare(d.restored, before, d.page, d.ids) {
		lasting[c.Probe] = true
	}
	return slices.DeleteFunc(compare(d.edited, d.restored, d.page, d.ids), func(c difference) bool {
		ofThisRun := false
		same := func(known *Document) bool { return known.Path == c.edited.Path() }
		if !slices.ContainsFunc(before.second, same) {
			MapURL(c.From, func(_, value string) string {
				ofThisRun = ofThisRun || guess.LooksLikeID(value)
				return value
			})
		}
		return lasting[c.Probe] || ofThisRun
	})
}

func (d *derivation) fail(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(d.errs, func(known error) bool { return known.Error() == err.Error() }) {
		d.errs = append(d.errs, err)
	}
}

// samePlace reports whether the undo has the edit's verb and path.
func (d *derivation) samePlace() bool {
	return d.edit.Verb == d.undo.Verb && pattern.Path(d.edit.URL) == pattern.Path(d.undo.URL)
}

func (d *derivation) sameOperation() bool { return d.samePlace() && d.edit.Which() == d.undo.Which() }

// best returns the cheapest difference that suits, and that its probe bears out.
func (d *derivation) best(cost func(difference) (n int, suits bool)) (difference, bool) {
	type ranked struct {
		difference
		cost int
	}
	var all []ranked
	for _, candidate := range d.differences {
		if n, suits := cost(candidate); suits {
			all = append(all, ranked{candidate, n + candidate.edited.Cost})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return a.cost - b.cost })
	for _, candidate := range all[:min(len(all), maxDerivations)] {
		if candidate.holds(d.ids) {
			return candidate.difference, true
		}
	}
	return difference{}, false
}

const maxDerivations = 30

// watch adds a probe under this name, or under one like it, and returns the name.
func (d *derivation) watch(name string, p record.Probe) string {
	for known, existing := range d.record.Watch {
		if existing == p && d.lookups[p] != known {
			return known
		}
	}
	return d.addWatch(name, p)
}

func (d *derivation) addWatch(name string, p record.Probe) string {
	if !policy.IsPlain(name) {
		name = strings.Join(guess.Split(name), "-")
	}
	if name == "" {
		name = "state"
	}
	free := name
	for n := 2; d.record.Watch[free] != (record.Probe{}); n++ {
		free = fmt.Sprint(name, n)
	}
	d.record.Watch[free] = p
	return free
}

// addProof watches the difference that has most to do with the two requests, for an undo that takes nothing from one.
func (d *derivation) addProof() {
	var values []string
	for _, req := range []*payload.Request{d.edit, d.undo} {
		values = append(values, req.Purpose())
		for _, f := range req.Arguments() {
			values = append(values, f.Value)
		}
	}
	proof, ok := d.best(func(c difference) (int, bool) {
		n := min(len(c.edited.Values)+len(c.restored.Values), 12)
		changed := strings.Join(slices.Concat(c.appeared(), c.vanished()), " ")
		same := strings.Join(minus(c.restored.Values, c.vanished()), " ")
		shown := func(v string) bool { return Mentions(changed, v) && !Mentions(same, v) }
		if !slices.ContainsFunc(values, shown) {
			n += 8
		}
		if !d.isAboutEdit(c.edited) {
			n += 15
		}
		if !SharesWord(c.edited.Name, d.edit.Purpose()+" "+path.Base(d.edit.URL.Path)) {
			n += 6
		}
		vanishes := len(c.edited.Values) == 0 || len(c.restored.Values) == 0
		if c.edited.Object != "" && c.edited.Kind != Switch && vanishes {
			n += 6 // something else may have come and gone under the same number
		}
		if c.edited.Kind == Text && strings.Trim(changed, "0123456789 ") == "" {
			n += 10 // a count, which other people move too
		}
		return n, true
	})
	if !ok {
		d.fail("no probe was found that tells the edit from its undo")
		return
	}
	d.watch(guess.Leaf(proof.edited.Name), proof.Probe)
}

// isAboutEdit reports whether a column follows the edit's object, so that it will follow another's too.
func (d *derivation) isAboutEdit(c Column) bool {
	return len(d.ids) == 0 || slices.ContainsFunc(d.ids, c.About)
}

// watchOthers adds the fields that this edit sent unchanged, since the next may change them.
// The undo must send the others as the write sent them: the unwatched, and those that are only shown as text,
// which may be shortened or formatted.
func (d *derivation) watchOthers() (shown, unwatched []string) {
	cover, _ := CoverBeside(d.edit, d.ids, d.page, d.restored.second, d.moved)
	for _, f := range d.edit.Arguments() {
		name := d.edit.Plain(f.Name)
		_, known := d.record.Watch[name]
		c, found := cover.Columns[name]
		picks := slices.ContainsFunc(d.ids, func(id ID) bool {
			about := func(moved Column) bool { return moved.About(id) }
			return id.Field == f.Name && (id.Own || c.Kind == Hidden || slices.ContainsFunc(d.moved, about))
		})
		switch {
		case known, picks, slices.Contains(cover.Context, name):
		case found && c.Shows(d.undo.Lookup(name)):
			if d.record.Watch[name] = c.Probe; c.Kind == Text {
				shown = append(shown, name)
			}
		case !slices.Contains(unwatched, name) && slices.Equal(d.edit.Lookup(name), d.undo.Lookup(name)):
			unwatched = append(unwatched, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cover.Columns)) {
		_, known := d.record.Watch[name]
		if c := cover.Columns[name]; !known && c.Kind == Switch && len(c.Values) == 0 &&
			len(d.edit.Resolve(name))+len(d.undo.Resolve(name)) == 0 {
			d.record.Watch[name] = c.Probe // a box that is not checked, and so was not sent
		}
	}
	return shown, unwatched
}

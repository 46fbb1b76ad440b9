package rule

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
)

// Plan sends the rule's request. It sends a second one only where a DELETE was turned down:
// many servers read no form, so no token, from its body.
func (u *Undoer) Plan(ctx context.Context, j *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	// A watch that sets no field is the proof for the write's form or document, which undoes it.
	provesOnly := u.Rule == nil && !toggles(j.Write) && !u.SetsFields()
	refusedOnce := len(a.Earlier) == 1 && a.Earlier[0].Status/100 == 4
	overrides := refusedOnce && u.Creates() && u.Rule.Verb == http.MethodDelete && u.Body.IsForm()
	related := slices.ContainsFunc(u.Relate(j, a.Now.State, a.Back), func(c undo.Relation) bool {
		return c != undo.Unasked
	})
	if provesOnly || !related || len(a.Earlier) > 0 && !overrides && !u.precondition.Failed(a.Earlier) {
		return nil, nil
	}
	vars := u.vars(j.Write)
	u.addWatched(vars, a.Now.State, a.Back)
	if err := u.checkOwner(ctx, j, a.Now, vars); err != nil {
		return nil, err
	}
	if err := u.lookUp(ctx, j, vars); err != nil {
		return nil, err
	}
	q, err := u.request(ctx, j, vars)
	if err != nil {
		return nil, err
	}
	if overrides {
		q.Method, q.Body.Encoding = http.MethodPost, payload.Form
		setField(&q.Body, "_method", http.MethodDelete)
	}
	if finds, _ := a.Now.Detail.([]find); len(finds) > 0 && finds[0].page.URL.String() == q.URL.String() &&
		u.SetsFields() && q.Body.Encoding == payload.JSON {
		u.precondition.Apply(q.Header, finds[0].page, a.Earlier)
	}
	plan, err := j.Sending(ctx, q, a.Back)
	return plan.Noting(&u.refused), err
}

// vars returns the template values that the request and its answer give.
func (u *Undoer) vars(write *undo.Write) record.Vars {
	vars := record.Vars{}
	maps.Copy(vars, u.Vars)
	for _, l := range u.Lookups {
		vars["now."+l.Name] = "" // a token says nothing about which object a URL names
	}
	if r := write.Result; r != nil && r.Location != "" {
		vars["location"] = r.Location
	} else if address, _ := create.Named(write); address != nil {
		vars["location"] = address.String()
	}
	return vars
}

// varsWithNew returns those values, with this one as a watch's new value.
func (u *Undoer) varsWithNew(write *undo.Write, w *Watch, value string) record.Vars {
	vars := u.vars(write)
	vars["new"], vars["new."+w.Name] = value, value
	return vars
}

// addWatched adds the template values that the watches give, for taking these differences back.
func (u *Undoer) addWatched(vars record.Vars, state any, back []jsondoc.Change) {
	for _, w := range u.Watches {
		var appeared []any
		taken := false
		for _, d := range back {
			taken = taken || d.Path[0].Key == w.Name
			if d.Path[0].Key == w.Name && d.Kind == jsondoc.Added && w.Field == "" {
				appeared = append(appeared, valueIn(d.New))
			}
		}
		// Where someone else has been, their value is the one to send. So is a token that has changed.
		old, now := w.valueOf(w.Old), w.textsIn(state)
		if !taken && w.Field != "" {
			old = state.(jsondoc.Object)[w.Name]
		} else if !taken && !slices.Equal(now, w.Old.Values) {
			old = w.valueOf(record.Reading{Values: now})
		} else if w.Field != "" && len(now) == 1 {
			appeared = []any{state.(jsondoc.Object)[w.Name]}
		}
		vars["old"], vars["old."+w.Name] = old, old
		if len(distinct(undo.Texts(appeared))) == 1 {
			vars["new"], vars["new."+w.Name] = appeared[0], appeared[0]
		}
	}
}

func cannotMake(err error) error {
	return &undo.Unreadable{Reason: "the undo cannot be made: " + err.Error()}
}

// target returns the rule's URL, filled in.
func (u *Undoer) target(c *undo.Client, vars record.Vars) (*url.URL, error) {
	template := u.Rule.URL
	// "{location}/delete" must not get a query or a second slash in its middle.
	name, rest, ok := strings.Cut(strings.TrimPrefix(template, "{"), "}/")
	if ok && template[0] == '{' && vars[name] != nil {
		start, _, _ := strings.Cut(jsondoc.Text(vars[name]), "?")
		vars = maps.Clone(vars)
		vars[name], template = strings.TrimRight(start, "/"), "{"+name+"}/"+rest
	}
	filled, err := vars.URL(template)
	if err != nil {
		return nil, cannotMake(err)
	}
	address, err := c.App.Resolve(filled)
	if err != nil {
		return nil, cannotMake(err)
	}
	return address, nil
}

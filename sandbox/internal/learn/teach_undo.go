package learn

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// deriveUndo writes the undo, with the watches that it takes values from, and says what it does.
func (d *derivation) deriveUndo() (why string) {
	d.headerToken()
	page, _ := d.demonstration.Trail.Page(d.undo.Page)
	document := find(d.edited.second, page)
	action := d.undo.Speaks(payload.ServerAction)
	form := d.formOf(document)
	switch {
	case action && !d.sameOperation():
		d.press(document)
		return "it is undone by a form's button, since a server action's id changes with each build"
	case form != nil:
		d.submit(page.Path, form)
		return "it is undone by submitting a form"
	case d.sameOperation():
		return d.replay()
	}
	d.send()
	return "it is undone by another request"
}

// formOf returns the form that the undo submitted, if that is the only one that its page posts to itself.
func (d *derivation) formOf(page *Document) (form *htmlform.Form) {
	at, err := d.undo.URL.Parse(d.undo.Page)
	if page == nil || err != nil || !d.undo.Navigates || d.undo.Operation != nil || d.undo.Method != http.MethodPost {
		return nil
	}
	for _, f := range htmlform.Parse(page.Body, at) {
		if f.Method == http.MethodPost && len(f.Buttons) > 0 && pattern.Path(f.Action) == pattern.Path(d.undo.URL) {
			if form != nil || pattern.Path(f.Action) != pattern.Path(at) {
				return nil
			}
			form = f
		}
	}
	return form
}

func (d *derivation) pageTemplate(page string) string {
	if page == d.page {
		return "{page}"
	}
	return d.address(page)
}

// submit sets what the person changed in the form as it was served.
func (d *derivation) submit(page string, form *htmlform.Form) {
	undo := &policy.DraftUndo{Submit: d.pageTemplate(page), Set: jsondoc.Object{}}
	isFile := func(f payload.Field) bool { return f.File }
	sent := payload.Group(slices.DeleteFunc(slices.Clone(d.undo.Body.Fields), isFile))
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		control, first := form.Control(name), form.Buttons[0]
		served := control != nil &&
			(control.Type == "hidden" || slices.EqualFunc(control.Values, sent[name], guess.SameText))
		if !served && !payload.IsToken(name) && (name != first.Name || sent.Get(name) != first.Value) {
			undo.Set[d.key(name)] = d.values(name, sent[name])
		}
	}
	for _, control := range form.Controls {
		if control.Choice() && len(control.Values) > 0 && !sent.Has(control.Name) && !control.Disabled {
			undo.Set[d.key(control.Name)] = []any{}
		}
	}
	d.record.Undo = undo
}

// press finds the button of the undo's server action, in a form that works without script.
func (d *derivation) press(page *Document) {
	if page == nil {
		d.fail("the page that sent the undo cannot be read")
		return
	}
	undo := &policy.DraftUndo{Submit: d.pageTemplate(page.Path), Set: jsondoc.Object{}}
	var ids IDs
	for _, f := range d.undo.Arguments() {
		name := d.undo.Plain(f.Name)
		template := jsondoc.Text(d.value(name, f.Value))
		if id, ok := slices.Concat(d.made, d.ids).Find(f.Value); ok && id.Template() == template {
			ids = append(ids, id)
		} else if d.undo.Body.IsForm() && !isPlace(name) {
			undo.Set[name] = template
		}
	}
	css, ok := page.Button(d.undo.Control, ids)
	if !ok {
		d.fail("the undo is a server action, whose id changes with each build, and %s has no form that calls it "+
			"without script; give the application a form for it, or name its database in the policy", page.Path)
	}
	undo.Click, d.record.Undo = css, undo
}

func isPlace(name string) bool { return strings.Trim(name, "0123456789") == "" }

// replay writes an undo that is the edit with other values. Where all are old values, the watches say it all.
func (d *derivation) replay() (why string) {
	set, constant := jsondoc.Object{}, false
	var names []string
	for _, req := range []*payload.Request{d.undo, d.edit} {
		for _, f := range req.Arguments() {
			names = append(names, req.Plain(f.Name))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		was, is := d.edit.Lookup(name), d.undo.Lookup(name)
		if slices.Equal(was, is) {
			continue
		}
		if set[name] = d.values(name, is); set[name] == "{sent."+name+"}" { // the client's time
			delete(set, name)
			continue
		}
		if text := jsondoc.Text(set[name]); text != "{old."+name+"}" {
			constant = true
			// An undo that is the same every time is right for this one value only.
			if !strings.Contains(text, "{") && len(was) == 1 && policy.IsPlain(was[0]) {
				d.record.Match[0] += policy.Condition(name, was[0])
			}
		}
	}
	values := len(set)
	d.tokens(set)
	if len(set) == 0 {
		d.record.Undo = &policy.DraftUndo{Send: d.edit.Verb + " {url}"}
		return "it is undone by sending it again"
	}
	known := maps.Clone(d.record.Watch)
	why = "it is undone by a replay with the old values"
	shown, unwatched := d.watchOthers()
	if len(shown) > 0 {
		why += "; a change to " + strings.Join(shown, ", ") + " would be reported, and not undone"
	}
	if len(unwatched) > 0 {
		why += "; a change to " + strings.Join(unwatched, ", ") + " would not be seen"
	}
	if constant || len(shown) > 0 || len(set) > min(values, len(known)) {
		for name := range d.record.Watch {
			if _, ok := known[name]; !ok && !slices.Contains(shown, name) {
				set[name] = "{old." + name + "}"
			}
		}
		d.record.Undo = &policy.DraftUndo{Send: d.edit.Verb + " {url}", Set: set}
	}
	return why
}

// send writes the undo as a request of its own.
func (d *derivation) send() {
	set, inherits := jsondoc.Object{}, d.samePlace() && payload.SameURL(d.edit.URL, d.undo.URL)
	switch doc := d.undo.Body.Doc.(type) {
	case nil:
		if d.undo.Body.Encoding == payload.Opaque || slices.ContainsFunc(d.undo.Body.Fields, isUpload) {
			d.fail("the undo uploads a file, which a rule cannot do")
		}
		sent := payload.Group(d.undo.Body.Fields)
		for _, name := range slices.Sorted(maps.Keys(sent)) {
			same := inherits && slices.Equal(sent[name], d.edit.Exact(name))
			if !same && name != "_method" && !payload.IsToken(name) {
				set[d.key(name)] = d.values(name, sent[name])
			}
		}
		// The edit's own button would have the server do the edit again.
		for _, f := range d.edit.Body.Fields {
			if inherits && d.undo.Navigates && !sent.Has(f.Name) && !payload.IsToken(f.Name) {
				set[f.Name] = []any{}
			}
		}
	case jsondoc.Object:
		edit, _ := d.edit.Body.Doc.(jsondoc.Object)
		for _, key := range jsondoc.Keys(doc) {
			same := inherits && jsondoc.Equal(doc[key], edit[key]) && !d.undo.Speaks(payload.GraphQL)
			if !same && !payload.IsToken(key) && (key != "id" || !d.undo.Speaks(payload.JSONRPC)) {
				set[key] = d.tree(key, doc[key])
			}
		}
	default:
		d.fail("the undo's body is neither a form nor a JSON object, which is all that a rule can send")
	}
	own, _ := d.demonstration.Trail.Page(d.undo.URL.String())
	target := "{url}"
	if d.undo.URL.String() != d.edit.URL.String() {
		target = d.address(own.Path)
	}
	d.tokens(set) // by now, the ids that pick them are known
	d.record.Undo = &policy.DraftUndo{Send: d.undo.Verb + " " + target, Set: set}
	d.matchBothWays()
}

func isUpload(f payload.Field) bool { return f.File && f.Value != "" }

// matchBothWays lets the record match the undo too, where the page offers whichever of the two is due.
func (d *derivation) matchBothWays() {
	edit, undo := pattern.Segments(d.edit.URL), pattern.Segments(d.undo.URL)
	n := len(edit) - 1
	if n < 0 || len(undo) != len(edit) || !slices.Equal(edit[:n], undo[:n]) || d.edit.Verb != d.undo.Verb {
		return
	}
	id, ok := d.made.Find(undo[n])
	i := slices.IndexFunc(d.differences, func(c difference) bool {
		p := d.record.Watch[strings.TrimPrefix(id.Name, "new.")]
		p.Regex = ""
		return c.Probe == p && Mentions(strings.Join(c.vanished(), " "), edit[n])
	})
	if start, found := strings.CutSuffix(d.record.Match[0], "/"+edit[n]); ok && i >= 0 && found {
		d.record.Match = append(d.record.Match, start+"/"+undo[n])
	}
}

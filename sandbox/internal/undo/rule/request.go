package rule

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// request builds the undo: the rule's, or the held request with the old values.
func (u *Undoer) request(ctx context.Context, j *undo.Job, vars record.Vars) (q undo.Request, err error) {
	write, set := j.Write, jsondoc.Object{}
	if u.Rule == nil {
		for _, w := range u.Watches {
			if w.Field != "" {
				set[w.Field] = vars["old."+w.Name]
			}
		}
		q = u.replay(write, write.Target(), set)
		q.Given = jsondoc.Keys(set)
		return q, nil
	}
	for key, template := range u.Rule.Set {
		name, err := vars.Text(key)
		if err == nil {
			set[name], err = vars.Value(template)
		}
		if err != nil {
			return q, cannotMake(err)
		}
	}
	given := u.given(write, set, vars)
	address, err := u.target(j.Client, vars)
	switch {
	case err != nil:
	case u.Rule.Verb == "":
		var button record.Probe
		if button, err = vars.Probe(record.Probe{CSS: u.Rule.Click}); err != nil {
			return q, cannotMake(err)
		}
		q, err = u.submit(ctx, j, address, button.CSS, set)
	case u.Rule.Verb == write.Verb && payload.SameURL(address, write.Target()) && set["query"] == nil:
		q = u.replay(write, address, set)
		q.Repeats = false
	default:
		q = u.send(write, address, set)
	}
	q.Given = given
	return q, err
}

// given returns the fields that the rule gives a value. A token's that it spells out is a placeholder for a fresh one.
func (u *Undoer) given(write *undo.Write, set jsondoc.Object, vars record.Vars) []string {
	templates := jsondoc.Object{}
	for name := range set {
		templates[name] = u.Rule.Set[name]
	}
	_, query, _ := strings.Cut(u.Rule.URL, "?")
	inQuery, _ := url.ParseQuery(query) // what it cannot parse is sent as it is
	for name := range inQuery {
		templates[name] = inQuery.Get(name)
	}
	return slices.DeleteFunc(jsondoc.Keys(templates), func(name string) bool {
		filled := slices.ContainsFunc(record.Names(jsondoc.Text(templates[name])), func(v string) bool {
			return vars[v] != nil
		})
		return !filled && guess.IsCSRF(name) && (write.CSRF.Probe != nil || !guess.MayBeData(name))
	})
}

// send builds a request to another URL or with another verb, in the manner of the held one.
func (u *Undoer) send(write *undo.Write, address *url.URL, set jsondoc.Object) undo.Request {
	q := undo.Request{Method: u.Rule.Verb, URL: address, Header: http.Header{}}
	if pattern.OriginOf(address) == pattern.OriginOf(write.Target()) {
		maps.Copy(q.Header, write.Header.Clone())
		maps.DeleteFunc(q.Header, func(name string, _ []string) bool { return strings.Contains(name, "Method") })
	}
	q.Body = payload.Body{Encoding: payload.Form, Charset: u.Body.Charset}
	speaksJSON := strings.Contains(write.Header.Get("Accept"), "json") ||
		slices.ContainsFunc(u.Watches, func(w *Watch) bool { return w.Probe.JSON != "" })
	if u.Body.Encoding == payload.JSON || !u.Body.IsForm() && speaksJSON {
		q.Body = payload.Body{
			Encoding: payload.JSON, Type: cmp.Or(u.Body.Type, "application/json"), Doc: jsondoc.Object{},
		}
	}
	for _, f := range u.Body.Flat() {
		if _, given := set[f.Name]; guess.IsCSRF(f.Name) && !given && !address.Query().Has(f.Name) {
			set[f.Name] = f.Value
		}
	}
	switch {
	case payload.IsRead(q.Method):
		query := address.Query()
		for name, value := range set {
			query[name] = undo.Texts(value)
		}
		address.RawQuery, q.Body = query.Encode(), payload.Body{}
	case len(set) == 0 && q.Method == http.MethodDelete:
		q.Body = payload.Body{}
	case q.Body.IsForm() && q.Method != http.MethodPost && len(set) > 0 && write.Method != write.Verb:
		set["_method"], q.Method = q.Method, http.MethodPost
		fallthrough
	default:
		for _, name := range jsondoc.Keys(set) {
			setField(&q.Body, name, set[name])
		}
	}
	return q
}

// replay returns the held request with some fields set.
func (u *Undoer) replay(write *undo.Write, address *url.URL, set jsondoc.Object) undo.Request {
	held := &payload.Request{Body: u.Body}
	q := write.AsHeld(address, u.Body)
	q.Body.Fields, q.Body.Doc = slices.Clone(u.Body.Fields), jsondoc.Clone(u.Body.Doc)
	if !q.Body.IsForm() && q.Body.Encoding != payload.JSON {
		q.Body = payload.Body{}
	}
	for _, name := range jsondoc.Keys(set) {
		if query := address.Query(); query.Has(name) || payload.IsRead(q.Method) {
			query[name] = spelledLike(query[name], set[name])
			if address.RawQuery = query.Encode(); len(held.Exact(name)) == 0 {
				continue
			}
		}
		if q.Body.Encoding == payload.None {
			q.Body.Encoding = payload.Form
		}
		full := name
		if names := held.Resolve(name); len(names) == 1 {
			full = names[0]
		}
		setField(&q.Body, full, set[name])
	}
	return q
}

// spelledLike writes a list as the page did: as one JSON array, joined by commas, or value by value.
func spelledLike(sent []string, value any) []string {
	values := undo.Texts(value)
	if _, isList := value.([]any); !isList || len(sent) != 1 {
		return values
	}
	if like, err := jsondoc.Parse([]byte(sent[0])); err == nil && strings.HasPrefix(sent[0], "[") {
		return []string{jsondoc.Text(undo.TypedLike(like, values))}
	} else if strings.Contains(sent[0], ",") {
		return []string{strings.Join(values, ",")}
	}
	return values
}

// setField sets the JSON value with a dotted name, or a form field. A field keeps its place: a later one may refer to
// it.
func setField(body *payload.Body, name string, value any) {
	if !body.IsForm() {
		body.Doc = setPath(body.Doc, name, value)
		return
	}
	var order []string
	for _, f := range body.Fields {
		order = append(order, f.Name)
	}
	values := spelledLike(payload.Group(body.Fields)[name], value)
	body.Fields = slices.DeleteFunc(body.Fields, func(f payload.Field) bool { return f.Name == name })
	for _, text := range values {
		body.Fields = append(body.Fields, payload.Field{Name: name, Value: text})
	}
	// What the request lacked goes ahead of the root part of a React server action, which ends its form.
	if last := len(order) - 1; last > 0 && order[last] == "0" && !slices.Contains(order, name) {
		order = slices.Insert(order, last, name)
	}
	body.Fields = payload.InOrder(body.Fields, order)
}

func setPath(doc any, name string, value any) any {
	key, rest, nested := strings.Cut(name, ".")
	if items, ok := doc.([]any); ok {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			if nested {
				items[i] = setPath(items[i], rest, value)
			} else {
				items[i] = typedLike(items[i], value)
			}
			return items
		}
	}
	o, ok := doc.(jsondoc.Object)
	if !ok {
		o = jsondoc.Object{}
	}
	if like, present := o[name]; nested && !present {
		o[key] = setPath(o[key], rest, value)
	} else {
		o[name] = typedLike(like, value)
	}
	return o
}

// typedLike gives what a page showed as text the type that the request had.
func typedLike(like, value any) any {
	items, isList := value.([]any)
	_, isText := value.(string)
	text, likeText := like.(string)
	_, likeTruth := like.(bool)
	switch {
	case likeTruth && isList && len(items) == 0: // no box is checked
		return false
	case isList && likeText:
		return undo.List(spelledLike([]string{text}, value))
	case like == nil || !isText && !isList || slices.ContainsFunc(items, isNotText):
		return value
	}
	return undo.TypedLike(like, undo.Texts(value))
}

func isNotText(value any) bool {
	_, ok := value.(string)
	return !ok
}

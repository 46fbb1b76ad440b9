package payload

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// Request is a held request, parsed. Where that holds operations, it may be one of them.
type Request struct {
	// Method is on the wire, and Verb is what the server will take it for.
	Method, Verb string
	URL          *url.URL
	Header       http.Header
	Page         string
	// Navigates says that the browser itself submitted a form, in its page's charset.
	Navigates bool
	// Control is the label of the control that was used just before, if one was.
	Control string
	// Prompted says that a control of this very page has been used, or a key pressed.
	Prompted bool
	// Filled has what script had put into blank controls of the page, before the test came to them.
	Filled url.Values
	Query  []Field
	Body   Body
	// Operation is set for one call of a protocol.
	Operation *Operation

	once   sync.Once
	fields []Field
	byName url.Values
}

var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// IsRead reports whether requests with this verb change nothing, by convention.
func IsRead(verb string) bool {
	return verb == http.MethodGet || verb == http.MethodHead || verb == http.MethodOptions
}

// Parse parses a request. After an error, the result still has all but the body.
func Parse(method string, u *url.URL, header http.Header, data []byte, partial bool) (*Request, error) {
	method = strings.ToUpper(method)
	r := &Request{Method: method, Verb: method, URL: u, Header: header}
	var queryErr, bodyErr error
	r.Query, queryErr = ParseQuery(u.RawQuery)
	if len(data) > 0 || partial || !IsRead(method) {
		r.Body, bodyErr = ParseBody(header.Get("Content-Type"), data, partial)
	}
	for _, err := range []error{r.override(), queryErr, bodyErr} {
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r *Request) override() error {
	var asked []string
	for _, name := range overrideHeaders {
		asked = append(asked, r.Header.Values(name)...)
	}
	for _, fields := range [][]Field{r.Query, r.Body.Fields} {
		for _, f := range fields {
			if strings.EqualFold(f.Name, "_method") {
				asked = append(asked, f.Value)
			}
		}
	}
	if doc, ok := r.Body.Doc.(map[string]any); ok {
		verb, _ := doc["_method"].(string)
		asked = append(asked, verb)
	}
	overridden := false
	for _, verb := range asked {
		// A server may ignore an override, so none makes a write a read.
		if verb = strings.ToUpper(strings.TrimSpace(verb)); verb == "" || IsRead(verb) {
			continue
		}
		if overridden && verb != r.Verb {
			err := fmt.Errorf("the request asks to be taken for both %s and %s", r.Verb, verb)
			r.Verb += " or " + verb // which no pattern names
			return err
		}
		r.Verb, overridden = verb, true
	}
	return nil
}

// Fields returns the fields of the query and of the body.
func (r *Request) Fields() []Field {
	r.once.Do(func() {
		r.fields = slices.Concat(r.Query, r.Body.Flat())
		if r.Operation != nil {
			r.fields = slices.DeleteFunc(r.fields, func(f Field) bool { return r.Operation.isEnvelope(f.Name) })
			r.fields = append(r.fields, r.Operation.Arguments...)
		}
		r.byName = Group(r.fields)
	})
	return r.fields
}

// Exact returns the values of the field with exactly this name. In an operation,
// the names of variables and arguments count too.
func (r *Request) Exact(name string) []string {
	if r.Operation != nil {
		if value, ok := r.naming(name); ok {
			return []string{value}
		}
		return r.Lookup(name)
	}
	r.Fields()
	return r.byName[name]
}

// Lookup returns the values of the field that a person would call name.
func (r *Request) Lookup(name string) []string {
	var values []string
	for _, full := range r.Resolve(name) {
		values = append(values, r.byName[full]...)
	}
	if values != nil {
		return values
	}
	if r.Operation != nil { // a policy may still name a part of the envelope
		return Group(r.envelope())[name]
	}
	return Group(positional("", r.Body.Doc))[name]
}

// envelope returns the fields that carry a call. Those of GraphQL are never taken for its arguments.
func (r *Request) envelope() []Field {
	if r.Speaks(GraphQL) {
		return nil
	}
	return slices.Concat(r.Query, r.Body.Flat())
}

// Resolve returns the full names of the fields that a person would call name.
func (r *Request) Resolve(name string) []string {
	fields := r.Fields()
	if _, ok := r.byName[name]; ok {
		return []string{name}
	}
	for _, spell := range []func(string) string{guess.Short, guess.Leaf, withoutFormPart} {
		var names []string
		for _, f := range fields {
			if spell(f.Name) == name {
				names = append(names, f.Name)
			}
		}
		if names != nil {
			slices.Sort(names)
			return slices.Compact(names)
		}
	}
	return nil
}

// Plain returns the shortest name that means this field and no other.
func (r *Request) Plain(full string) string {
	for _, name := range []string{guess.Leaf(withoutFormPart(full)), guess.Short(full)} {
		if slices.Equal(r.Resolve(name), []string{full}) {
			return name
		}
	}
	return full
}

// String describes the request to a person.
func (r *Request) String() string {
	if r.Operation != nil && len(r.Selectors()) > 0 {
		named := r.Selectors()[0]
		return fmt.Sprintf("%s %s (%s=%s)", r.Verb, r.URL, named.Name, named.Value)
	}
	return r.Verb + " " + r.URL.String()
}

// All yields the names and values of Fields.
func (r *Request) All(yield func(name, value string) bool) {
	for _, f := range r.Fields() {
		if !yield(f.Name, f.Value) {
			return
		}
	}
}

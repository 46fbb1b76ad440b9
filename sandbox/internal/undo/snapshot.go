package undo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

// Record is a record of the policy that matched a request.
type Record struct {
	Name string
	// Request is the request or, for GraphQL, the mutation that matched.
	Request *payload.Request
	Vars    map[string]string
	Fields  []string
	Ignore  []string
	Watch   map[string]probe.Probe
	Undo    *Rule
	CSRF    *probe.Probe
	Custom  *Custom
}

// HasRule reports whether the record says itself how it is undone.
func (r Record) HasRule() bool { return len(r.Watch) > 0 || r.Undo != nil || r.Custom != nil }

// Source is something that the test read, and that may have held the form.
type Source struct {
	URL    string      `json:"url"`
	Header http.Header `json:"header,omitempty"`
}

// planner takes one snapshot.
type planner struct {
	*Client
	w      *Write
	req    *payload.Request
	recent []Source
	fields []string
	ignore []string
	ruled  bool       // a rule covers what cannot be read
	form   *foundForm // once it is found
}

// Snapshot reads the record as the server has it, and works out what req would
// change. recent lists what the test has read, newest first. The error is an
// *Unreadable when the write could not be undone.
func Snapshot(ctx context.Context, c *Client, req *payload.Request, records []Record, recent []Source) (*Write, error) {
	w := &Write{Method: req.Method, Verb: req.Verb, URL: withoutFragment(req.URL), Header: OwnHeaders(req.Header)}
	if page, err := url.Parse(req.Page); err == nil && c.App.Contains(page) {
		w.Page = withoutFragment(page)
	}
	p := &planner{Client: c, w: w, req: req, recent: recent}
	for _, record := range records {
		p.fields, p.ignore = append(p.fields, record.Fields...), append(p.ignore, record.Ignore...)
		p.ruled = p.ruled || record.HasRule()
		if !slices.Contains(w.Records, record.Name) {
			w.Records = append(w.Records, record.Name)
		}
		if record.CSRF != nil {
			w.CSRF.Probe = record.CSRF
		}
	}

	err := p.read(ctx, records)
	if unreadable := new(Unreadable); p.ruled && errors.As(err, &unreadable) {
		w.Blind = unreadable.Reason
	} else if err != nil {
		return nil, err
	}
	records = slices.Clone(records)
	for i, record := range records {
		if record.HasRule() {
			records[i].Request = p.decoded(ctx, record.Request)
		}
		if err := p.planRule(ctx, records[i], record.Request); err != nil {
			return nil, err
		}
	}
	if err := p.checkCovered(records); err != nil {
		return nil, err
	}
	p.findTokenSource(ctx)
	w.Changes()
	if p.ruled && w.Form == nil && w.Doc == nil && w.Create == nil {
		w.changes = p.unwatched(records)
	}
	w.Time = time.Now()
	return w, nil
}

func withoutFragment(u *url.URL) string {
	bare := *u
	bare.Fragment, bare.RawFragment, bare.User = "", "", nil
	return bare.String()
}

// read finds the form or the document that the request writes to.
func (p *planner) read(ctx context.Context, records []Record) error {
	body, verb := p.req.Body, p.req.Verb
	switch {
	case slices.ContainsFunc(records, func(r Record) bool { return r.Request.Operation != nil }):
		return &Unreadable{Reason: "a GraphQL mutation has no URL to read its object from"}
	case verb == http.MethodDelete:
		return &Unreadable{Reason: "a deleted object cannot be brought back from what a read shows of it"}
	case verb != http.MethodPost && verb != http.MethodPut && verb != http.MethodPatch:
		return &Unreadable{Reason: fmt.Sprintf("a %s has no form or document to compare with", verb)}
	case body.Encoding == payload.Opaque:
		return &Unreadable{Reason: "the body is a file or a stream, which cannot be compared with the record"}
	case body.Encoding == payload.None:
		return &Unreadable{Reason: "it sends no fields, so there is nothing to read back"}
	case slices.ContainsFunc(records, func(r Record) bool { return r.Custom != nil }):
		return &Unreadable{Reason: "the record is defined in Go"}
	}
	ways := []func(context.Context) error{p.planDoc, p.planForm}
	if body.IsForm() {
		slices.Reverse(ways)
	}
	// An action may run on any verb, so its URL is not read on the off chance.
	if p.ruled && verb == http.MethodPost && !p.wasRead(p.req.URL) {
		ways = []func(context.Context) error{p.planForm}
	}
	if body.Encoding == payload.JSON && !p.ruled {
		ways = append(ways, p.planBlindCreate)
	}
	var first error
	for _, way := range ways {
		err := way(ctx)
		if unreadable := new(Unreadable); !errors.As(err, &unreadable) || !unreadable.Absent {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// decoded returns the request in UTF-8. A browser submits a form in the charset
// of its page, which it takes to be Windows-1252 where none is declared.
func (p *planner) decoded(ctx context.Context, req *payload.Request) *payload.Request {
	valid := req.Body.IsUTF8()
	switch {
	case !req.Body.IsForm() || valid && (!req.Navigates || p.form != nil && p.form.UTF8):
		return req
	case p.form == nil:
		u := mustParse(p.w.Page)
		page, err := p.get(ctx, u, p.w.pageHeader(u))
		if err != nil {
			page = &Answer{}
		}
		p.form = &foundForm{Form: &htmlform.Form{}, page: page}
	}
	if p.form.page.charset == "" && !valid {
		return req.Decoded("windows-1252")
	}
	return req.Decoded(p.form.page.charset)
}

func (p *planner) wasRead(u *url.URL) bool {
	return slices.ContainsFunc(p.recent, func(s Source) bool { return pattern.Path(mustParse(s.URL)) == pattern.Path(u) })
}

// IsAction reports whether the URL ends in a verb, which a careless server may carry out on a GET too.
func IsAction(u *url.URL) bool {
	return field.HasWord(lastSegment(u), deleteWords+" send submit publish approve reject cancel archive pay charge refund transfer toggle reset run inject")
}

const deleteWords = "delete destroy remove trash purge"

func lastSegment(u *url.URL) string {
	segments := append([]string{""}, pattern.Segments(u)...)
	return segments[len(segments)-1]
}

// unwatched lists the changes of a write that only rules can see into: what it
// sends, with the old values where a watch has them.
func (p *planner) unwatched(records []Record) []Change {
	changes := []Change{}
	seen := map[string]bool{}
	for _, record := range records {
		for _, c := range SentChanges(record.Request) {
			same := false
			for _, rule := range p.w.Rules {
				for _, w := range rule.Watches {
					if w.Field == c.Field {
						c.Old, same = list(w.Old.Values), slices.Equal(w.Old.Values, c.Values)
					}
				}
			}
			if key := c.Field + "\x00" + c.New; !same && !seen[key] && !field.In(p.ignore, c.Field) {
				changes, seen[key] = append(changes, c), true
			}
		}
	}
	return changes
}

// ObjectPath returns the URL of the object that u acts on: u without a last
// segment such as "edit" or "delete". action is that segment.
func ObjectPath(u *url.URL) (object, action string) {
	segments := pattern.Segments(u)
	if last := strings.ToLower(lastSegment(u)); len(segments) > 1 && strings.Contains(" edit change update save "+deleteWords+" ", " "+last+" ") {
		segments, action = segments[:len(segments)-1], last
	}
	ids := url.Values{}
	for name, values := range u.Query() {
		if field.IsReference(name) && !field.IsSecret(name) {
			ids[name] = values
		}
	}
	return strings.TrimSuffix(pattern.Join(pattern.OriginOf(u), segments)+"?"+ids.Encode(), "?"), action
}

// Deletes reports whether a request deletes its object, going by its verb and its URL.
func Deletes(verb string, u *url.URL) bool {
	_, action := ObjectPath(u)
	return verb == http.MethodDelete || field.HasWord(action, deleteWords)
}

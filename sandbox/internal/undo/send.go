package undo

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
)

// Request is an undo that is about to be sent.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   payload.Body
	// Page is the page that was read for it. The tokens in its form are fresh.
	Page *Answer
	// Repeats says that it asks for the same action as the write did.
	Repeats bool
	// Given names the fields whose values a rule chose, or that are data. They are sent as they are.
	Given []string
}

// AsHeld starts a request with the held one's verb and headers.
func (w *Write) AsHeld(u *url.URL, body payload.Body) Request {
	return Request{Method: w.Method, URL: u, Header: w.Header.Clone(), Body: body, Repeats: true}
}

// Sending returns the plan that sends q with fresh tokens.
func (j *Job) Sending(ctx context.Context, q Request, back []jsondoc.Change) (*Plan, error) {
	if err := j.refreshTokens(ctx, &q); err != nil {
		return nil, err
	}
	if j.Recovering && q.Body.Holds(secret.Masked) {
		return nil, &Unreadable{Reason: ReasonSealed}
	}
	referer := ParseURL(j.Write.PageOrURL())
	if q.Page != nil {
		referer = q.Page.URL
	}
	q.Header.Set("Referer", referer.String())
	q.Header.Set("Origin", pattern.OriginOf(referer))
	return &Plan{Back: back, Send: func(ctx context.Context) (*Answer, error) {
		answer, err := j.send(ctx, q.Method, q.URL, q.Header, q.Body)
		j.Write.Undos = append(j.Write.Undos, exchangeOf(q, answer, err))
		return answer, err
	}}, nil
}

// Exchange is an undo that was sent, and its answer. Nothing in it is masked yet.
type Exchange struct {
	Method, URL, Location string
	Fields                []payload.Field
	Status                int
	// Said is the answer's JSON, the text of its page, or why there was none.
	Said any
}

func exchangeOf(q Request, a *Answer, err error) Exchange {
	e := Exchange{Method: q.Method, URL: q.URL.String(), Fields: q.Body.Flat()}
	if a == nil {
		e.Said = err.Error()
		return e
	}
	e.Status, e.Location = a.Status, a.Header.Get("Location")
	if doc, isJSON := a.JSON(); isJSON {
		e.Said = doc
	} else {
		e.Said = strings.Join(texts(a.Body), "; ")
	}
	return e
}

// ReasonSealed says why a secret that a journal could not keep, or cannot open, is not put back.
const ReasonSealed = "its undo needs a secret, and the journal's key is missing: put it back by hand, " +
	"and set LOANER_JOURNAL_KEY to the same value wherever the store is shared"

func (j *Job) refreshTokens(ctx context.Context, q *Request) (err error) {
	tokens := map[string]string{} // by held value, so that one token sent twice stays one
	fresh := func(name, held string) string {
		key := held
		if held == secret.Masked || held == "" {
			key = name
		}
		if _, ok := tokens[key]; !ok && err == nil {
			tokens[key], err = j.token(ctx, wanted{name, held, q})
		}
		return tokens[key]
	}
	isToken := func(name string) bool { return guess.IsCSRF(name) && !slices.Contains(q.Given, name) }
	probe := j.Write.CSRF.Probe
	if probe != nil && probe.Header != "" {
		q.Header.Set(probe.Header, fresh(probe.Header, secret.Masked))
	}
	for name := range q.Header {
		if guess.IsCSRF(name) && (probe == nil || !strings.EqualFold(probe.Header, name)) {
			q.Header.Set(name, fresh(name, q.Header.Get(name)))
		}
	}
	q.Body.Fields = slices.Clone(q.Body.Fields)
	for i, f := range q.Body.Fields {
		if isToken(f.Name) && (q.Page == nil || f.Value == secret.Masked || f.Value == "") {
			q.Body.Fields[i].Value = fresh(f.Name, f.Value)
		}
	}
	if doc, ok := q.Body.Doc.(jsondoc.Object); ok {
		for key, value := range doc {
			if text, isText := value.(string); isText && isToken(key) {
				doc[key] = fresh(key, text)
			}
		}
	}
	query, _ := payload.ParseQuery(q.URL.RawQuery) // parsed once before
	for i, f := range query {
		if isToken(f.Name) && (q.Page == nil || f.Value == secret.Masked) {
			query[i].Value = fresh(f.Name, f.Value)
			u := *q.URL
			u.RawQuery, q.URL = payload.EncodeQuery(query), &u
		}
	}
	return err
}

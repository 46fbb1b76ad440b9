package undo

import (
	"context"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

// minus returns the values of a that b lacks, counting repeats.
func minus(a, b []string) []string {
	count := make(map[string]int, len(b))
	for _, value := range b {
		count[value]++
	}
	var out []string
	for _, value := range a {
		if count[value]--; count[value] < 0 {
			out = append(out, value)
		}
	}
	return out
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// reading is a watch at the time of the undo.
type reading struct {
	*watch
	now probe.Result
	// mine has the values that appeared and are the test's; vanished those that must come back.
	mine, vanished []string
	conflict       bool
}

func (g reading) differs() bool { return len(g.mine)+len(g.vanished) > 0 && !g.conflict }

func (s *ruleStep) inspect(c *Client, write *Write, w *watch, now probe.Result) reading {
	g := reading{watch: w, now: now, mine: minus(minus(now.Values, w.Old.Values), w.theirs), vanished: minus(w.Old.Values, now.Values)}
	if s.deletes() && s.uses("new", w) {
		g.mine = slices.DeleteFunc(g.mine, func(value string) bool { return s.isAnother(c, write, w, value) })
	}
	single := len(w.Old.Values) == 1 && len(now.Values) == 1
	if (s.uses("new", w) || s.deletes()) && !single {
		g.vanished = nil // pushed off the page, or removed by someone else
	}
	switch {
	case len(g.mine)+len(g.vanished) == 0:
	case w.Field != "":
		g.conflict = !jsondoc.Stored(anys(w.Sent), anys(now.Values)) && !jsondoc.Stored(list(w.Sent), list(now.Values)) && (!w.isSwitch() || len(w.Sent) != len(now.Values))
	case write.rejected():
		g.conflict = true
	case len(distinct(g.mine)) > 1:
		if named := s.named(write, g.mine); len(named) > 0 {
			g.mine = named
		}
		g.conflict = s.uses("new", w) && len(distinct(g.mine)) > 1
	}
	return g
}

// isAnother reports whether a value that appeared names a sibling of the object that the write is known to have made.
func (s *ruleStep) isAnother(c *Client, write *Write, w *watch, value string) bool {
	vars := s.vars(write, nil)
	vars["new"], vars["new."+w.Name] = value, value
	u, err := s.target(c, vars)
	if err != nil || write.Result == nil {
		return false
	}
	object, _ := ObjectPath(u)
	if made := write.Result.Made; made != "" {
		return object != made
	}
	located, _ := ObjectPath(mustParse(jsondoc.Text(vars["location"])))
	id := path.Base(located)
	return path.Dir(object) == path.Dir(located) && object != located && LooksLikeID(id) && LooksLikeID(path.Base(object)) &&
		!slices.Contains(w.Old.Values, id) && !slices.Contains(pattern.Segments(write.url()), id)
}

func anys(values []string) []any {
	out := make([]any, len(values))
	for i, value := range values {
		out[i] = value
	}
	return out
}

// named returns the values that the application's answer names or, failing that, the request.
func (s *ruleStep) named(write *Write, values []string) []string {
	var answered, sent []string
	if r := write.Result; r != nil {
		answered = append([]string{r.Location}, r.Mentions...)
	}
	for _, f := range s.Body.Flat() {
		if f.Value != "" && strings.IndexFunc(f.Value, unicode.IsLetter) >= 0 {
			sent = append(sent, f.Value)
		}
	}
	for _, texts := range [][]string{answered, sent} {
		named := slices.DeleteFunc(slices.Clone(values), func(value string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool {
				return value != "" && strings.HasSuffix("/"+strings.TrimRight(text, "/"), "/"+strings.Trim(value, "/"))
			})
		})
		if len(named) > 0 {
			return named
		}
	}
	return nil
}

// vars adds to the step's template values those that are known only now.
func (s *ruleStep) vars(write *Write, readings []reading) probe.Vars {
	vars := maps.Clone(s.Vars)
	if r := write.Result; r != nil && r.Location != "" {
		vars["location"] = r.Location
	} else if u, _ := (&createStep{}).object(write); u != nil {
		vars["location"] = u.String()
	}
	for _, g := range readings {
		// Where someone else has been, their value is the one to send.
		old := g.Old
		if g.conflict {
			old = g.now
		}
		vars["old."+g.Name] = valueOf(old)
		vars["old"] = valueOf(old)
		if len(distinct(g.mine)) == 1 && !g.conflict {
			var value any = g.mine[0]
			if items, _ := g.now.Typed.([]any); len(items) == len(g.now.Values) {
				value = items[slices.Index(g.now.Values, g.mine[0])]
			}
			vars["new."+g.Name], vars["new"] = value, value
		}
	}
	return vars
}

func valueOf(r probe.Result) any {
	switch {
	case r.Typed != nil:
		return r.Typed
	case len(r.Values) == 1:
		return r.Values[0]
	}
	return anys(r.Values)
}

func (s *ruleStep) readings(ctx context.Context, c *Client, write *Write) ([]reading, error) {
	results, err := s.read(ctx, c, write)
	readings := make([]reading, len(results))
	for i, now := range results {
		readings[i] = s.inspect(c, write, s.Watches[i], now)
	}
	return readings, err
}

// object returns the path of the object that the rule would delete, or "".
func (s *ruleStep) object(ctx context.Context, c *Client, write *Write) string {
	readings, err := s.readings(ctx, c, write)
	if err != nil || len(readings) > 0 && !slices.ContainsFunc(readings, reading.differs) {
		return ""
	}
	u, err := s.target(c, s.vars(write, readings))
	if err != nil {
		return ""
	}
	object, _ := ObjectPath(u)
	return object
}

func (s *ruleStep) undo(ctx context.Context, r *attempt) error {
	deleted := s.deletes() && r.w.Result != nil && r.w.Result.Deleted
	if len(s.Watches) == 0 || deleted && slices.Contains(s.Rule.Names(), "location") {
		return s.undoUnwatched(ctx, r)
	}
	readings, err := s.readings(ctx, r.Client, r.w)
	if err != nil {
		return err
	}
	for i, g := range readings {
		r.doubt = r.doubt || !g.now.Found && !g.differs()
		switch {
		case r.second && (g.conflict || !slices.Equal(g.left, g.now.Values) && !s.uses("new", g.watch) || r.watchedEarlier(g.Probe)):
			readings[i].conflict = true // not a side effect of another undo, so not this rule's affair
		case jsondoc.HasMask(anys(g.Old.Values)):
			readings[i].conflict = true
			r.leave(g.Name, field.Masked, field.Masked, reasonSecret)
		case g.conflict && r.stuck(g.Name, list(g.Sent), list(g.now.Values)):
			readings[i].conflict = false
		case g.conflict, deleted && g.differs(): // its id may have been given out again
			readings[i].conflict = true
			r.conflict(g.Name, list(g.Old.Values), list(g.now.Values))
		case !g.differs() && !r.second:
			resaved := g.Field != "" && jsondoc.Stored(anys(g.Sent), anys(g.Old.Values))
			r.expected, r.resaved = r.expected || !resaved, r.resaved || resaved
		}
		if readings[i].differs() {
			r.watched++
		}
		g.theirs = minus(minus(g.now.Values, g.Old.Values), g.mine)
		if !r.second {
			g.left = g.now.Values
		}
	}
	if !slices.ContainsFunc(readings, reading.differs) {
		return nil
	}
	r.saw, r.ruleSaw = true, true
	if s.Rule == nil && !field.HasWord(r.w.url().Path, "toggle") && !s.setsFields() {
		r.later = append(r.later, func() ([]Leftover, error) { return s.check(ctx, r, readings) })
		return nil // the form or the document undoes it, and the watch is the proof
	}
	q, err := s.request(ctx, r, readings)
	if err != nil {
		return err
	}
	answer, sendErr := s.send(ctx, r, q)
	return r.verify(ctx, answer, sendErr, func() ([]Leftover, error) { return s.check(ctx, r, readings) })
}

// check reads the watches after an undo.
func (s *ruleStep) check(ctx context.Context, r *attempt, readings []reading) (left []Leftover, err error) {
	results, err := s.read(ctx, r.Client, r.w)
	for i, now := range results {
		g := readings[i]
		r.doubt = r.doubt || !now.Found
		extra, missing := minus(minus(now.Values, g.Old.Values), g.theirs), minus(g.Old.Values, now.Values)
		stays := func(values, among []string) bool { return len(minus(values, among)) < len(values) }
		// A list may have other people's changes. A single value must be the old one.
		wrong := stays(g.mine, extra) || stays(g.vanished, missing) || len(g.Old.Values) == 1 && len(g.now.Values) == 1 && len(missing) > 0 ||
			len(g.Old.Values) == 0 && len(extra) > 0 && !s.uses("new", g.watch)
		if slices.EqualFunc(g.Old.Values, now.Values, field.SameText) {
			wrong = false
		}
		if wrong && !g.conflict {
			left = append(left, Leftover{Field: g.Name, Old: list(g.Old.Values), Now: list(now.Values)})
		} else if !g.conflict {
			r.restored(g.Name)
		}
	}
	return left, err
}

// undoUnwatched deletes the object at {location}, with its own existence as the watch.
func (s *ruleStep) undoUnwatched(ctx context.Context, r *attempt) error {
	if r.second || r.w.rejected() {
		return nil
	}
	u, err := s.target(r.Client, s.vars(r.w, nil))
	if err != nil {
		return err
	}
	if _, action := ObjectPath(u); action != "" {
		u = u.JoinPath("..")
	}
	object := &candidate{url: u, id: lastSegment(u)}
	check := func() ([]Leftover, error) {
		if there, err := s.exists(ctx, r, object); !there {
			return nil, err
		}
		return remains(u), nil
	}
	if left, err := check(); len(left) == 0 {
		r.expected = true
		return err
	} else if r.w.Result != nil && r.w.Result.Deleted {
		r.conflict("", "", u.String()+", which is there though the test deleted it")
		return nil
	}
	r.saw, r.ruleSaw = true, true
	q, err := s.request(ctx, r, nil)
	if err != nil {
		return err
	}
	answer, sendErr := s.send(ctx, r, q)
	return r.verify(ctx, answer, sendErr, check)
}

// exists looks for an object at its URL or, where that cannot be read, in the collection that it was posted to.
func (s *ruleStep) exists(ctx context.Context, r *attempt, c *candidate) (bool, error) {
	a, err := r.get(ctx, c.url, r.w.readHeader(c.url))
	if err != nil {
		return false, err
	}
	if a.ok() {
		// Some applications answer for a missing object by going back to a list.
		doc, _ := a.json()
		return !markedDeleted(doc) && !strings.HasPrefix(pattern.Path(c.url), pattern.Path(a.URL)+"/"), nil
	}
	if s.Body.Encoding == payload.JSON && r.w.Verb == http.MethodPost && !IsAction(r.w.url()) {
		l, err := (&createStep{Listed: true}).list(ctx, r)
		found := l.find(c.id) != nil
		if c.listed = c.listed || found; c.listed || err != nil {
			return found, err
		}
	}
	return !a.gone(), nil
}

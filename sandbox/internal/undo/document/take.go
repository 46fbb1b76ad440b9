package document

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Take compares a held request with what was read from its URL. list says that this may be a collection.
func Take(h *undo.Held, read any, answer *undo.Answer, list bool) (_ *undo.Step, err error) {
	body := h.Request.Body
	u := &Undoer{Body: payload.Body{Encoding: body.Encoding, Type: body.Type, Order: body.Order}}
	c := &comparison{Held: h, undoer: u, list: list}
	switch sent := body.Doc; {
	case u.isPatch():
		if sent, err = jsondoc.ApplyPatch(read, sent); err != nil {
			return nil, &undo.Unreadable{Reason: err.Error()}
		}
		u.Asked = jsondoc.Diff(read, sent)
	case body.IsForm():
		if sent, err = undo.FormAsDocument(body.Fields, read); err != nil {
			return nil, err
		}
		for _, f := range body.Fields {
			if u.Body.Order = append(u.Body.Order, f.Name); !payload.IsData(f.Name, f.Value) {
				u.Body.Fields = append(u.Body.Fields, f)
			}
		}
		fallthrough
	default:
		if err = c.compare(read, sent); err != nil {
			return nil, err
		}
	}
	before, _ := u.state(read)
	u.Condition = conditionOf(h.Request.Header, answer, before)
	return &undo.Step{Undoer: u, Before: before}, nil
}

// comparison holds a request against its resource.
type comparison struct {
	*undo.Held
	undoer *Undoer
	list   bool
	// hasID tells a record from a document that is stored as it is sent.
	hasID bool
}

func (c *comparison) lacks(name string) error {
	err := c.differs("it has no %s, whose old value would be lost (if that is left out only while empty, "+
		"list it under the record's fields; if it is not data, under its ignore)", name)
	err.Unserved = name
	return err
}

func (c *comparison) differs(format string, args ...any) *undo.Unreadable {
	return &undo.Unreadable{
		Reason: "what is read from " + c.Write.URL + " has another shape than what is written: " +
			fmt.Sprintf(format, args...),
	}
}

func (c *comparison) compare(read, sent any) error {
	u, posts := c.undoer, c.Request.Verb == http.MethodPost
	whole, isObject := sent.(jsondoc.Object)
	if !isObject {
		_, readList := read.([]any)
		_, sentList := sent.([]any)
		_, readObject := read.(jsondoc.Object)
		if readObject || readList != sentList || posts && !keepsAny(read, sent) {
			return c.differs("they are not the same kind of value")
		}
		u.Asked = jsondoc.Diff(read, sent)
		return nil
	}
	resource, fields := u.align(read, whole)
	if resource == nil {
		return c.differs("it is not an object")
	}
	c.hasID = undo.OwnID(resource) != ""
	envelope, fields := jsondoc.Object{}, maps.Clone(fields)
	for key, value := range whole {
		_, inResource := resource[key]
		_, isList := value.([]any)
		token := !isList && !payload.IsData(key, jsondoc.Text(value)) && !guess.FieldIn(c.Fields, key)
		if key != u.Wrapper && !inResource && (u.Wrapper != "" || token || guess.FieldIn(c.Write.Ignore, key)) {
			if envelope[key] = value; u.Wrapper == "" {
				delete(fields, key)
			}
		}
	}
	if u.Body.Encoding == payload.JSON {
		u.Body.Doc = envelope
	}
	if u.Keys = jsondoc.Keys(fields); len(fields) == 0 && posts {
		return c.differs("the request has no fields")
	}
	// Only a client that sends all of a document is taken to add keys to it, and a record's are its server's to choose.
	sendsAll := !c.list && !slices.ContainsFunc(jsondoc.Keys(resource), func(key string) bool {
		_, ok := fields[key]
		return !ok && !guess.IsBookkeeping(key)
	})
	for _, d := range jsondoc.Diff(resource, fields) {
		if err := c.sort(d, sendsAll); err != nil {
			return err
		}
	}
	return nil
}

// sort files a difference between the resource and the request as asked for or as incidental.
func (c *comparison) sort(d jsondoc.Change, sendsAll bool) error {
	u, name, key, top := c.undoer, d.Path.String(), d.Path[len(d.Path)-1].Key, len(d.Path) == 1
	listed := payload.Change{Field: name, Wrapper: u.Wrapper}.In(c.Fields...)
	added, replaced := d.Kind == jsondoc.Added && !d.Element(), d.Kind == jsondoc.Replaced
	if replaced && top && len(u.Keys) > 1 && guess.IsLock(key) && jsondoc.Equal(increment(d.Old), d.New) {
		u.Counted = append(u.Counted, key)
	}
	switch {
	case guess.FieldIn(c.Write.Ignore, name):
	case d.Kind == jsondoc.Removed && !d.Element():
		if !top || c.Request.Verb != http.MethodPatch {
			u.Incidental = append(u.Incidental, d)
		}
	case added && jsondoc.Empty(d.New) && !listed && (top || (!sendsAll || c.hasID) && !inElement(d.Path)):
		return c.lacks(name)
	case added && jsondoc.Empty(d.New) && (d.New != false || listed), replaced && (retyped(d) || c.isStale(d)):
		u.Incidental = append(u.Incidental, d)
	case added && (guess.IsSecret(key) || guess.IsWithheld(key, "") || top && (!sendsAll || c.hasID)) && !listed:
		return c.lacks(name)
	case replaced && !sameShape(d.Old, d.New):
		return c.differs("%s is not the same kind of value in both", name)
	case replaced && guess.IsSecret(key) && strings.Trim(jsondoc.Text(d.Old), "*•") == "" && !jsondoc.Empty(d.Old):
		return c.differs("%s is served masked", name)
	default:
		u.Asked = append(u.Asked, d)
	}
	return nil
}

func inElement(p jsondoc.Path) bool {
	return slices.ContainsFunc(p, func(s jsondoc.Step) bool { return s.ID != "" })
}

// retyped reports whether a change is like that from 5 to "5", or from a time to what JavaScript's Date makes of it.
func retyped(d jsondoc.Change) bool {
	if old, err := time.Parse(time.RFC3339, jsondoc.Text(d.Old)); err == nil {
		return d.New == old.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return jsondoc.IsScalar(d.Old) && d.Old != nil && d.New != nil && jsondoc.Text(d.Old) == jsondoc.Text(d.New)
}

// isStale reports whether the page sends what it had read before the server moved that on, at an earlier write of the
// test.
func (c *comparison) isStale(d jsondoc.Change) bool {
	sent, stored := judge.AsTime(d.New), judge.AsTime(d.Old)
	return slices.ContainsFunc(c.Earlier.All(), func(w *undo.Write) bool {
		// A write to any URL may have moved a time: a new comment touches its post.
		if w.Result != nil && !sent.IsZero() && sent.Before(stored) && sent.Before(w.Time) &&
			!stored.Before(w.Time.Truncate(time.Second)) && !stored.After(w.Result.Time) && !sets(w, d) {
			return true
		}
		s := w.Step(undo.Document)
		if s == nil || s.Shown == nil || w.URL != c.Write.URL {
			return false
		}
		same := func(other jsondoc.Change) bool { return slices.Equal(other.Path, d.Path) }
		i := slices.IndexFunc(s.Shown.Changes, same)
		return i >= 0 && jsondoc.Equal(s.Shown.Changes[i].Old, d.New) &&
			!slices.ContainsFunc(s.Undoer.(*Undoer).Asked, same)
	})
}

// sets reports whether a write asked for a change of this field.
func sets(w *undo.Write, d jsondoc.Change) bool {
	return slices.ContainsFunc(w.Changes(), func(c payload.Change) bool { return c.Field == d.Path.String() })
}

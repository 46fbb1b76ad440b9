package undo

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

// Entry is one line of a journal: a write, news of write N, or the mark that the data is kept.
type Entry struct {
	Write    *Write    `json:"write,omitempty"`
	N        int       `json:"n,omitempty"`
	Result   *Result   `json:"result,omitempty"`
	Finished *Finished `json:"finished,omitempty"`
	Kept     bool      `json:"kept,omitempty"`
}

// Encode returns the entry without credentials. Those stay in memory, where the test's own rollback has them.
func (e Entry) Encode() (json.RawMessage, error) {
	data, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	var bare Entry
	if err := jsondoc.Unmarshal(data, &bare); err != nil {
		return nil, err
	}
	if bare.Write != nil {
		bare.Write.mask()
	}
	if r := bare.Result; r != nil {
		r.Location = maskURL(r.Location)
		for i := range r.Mentions {
			r.Mentions[i] = maskURL(r.Mentions[i])
		}
		maskChanges(r.Effects)
		for _, changes := range r.Custom {
			maskChanges(changes)
		}
	}
	if bare.Finished != nil {
		for i, l := range bare.Finished.Leftovers {
			bare.Finished.Leftovers[i].Old, bare.Finished.Leftovers[i].Now = MaskValue(l.Field, l.Old, field.IsSecret), MaskValue(l.Field, l.Now, field.IsSecret)
		}
	}
	return json.Marshal(bare)
}

// Replay rebuilds the writes from a journal's entries.
func Replay(entries []json.RawMessage) (writes []*Write, kept bool, err error) {
	byNumber := map[int]*Write{}
	for i, data := range entries {
		var e Entry
		if err := jsondoc.Unmarshal(data, &e); err != nil {
			return nil, false, fmt.Errorf("entry %d is damaged: %w", i+1, err)
		}
		switch w := byNumber[e.N]; {
		case e.Write != nil && e.Write.sound():
			if e.Write.Header == nil {
				e.Write.Header = http.Header{}
			}
			writes, byNumber[e.Write.N] = append(writes, e.Write), e.Write
		case e.Kept:
			kept = true
		case w != nil && e.Result != nil:
			w.Result = e.Result
		case w != nil && e.Finished != nil:
			w.Finished = e.Finished
		default:
			return nil, false, fmt.Errorf("entry %d is damaged: %w", i+1, errors.ErrUnsupported)
		}
	}
	return writes, kept, nil
}

func (w *Write) sound() bool {
	return w.URL != "" && !slices.Contains(w.Rules, nil) && !slices.Contains(w.Custom, nil)
}

func (w *Write) mask() {
	w.URL, w.Page, w.CSRF.URL = maskURL(w.URL), maskURL(w.Page), maskURL(w.CSRF.URL)
	if w.CSRF.Probe != nil && w.Header.Get(w.CSRF.Probe.Header) != "" {
		w.Header.Set(w.CSRF.Probe.Header, field.Masked)
	}
	maskHeader(w.Header)
	for _, s := range w.Rules {
		maskBody(&s.Body)
		if s.Rule != nil {
			for name, value := range s.Rule.Set {
				if field.IsSecret(name) && len(probe.Names(jsondoc.Text(value))) == 0 && len(jsondoc.Text(value)) > len("false") {
					s.Rule.Set[name] = field.Masked
				}
			}
		}
		for name, value := range s.Vars {
			if name == "url" || name == "page" {
				s.Vars[name] = maskURL(jsondoc.Text(value))
			} else if field.IsSecret(name) {
				s.Vars[name] = field.Masked
			}
		}
		for _, watch := range s.Watches {
			if watch.Probe.From = maskURL(watch.Probe.From); field.IsSecret(watch.Name) || field.IsSecret(watch.Field) {
				maskValues(watch.Old.Values, watch.Sent)
				watch.Old.Typed = nil
			}
		}
	}
	for _, s := range w.Custom {
		s.Before = jsondoc.Mask(s.Before, field.IsSecret)
		for name := range s.Vars {
			if field.IsSecret(name) {
				s.Vars[name] = field.Masked
			}
		}
	}
	if s := w.Form; s != nil {
		s.Source.URL = maskURL(s.Source.URL)
		maskHeader(s.Source.Header)
		maskBody(&s.Body)
		for name := range s.Sent {
			if field.IsSecret(name) {
				s.Sent[name] = nil
				delete(s.Must, name)
			}
		}
		for _, c := range s.Changes {
			if field.IsSecret(c.Name) {
				maskValues(c.Old, c.New)
			}
		}
	}
	if s := w.Doc; s != nil {
		maskBody(&s.Body)
		maskChanges(s.Changes)
		maskChanges(s.Incidental)
	}
	if s := w.Create; s != nil {
		s.Sent, _ = jsondoc.Mask(s.Sent, field.IsSecret).(jsondoc.Object)
	}
}

// maskValues spares values too short to be credentials, such as a checkbox's.
func maskValues(lists ...[]string) {
	for _, values := range lists {
		for i := range values {
			if len(values[i]) > 3 {
				values[i] = field.Masked
			}
		}
	}
}

func maskHeader(h http.Header) {
	for name := range h {
		if field.IsSecret(name) || field.HasWord(name, "key session") || field.JWT.MatchString(h.Get(name)) {
			h.Set(name, field.Masked)
		}
	}
}

func maskBody(b *payload.Body) {
	b.Doc = jsondoc.Mask(b.Doc, field.IsSecret)
	if o, ok := b.Doc.(jsondoc.Object); ok && o["query"] != nil && jsondoc.IsScalar(o["query"]) {
		o["query"] = MaskText(jsondoc.Text(o["query"]), field.IsSecret)
	} else if text, ok := b.Doc.(string); ok {
		b.Doc = MaskText(text, field.IsSecret)
	}
	for i, f := range b.Fields {
		if field.IsSecret(f.Name) && f.Value != "" {
			b.Fields[i].Value = field.Masked
		}
	}
}

func maskChanges(changes []jsondoc.Change) {
	for i, c := range changes {
		mask := func(value any) any {
			return jsondoc.Mask(jsondoc.Object{c.Path.String(): value}, func(key string) bool {
				return field.IsSecret(key[strings.LastIndex(key, "]")+1:])
			}).(jsondoc.Object)[c.Path.String()]
		}
		changes[i].Old, changes[i].New = mask(c.Old), mask(c.New)
	}
}

func maskURL(text string) string { return MaskURL(text, field.IsSecret) }

// MaskURL hides the values of a URL's secret parameters.
func MaskURL(text string, secret func(name string) bool) string {
	path, query, ok := strings.Cut(text, "?")
	if !ok {
		return text
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if plain, _ := url.QueryUnescape(name); value != "" && secret(plain) {
			pairs[i] = name + "=" + field.Masked
		}
	}
	return path + "?" + strings.Join(pairs, "&")
}

var assignment = regexp.MustCompile(`([\w-]+)("?\s*[:=>]\s*)("(?:[^"\\]|\\.)*"|[^\s&<>$"{}()\[,]+)`)

// MaskText hides what is given to a secret name in free text, such as a GraphQL argument or an XML element.
func MaskText(text string, secret func(name string) bool) string {
	return assignment.ReplaceAllStringFunc(text, func(match string) string {
		if m := assignment.FindStringSubmatch(match); secret(m[1]) {
			return m[1] + m[2] + field.Masked
		}
		return match
	})
}

// MaskValue hides a secret field's value, or the secret members of a value that is JSON.
func MaskValue(name, value string, secret func(name string) bool) string {
	if value != "" && secret(name) {
		return field.Masked
	}
	if strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[") {
		if doc, err := jsondoc.Parse([]byte(value)); err == nil {
			return jsondoc.Text(jsondoc.Mask(doc, secret))
		}
	}
	return value
}

package permit

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Object names what a write by this account touches, for its lock. mayCreate is false once a snapshot has shown
// that the write makes no new object.
func Object(req *payload.Request, matches []record.Match, account string, mayCreate bool) payload.ObjectID {
	id, segments := payload.ObjectAt(req.URL), pattern.Segments(req.URL)
	personal := !namesObject(id, segments) && (guess.Personal.In(req.URL.Path) ||
		slices.Contains(segments, "user") && slices.Contains(segments, "settings"))
	ruled := false
	for _, c := range matches {
		personal = c.Owner == "account" || personal && c.Owner == "" && len(c.Vars) == 0
		ruled = ruled || len(c.Watch) > 0 || c.Custom != nil
	}
	plural := strings.HasSuffix(strings.TrimRight(req.URL.Path, "/"), "s")
	switch {
	case personal:
		return id.Of(account)
	case mayCreate && plural && !ruled && req.Verb == http.MethodPost && req.Body.Encoding == payload.JSON:
		// Creates do not disturb each other, unless a crash leaves two that look alike.
		return id.Created(fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, payload.SentChanges(req)))))
	}
	// A write to several objects, or one whose watch reads them all, takes the whole URL.
	var keys []string
	for _, c := range matches {
		k := key(c)
		if !watchesOne(c, k) {
			return id
		}
		keys = append(keys, k)
	}
	if keys = slices.Compact(keys); len(keys) != 1 {
		return id
	}
	return id.Keyed(keys[0])
}

func namesObject(id payload.ObjectID, segments []string) bool {
	return slices.ContainsFunc(segments, guess.LooksLikeID) || strings.Contains(id.Place(), "?")
}

// envelope matches what may stand before the name of an operation's own argument.
var envelope = regexp.MustCompile(
	`^(?:_?\d+_)?(?:(?:0|data|attributes|variables|arguments|args|params|[iI]nput|json|where)\.)*`)

// key returns the id by which a write's fields pick its object, or "". It holds no field's name, since two
// operations may call one object's id by different names.
func key(c record.Match) string {
	req := c.Request
	if req.Verb != http.MethodPost && req.Operation == nil && len(c.Watch) == 0 && c.Custom == nil {
		return "" // the URL is the resource
	}
	var ids, declared, references []string
	call := req.Operation == nil && len(req.Exact("method")) > 0 && slices.ContainsFunc(req.Fields(), isParameter)
	for _, f := range req.Fields() {
		switch name := envelope.ReplaceAllString(f.Name, ""); {
		case call && f.Name == "id": // it numbers the call
		case name == "0" && guess.LooksLikeID(f.Value): // the first of positional arguments
			references = append(references, f.Value)
		case strings.ContainsAny(name, ".[") || guess.IsSecret(name):
		case strings.EqualFold(name, "id") || name == "_id" || name == "pk" || name == "uuid":
			ids = append(ids, f.Value)
		case guess.IsReference(name) && !guess.FieldIn(c.Fields, f.Name):
			references = append(references, f.Value)
		}
	}
	for _, name := range selectors(c.Record) {
		if _, inPath := c.Vars[name]; !inPath || c.Pattern.Fixes(name) {
			declared = append(declared, req.Lookup(name)...)
		}
	}
	if namesObject(payload.ObjectAt(req.URL), pattern.Segments(req.URL)) {
		references = nil // they are the object's fields
	}
	for _, values := range [][]string{ids, declared, references} {
		slices.Sort(values)
		if values = slices.Compact(values); len(values) == 1 {
			return values[0]
		} else if len(values) > 1 {
			break
		}
	}
	return ""
}

func isParameter(f payload.Field) bool { return strings.HasPrefix(f.Name, "params") }

// selectors returns the fields by which a record itself says that a write picks its object.
func selectors(r *record.Record) []string {
	names := slices.Collect(maps.Keys(r.Only))
	for _, p := range r.Watch {
		for _, name := range p.Names() {
			names = append(names, strings.TrimPrefix(name, "sent."))
		}
	}
	return names
}

// watchesOne reports whether all that the record reads for a write belongs to the object with this key.
func watchesOne(c record.Match, key string) bool {
	for _, p := range c.Watch {
		follows := slices.ContainsFunc(p.Names(), func(name string) bool {
			return c.Vars[name] == key || slices.Contains(c.Request.Lookup(strings.TrimPrefix(name, "sent.")), key)
		})
		if !follows {
			return false
		}
	}
	return true
}

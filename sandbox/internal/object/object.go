// Package object names the things that tests change, for locks, budgets and journals.
package object

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/secret"
)

// ID identifies an object. Two IDs are equal when they name the same one, and the zero ID names none.
type ID struct {
	place   string // a URL in normal form, or a record; it holds no space and no "#"
	key     string // which of the objects at that place, where the place does not tell
	account string // whose, where each account sees its own
	draft   string // a digest of what a create sends
}

var (
	editWords   = []string{"edit", "change", "update", "save"}
	deleteWords = []string{"delete", "destroy", "remove", "trash", "purge"}
	idLike      = regexp.MustCompile(`^(?:\d+|[0-9a-fA-F-]{16,})$`)
)

// FromURL returns the object that a request to u acts on. A last segment such as "edit" is no part of it,
// and of the query only the ids are.
func FromURL(u *url.URL) ID {
	segments := pattern.Segments(u)
	if Action(u) != "" {
		segments = segments[:len(segments)-1]
	}
	ids := url.Values{}
	for name, values := range u.Query() {
		if field.IsReference(name) && !secret.IsName(name) {
			ids[name] = values
		}
	}
	return ID{place: strings.TrimSuffix(pattern.Join(pattern.OriginOf(u), segments)+"?"+ids.Encode(), "?")}
}

// FromRecord returns the object that has this key among those of a record.
func FromRecord(record, key string) ID {
	return ID{place: "record:" + url.PathEscape(record), key: key}
}

// Keyed returns one of the objects that share id's URL, as those of a dispatcher do.
func (id ID) Keyed(key string) ID {
	id.key = key
	return id
}

// Of returns the account's own object at id's URL.
func (id ID) Of(account string) ID {
	id.account = account
	return id
}

// Created returns the object that a request with this digest adds to the collection id.
func (id ID) Created(digest string) ID {
	id.draft = digest
	return id
}

// Place returns the object's URL, or its record.
func (id ID) Place() string { return id.place }

// Account returns the account whose own object this is, or "" for a shared one.
func (id ID) Account() string { return id.account }

// Overlaps reports whether a change to one object can change the other. An ID without a key stands for all
// that are at its place.
func (id ID) Overlaps(other ID) bool {
	return id == other || (id.key == "" || other.key == "") && id.Keyed("") == other.Keyed("")
}

// String returns the form in which locks and journals store the ID.
func (id ID) String() string {
	text := id.place
	if id.key != "" {
		text += "#" + keyEscaper.Replace(id.key)
	}
	if id.draft != "" {
		text += " new " + id.draft
	}
	if id.account != "" {
		text += " of " + id.account
	}
	return text
}

var (
	keyEscaper   = strings.NewReplacer("%", "%25", " ", "%20")
	keyUnescaper = strings.NewReplacer("%25", "%", "%20", " ")
)

// Parse is the inverse of String.
func Parse(text string) (id ID) {
	text, id.account, _ = strings.Cut(text, " of ")
	text, id.draft, _ = strings.Cut(text, " new ")
	id.place, text, _ = strings.Cut(text, "#")
	id.key = keyUnescaper.Replace(text)
	return id
}

// MarshalText stores the ID as its String.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	*id = Parse(string(text))
	return nil
}

// Action returns the last segment of u's path if it says what is done to the object, such as "edit", or else "".
func Action(u *url.URL) string {
	segments := pattern.Segments(u)
	if len(segments) < 2 {
		return ""
	}
	last := strings.ToLower(segments[len(segments)-1])
	if slices.Contains(editWords, last) || slices.Contains(deleteWords, last) {
		return last
	}
	return ""
}

// Deletes reports whether a request deletes its object, going by its verb and its URL.
func Deletes(verb string, u *url.URL) bool {
	return verb == http.MethodDelete || slices.Contains(deleteWords, Action(u))
}

// LooksLikeID reports whether a path segment or a value is a number, a UUID or a hash.
func LooksLikeID(text string) bool { return idLike.MatchString(text) }

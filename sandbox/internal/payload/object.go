package payload

import (
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// ObjectID identifies an object. Two IDs are equal when they name the same one, and the zero ObjectID names none.
type ObjectID struct {
	place   string // a URL in normal form, or a record; it holds no space and no "#"
	key     string // which of the objects at that place, where the place does not tell
	account string // whose, where each account sees its own
	draft   string // a digest of what a create sends
}

// ObjectAt returns the object that a request to u acts on. A last segment such as "edit" is no part of it,
// and of the query only the ids are.
func ObjectAt(u *url.URL) ObjectID {
	segments := pattern.Segments(u)
	if ActionOf(u) != "" {
		segments = segments[:len(segments)-1]
	}
	ids := url.Values{}
	for name, values := range u.Query() {
		if guess.IsReference(name) && !guess.IsSecret(name) {
			ids[name] = values
		}
	}
	return ObjectID{place: strings.TrimSuffix(pattern.Join(pattern.OriginOf(u), segments)+"?"+ids.Encode(), "?")}
}

// ObjectOfRecord returns the object that has this key among those of a record.
func ObjectOfRecord(record, key string) ObjectID {
	return ObjectID{place: "record:" + url.PathEscape(record), key: key}
}

// Keyed returns one of the objects that share id's URL, as those of a dispatcher do.
func (id ObjectID) Keyed(key string) ObjectID {
	id.key = key
	return id
}

// Of returns the account's own object at id's URL.
func (id ObjectID) Of(account string) ObjectID {
	id.account = account
	return id
}

// Created returns the object that a request with this digest adds to the collection id.
func (id ObjectID) Created(digest string) ObjectID {
	id.draft = digest
	return id
}

// Place returns the object's URL, or its record.
func (id ObjectID) Place() string { return id.place }

// Account returns the account whose own object this is, or "" for a shared one.
func (id ObjectID) Account() string { return id.account }

// Overlaps reports whether a change to one object can change the other. An ObjectID without a key stands for all
// that are at its place.
func (id ObjectID) Overlaps(other ObjectID) bool {
	return id == other || (id.key == "" || other.key == "") && id.Keyed("") == other.Keyed("")
}

// String returns the form in which locks and journals store the ObjectID.
func (id ObjectID) String() string {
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

// ParseObjectID is the inverse of String.
func ParseObjectID(text string) (id ObjectID) {
	text, id.account, _ = strings.Cut(text, " of ")
	text, id.draft, _ = strings.Cut(text, " new ")
	id.place, text, _ = strings.Cut(text, "#")
	id.key = keyUnescaper.Replace(text)
	return id
}

// MarshalText stores the ObjectID as its String.
func (id ObjectID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ObjectID) UnmarshalText(text []byte) error {
	*id = ParseObjectID(string(text))
	return nil
}

// ActionOf returns the last segment of u's path if it says what is done to the object, such as "edit", or else "".
func ActionOf(u *url.URL) string {
	segments := pattern.Segments(u)
	if len(segments) < 2 {
		return ""
	}
	last := strings.ToLower(segments[len(segments)-1])
	if guess.Editing.Has(last) || guess.Deleting.Has(last) {
		return last
	}
	return ""
}

// Deletes reports whether a request deletes its object, going by its verb and its URL.
func Deletes(verb string, u *url.URL) bool {
	return verb == http.MethodDelete || guess.Deleting.Has(ActionOf(u))
}

// SameURL reports whether two URLs differ at most in their tokens.
func SameURL(a, b *url.URL) bool {
	data := func(u *url.URL) string {
		query := u.Query()
		maps.DeleteFunc(query, func(name string, _ []string) bool { return IsToken(name) })
		return pattern.Path(u) + "?" + query.Encode()
	}
	return data(a) == data(b)
}

// RemovesObject reports whether a request, going by its words, deletes an object rather than a mark on one.
func (r *Request) RemovesObject() bool {
	if r.Verb == http.MethodDelete {
		return !guess.Switches.In(path.Base("/" + r.URL.Path))
	}
	words := guess.Split(r.Purpose())
	return slices.ContainsFunc(words, guess.Deleting.Has) && !slices.ContainsFunc(words, guess.Switches.Has) ||
		slices.ContainsFunc(r.Fields(), func(f Field) bool {
			return guess.Commands.Has(f.Name) && guess.Deleting.In(f.Value) || f.Value != "" && guess.Deleting.Has(f.Name)
		})
}

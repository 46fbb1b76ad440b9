package payload

import (
	"slices"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/transform"
)

// IsUTF8 reports whether all of a form's fields are valid UTF-8.
func (b Body) IsUTF8() bool {
	return !slices.ContainsFunc(b.Fields, func(f Field) bool { return !utf8.ValidString(f.Name + f.Value) })
}

// Decoded returns a form that was sent in the named charset, with its fields in UTF-8.
func (r *Request) Decoded(name string) *Request {
	encoding, _ := charset.Lookup(name)
	if encoding == nil || !r.Body.IsForm() {
		return r
	}
	body := r.Body
	body.Fields, body.Charset = recode(body.Fields, encoding.NewDecoder()), name
	return &Request{
		Method: r.Method, Verb: r.Verb, URL: r.URL, Header: r.Header, Page: r.Page, Navigates: r.Navigates,
		Query: r.Query, Body: body,
	}
}

// recode cannot fail: what a charset lacks becomes U+FFFD one way, and a character reference the other.
func recode(fields []Field, to transform.Transformer) []Field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		fields[i].Name, _, _ = transform.String(to, f.Name)
		fields[i].Value, _, _ = transform.String(to, f.Value)
	}
	return fields
}

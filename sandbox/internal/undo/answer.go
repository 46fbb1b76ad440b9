package undo

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Answer is a response, read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is where the answer came from, after redirects.
	URL *url.URL
	// Charset is that of a page that was not in UTF-8.
	Charset string
}

// Decode makes a page UTF-8, and takes off what guards JSON against being run as a script.
func (a *Answer) Decode() *Answer {
	if !a.IsPage() {
		a.Body = bytes.TrimPrefix(bytes.TrimPrefix(a.Body, []byte(")]}',\n")), []byte(")]}'\n"))
		return a
	}
	encoding, name, certain := charset.DetermineEncoding(a.Body, a.Header.Get("Content-Type"))
	declared := certain || bytes.Contains(bytes.ToLower(a.Body[:min(len(a.Body), 1024)]), []byte("charset"))
	if name != "utf-8" && (declared || !utf8.Valid(a.Body)) {
		a.Body, _ = encoding.NewDecoder().Bytes(a.Body) // bad bytes become U+FFFD
		a.Charset = name
	}
	return a
}

// OK reports whether the status is 2xx.
func (a *Answer) OK() bool { return a.Status/100 == 2 }

// IsPage reports whether the answer is HTML.
func (a *Answer) IsPage() bool { return strings.Contains(a.Header.Get("Content-Type"), "html") }

// Gone reports whether there is nothing at the URL.
func (a *Answer) Gone() bool { return a.Status == http.StatusNotFound || a.Status == http.StatusGone }

// JSON returns the body, if it is JSON.
func (a *Answer) JSON() (any, bool) {
	doc, err := jsondoc.Parse(a.Body)
	return doc, err == nil
}

// passing returns an error for a status that may be different next time.
func (a *Answer) passing(verb string) error {
	switch {
	case a.Status == http.StatusUnauthorized:
		return fmt.Errorf("%s %s answered 401: %w", verb, a.URL, ErrLoggedOut)
	case a.Status >= 500 && a.Status != http.StatusNotImplemented,
		a.Status == http.StatusTooManyRequests, a.Status == http.StatusRequestTimeout:
		return fmt.Errorf("%s %s answered %d", verb, a.URL, a.Status)
	}
	return nil
}

// Redirect returns where a 3xx leads, or nil.
func (a *Answer) Redirect() *url.URL {
	if location := a.Header.Get("Location"); a.Status/100 == 3 && location != "" {
		if u, err := a.URL.Parse(location); err == nil {
			return u
		}
	}
	return nil
}

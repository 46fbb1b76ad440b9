package undo

import (
	"net/url"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// ParseURL is for URLs that were parsed before they were stored.
func ParseURL(text string) *url.URL {
	if u, err := url.Parse(text); err == nil {
		return u
	}
	return &url.URL{}
}

// WithoutFragment returns u as a server is sent it.
func WithoutFragment(u *url.URL) string {
	bare := *u
	bare.Fragment, bare.RawFragment, bare.User = "", "", nil
	return bare.String()
}

// IsAction reports whether the URL ends in a verb, which a careless server may carry out on a GET too.
func IsAction(u *url.URL) bool {
	return guess.Acting.In(LastSegment(u))
}

// LastSegment returns the last segment of u's path, or "".
func LastSegment(u *url.URL) string {
	segments := append([]string{""}, pattern.Segments(u)...)
	return segments[len(segments)-1]
}

package sandbox

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// app is what the policy says about URLs and requests.
type app struct {
	name     string   // the base URL in normal form; it keys leases and journals
	base     *url.URL // with a trailing slash
	basePath []string
	login    *url.URL

	origins, assets   []pattern.Origin
	pass, drop, risky pattern.Set
	records           pattern.Set
	recordOf          map[*pattern.Pattern]*record
}

// Resolve puts a path under the base URL's, unless it is there already.
func (a *app) Resolve(ref string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(ref))
	if err != nil {
		return nil, fmt.Errorf("%q is not a URL", ref)
	}
	segments := pattern.Segments(u)
	if u.Host == "" && (len(segments) < len(a.basePath) || !slices.Equal(segments[:len(a.basePath)], a.basePath)) {
		u.Path, u.RawPath = strings.TrimPrefix(u.Path, "/"), strings.TrimPrefix(u.RawPath, "/")
	}
	return a.base.ResolveReference(u), nil
}

func (a *app) Contains(u *url.URL) bool { return anyOrigin(a.origins, u) }

func anyOrigin(origins []pattern.Origin, u *url.URL) bool {
	origin := pattern.OriginOf(u)
	return slices.ContainsFunc(origins, func(o pattern.Origin) bool { return o.Match(origin) })
}

// IsLogin is never true of an application that shows its login on its front page.
func (a *app) IsLogin(u *url.URL) bool {
	if a.login == nil || !strings.EqualFold(pattern.Path(u), pattern.Path(a.login)) {
		return false
	}
	wanted := a.login.Query()
	for _, name := range []string{"next", "redirect", "redirect_to", "return_to", "returnUrl"} {
		wanted.Del(name)
	}
	if !a.Contains(u) {
		return true
	}
	for name := range wanted {
		if u.Query().Get(name) != wanted.Get(name) && (strings.Contains(u.Path, ".") || pattern.Path(u) == a.name) {
			return false // one script serves every page
		}
	}
	return pattern.Path(u) != a.name || len(wanted) > 0
}

// MayRead keeps snapshots and undos from making a GET that the policy says writes.
func (a *app) MayRead(u *url.URL) bool {
	class := a.classify(&Request{Method: http.MethodGet, URL: u, Kind: Script}, nil).class
	return class == reading || class == passing
}

// URL resolves a path against the base URL. Where that has a path of its own,
// the given one may include it or not.
func (s *Sandbox) URL(path string) string {
	if path == "" {
		return strings.TrimSpace(s.policy.BaseURL)
	}
	if u, err := s.app.Resolve(path); err == nil {
		return u.String()
	}
	return path
}

// App returns the base URL in the normal form by which journals, leases and evidence name the application.
func (s *Sandbox) App() string { return s.app.name }

// Origins returns the application's origins, the base URL's first. They may hold a "*".
func (s *Sandbox) Origins() []string {
	origins := make([]string, len(s.app.origins))
	for i, origin := range s.app.origins {
		origins[i] = origin.String()
	}
	return origins
}

// Sockets returns regular expressions over a whole ws:// or wss:// URL, valid
// in Go and in JavaScript: the sockets that may connect, those whose messages
// pass, and those whose messages are dropped.
func (s *Sandbox) Sockets() (connect, pass, drop []string) {
	exprs := func(patterns []*pattern.Pattern) (exprs []string) {
		for _, p := range patterns {
			if p.Verb == verbSocket || p.Verb == http.MethodGet || p.Verb == "*" {
				exprs = append(exprs, p.SocketExprs(s.app.origins, s.app.basePath)...)
			}
		}
		return exprs
	}
	for _, origin := range s.app.origins {
		connect = append(connect, "^"+origin.SocketExpr()+"(?:[/?].*)?$")
	}
	pass = exprs(s.app.pass.All)
	return append(connect, pass...), pass, exprs(s.app.drop.All)
}

// Harmless reports whether a read-only test could send the request. It does no I/O.
func (s *Sandbox) Harmless(r *Request) bool {
	class := s.app.classify(r, nil).class
	return class == reading || class == passing
}

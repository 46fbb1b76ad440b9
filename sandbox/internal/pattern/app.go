package pattern

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// App is what the policy says about URLs.
type App struct {
	// Name is the base URL in normal form. It keys leases and journals.
	Name string
	// BasePath has the segments of the base URL's path.
	BasePath []string
	// Origins has the base URL's first.
	Origins []Origin
	// Login is nil where the policy names no login page.
	Login *url.URL

	base *url.URL // with a trailing slash
}

// NewApp returns the application at a base URL.
func NewApp(baseURL string) (*App, error) {
	u, err := url.Parse(strings.TrimSpace(baseURL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil ||
		strings.Contains(u.Host, "*") {
		return nil, errors.New(
			"give the application's address without a user name, such as https://staging.example.com")
	}
	origin, err := ParseOrigin(OriginOf(u))
	if err != nil {
		return nil, err
	}
	a := &App{Name: Path(u), BasePath: Segments(u), Origins: []Origin{origin}}
	a.base, err = url.Parse(a.Name + "/")
	return a, err
}

// Resolve puts a path under the base URL's, unless it is there already.
func (a *App) Resolve(ref string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(ref))
	if err != nil {
		return nil, fmt.Errorf("%q is not a URL", ref)
	}
	segments := Segments(u)
	if u.Host == "" && (len(segments) < len(a.BasePath) || !slices.Equal(segments[:len(a.BasePath)], a.BasePath)) {
		u.Path, u.RawPath = strings.TrimPrefix(u.Path, "/"), strings.TrimPrefix(u.RawPath, "/")
	}
	return a.base.ResolveReference(u), nil
}

// Contains reports whether u is on one of the application's origins.
func (a *App) Contains(u *url.URL) bool { return AnyOrigin(a.Origins, u) }

// AnyOrigin reports whether u is on one of origins.
func AnyOrigin(origins []Origin, u *url.URL) bool {
	origin := OriginOf(u)
	return slices.ContainsFunc(origins, func(o Origin) bool { return o.Match(origin) })
}

// IsLogin is never true of an application that shows its login on its front page, or at a route such as /#/login.
func (a *App) IsLogin(u *url.URL) bool {
	if a.Login == nil || !strings.EqualFold(Path(u), Path(a.Login)) {
		return false
	}
	if strings.HasPrefix(strings.TrimPrefix(a.Login.Fragment, "!"), "/") && a.Contains(u) {
		return false // a script's route, which no request shows: every page has that path
	}
	wanted := a.Login.Query()
	for _, name := range guess.ReturnParameters {
		wanted.Del(name)
	}
	if !a.Contains(u) {
		return true
	}
	for name := range wanted {
		if u.Query().Get(name) != wanted.Get(name) && (strings.Contains(u.Path, ".") || Path(u) == a.Name) {
			return false // one script serves every page
		}
	}
	return Path(u) != a.Name || len(wanted) > 0
}

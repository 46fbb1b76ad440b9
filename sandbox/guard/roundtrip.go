package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// visitor is a Browser that can open pages. It asks done first, and then whenever a page has come to rest.
type visitor interface {
	Visit(ctx context.Context, pages []string, allows func(*gate.Request) bool, done func(context.Context) bool)
}

// shownName reads the identity probe. If nobody is logged in, the browser makes the round trip that a person would:
// the application's session may have lapsed while that of its identity provider lives.
func (s *Sandbox) shownName(ctx context.Context, b Browser) (name string, err error) {
	v, visits := b.(visitor)
	if !visits {
		return s.probeName(ctx, b)
	}
	trip := &roundTrip{app: s.Rules}
	v.Visit(ctx, s.waysIn(), trip.allows, func(ctx context.Context) bool {
		name, err = s.probeName(ctx, b)
		return !errors.Is(err, ErrLoggedOut)
	})
	if errors.Is(err, ErrLoggedOut) {
		err = fmt.Errorf("%w%s", err, trip.obstacles())
	}
	return name, err
}

// waysIn returns the pages at which the application may begin a login.
func (s *Sandbox) waysIn() []string {
	pages := []string{s.URL("")}
	if _, posts := record.Probe(s.Policy.Identity).Target(); s.Policy.Identity.JSON == "" && !posts {
		pages = append(pages, s.URL(s.Policy.Identity.From))
	}
	if login := s.Login; login != nil && s.Rules.Origins[0].Match(pattern.OriginOf(login)) {
		pages = append(pages, login.String())
	}
	return slices.Compact(pages)
}

// maxObstacles bounds the blocked requests that an error names.
const maxObstacles = 4

// roundTrip judges the requests of one visit for a login.
type roundTrip struct {
	app *policy.Rules

	mu      sync.Mutex
	blocked []string
}

func (t *roundTrip) allows(r *gate.Request) bool {
	f := t.app.Classify(r, nil)
	if f.Harmless() || t.app.IsSignOn(f) {
		return true
	}
	what := f.Request.Verb + " " + pattern.Path(r.URL)
	switch {
	case f.Class == policy.Drop || r.Kind == gate.Subresource && !strings.HasSuffix(r.URL.Path, ".js"):
		return false
	case !t.app.Contains(r.URL) && r.Kind == gate.Subresource:
		what += fmt.Sprintf(" (if the page needs it, add assets: [%s])", pattern.OriginOf(r.URL))
	case !t.app.Contains(r.URL):
		what += fmt.Sprintf(" (if that is the identity provider, add origins: [%s])", pattern.OriginOf(r.URL))
	case !f.Risky && r.Method != http.MethodGet:
		path := &url.URL{Path: r.URL.Path}
		what += fmt.Sprintf(" (if it only renews the login, add pass: [\"%s %s\"])", f.Request.Verb, path.EscapedPath())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blocked = slices.DeleteFunc(t.blocked, func(other string) bool { return other == what })
	if r.Kind == gate.Subresource {
		t.blocked = slices.Insert(t.blocked, 0, what)
	} else {
		t.blocked = append(t.blocked, what)
	}
	return false
}

// obstacles names the last requests that were blocked, on lines of their own.
func (t *roundTrip) obstacles() (text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, what := range t.blocked[max(0, len(t.blocked)-maxObstacles):] {
		text += "\n  blocked on the way to a login: " + what
	}
	return text
}

package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// cookie is a cookie as the protocol reads and writes it.
type cookie struct {
	Name     string  `json:"name"`
	Value    string  `json:"value"`
	URL      string  `json:"url,omitempty"`
	Domain   string  `json:"domain,omitempty"`
	Path     string  `json:"path,omitempty"`
	Expires  float64 `json:"expires,omitempty"`
	HTTPOnly bool    `json:"httpOnly"`
	Secure   bool    `json:"secure"`
	SameSite string  `json:"sameSite,omitempty"`
}

type cookieKey struct{ name, domain, path string }

func (c cookie) key() cookieKey { return cookieKey{c.Name, c.Domain, c.Path} }

// address is a URL that the cookie is sent to.
func (c cookie) address() string {
	return cmp.Or(c.URL, "https://"+strings.TrimPrefix(c.Domain, ".")+cmp.Or(c.Path, "/"))
}

func (c cookie) holdsLogin() bool {
	return c.HTTPOnly || loginName.MatchString(strings.ToLower(c.Name))
}

// scriptCookie is a cookie that a page's script set.
type scriptCookie struct {
	url      string
	old, now gjson.Result // null for none
}

// cookieJar is a session's part of the profile's cookies: the ones that it set, and what they replaced.
// A nil jar has none, and puts nothing back.
type cookieJar struct {
	browser *Browser
	origin  string
	atStart []cookie
	writing sync.Mutex // one change of the real jar at a time

	mu       sync.Mutex
	own      map[cookieKey]cookie
	replaced map[cookieKey]cookie
	scripted map[string]scriptCookie // by name
}

func newCookieJar(ctx context.Context, b *Browser, app App) (*cookieJar, error) {
	j := &cookieJar{
		browser: b, origin: originOf(app.BaseURL),
		own: map[cookieKey]cookie{}, replaced: map[cookieKey]cookie{}, scripted: map[string]scriptCookie{},
	}
	var err error
	j.atStart, err = j.read(ctx, append([]string{app.BaseURL}, app.Origins...)...)
	return j, err
}

func (j *cookieJar) tracked() bool { return j != nil }

func (j *cookieJar) call(ctx context.Context, method string, params, result any) error {
	h, err := j.browser.helper(ctx, mainHelper(j.origin))
	if err != nil {
		return err
	}
	return j.browser.conn.Call(ctx, h.tab.SessionID, method, params, result)
}

func (j *cookieJar) read(ctx context.Context, urls ...string) ([]cookie, error) {
	var answer struct{ Cookies []cookie }
	err := j.call(ctx, "Network.getCookies", cdp.Object{"urls": urls}, &answer)
	return answer.Cookies, err
}

func (j *cookieJar) write(ctx context.Context, c cookie) error {
	return j.call(ctx, "Network.setCookies", cdp.Object{"cookies": []cookie{c}}, nil)
}

func (j *cookieJar) erase(ctx context.Context, key cookieKey) error {
	return j.call(ctx, "Network.deleteCookies", cdp.Object{"name": key.name, "domain": key.domain, "path": key.path}, nil)
}

func (j *cookieJar) isOwn(name, value string) bool {
	return slices.ContainsFunc(j.list(), func(c cookie) bool { return c.Name == name && c.Value == value })
}

func (j *cookieJar) list() []cookie {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.SortedFunc(maps.Values(j.own), func(a, b cookie) int { return strings.Compare(a.Name, b.Name) })
}

// command answers a client's cookie command from the test's own cookies.
func (j *cookieJar) command(ctx context.Context, m *cdp.Message) (any, error) {
	var params struct {
		cookie
		Cookies []cookie
	}
	if err := decode(m, &params); err != nil {
		return nil, err
	}
	switch _, name, _ := strings.Cut(m.Method, "."); name {
	case "setCookie":
		return cdp.Object{"success": true}, j.set(ctx, params.cookie)
	case "setCookies":
		return nil, j.set(ctx, params.Cookies...)
	case "clearCookies", "deleteCookies":
		return nil, j.remove(ctx, params.Name)
	}
	return cdp.Object{"cookies": append([]cookie{}, j.list()...)}, nil
}

// set adds cookies of the test's own. One that would replace or shadow a login is refused.
func (j *cookieJar) set(ctx context.Context, cookies ...cookie) error {
	for _, c := range cookies {
		if err := j.setOne(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (j *cookieJar) setOne(ctx context.Context, c cookie) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	namesakes := func() ([]cookie, error) {
		all, err := j.read(ctx, c.address())
		return slices.DeleteFunc(all, func(other cookie) bool { return other.Name != c.Name }), err
	}
	before, err := namesakes()
	if err != nil {
		return err
	}
	theirs := slices.DeleteFunc(slices.Clone(before), func(old cookie) bool { return j.isOwn(old.Name, old.Value) })
	if slices.ContainsFunc(theirs, cookie.holdsLogin) {
		return fmt.Errorf("the cookie %q holds the browser's login, so a test cannot set it; choose the account with harness.As", c.Name)
	}
	if err := j.write(ctx, c); err != nil {
		return err
	}
	after, err := namesakes()
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, old := range before {
		if !slices.Contains(after, old) {
			delete(j.own, old.key())
		}
	}
	for _, now := range after {
		if now.Value == c.Value {
			j.own[now.key()] = now
		}
	}
	for _, old := range theirs {
		if _, taken := j.own[old.key()]; taken || !slices.Contains(after, old) {
			j.replaced[old.key()] = old
		}
	}
	return nil
}

// setFromHeaders sets the cookies of a response that a route made up.
func (j *cookieJar) setFromHeaders(ctx context.Context, address string, lines []string) error {
	for _, line := range lines {
		parsed, err := http.ParseSetCookie(line)
		if err != nil || parsed.Value == Masked {
			continue // a browser ignores it too
		}
		c := cookie{
			Name: parsed.Name, Value: parsed.Value, URL: address, Domain: parsed.Domain, Path: parsed.Path,
			HTTPOnly: parsed.HttpOnly, Secure: parsed.Secure,
		}
		if parsed.MaxAge != 0 {
			parsed.Expires = time.Now().Add(time.Duration(parsed.MaxAge) * time.Second)
		}
		if !parsed.Expires.IsZero() {
			c.Expires = float64(max(1, parsed.Expires.Unix()))
		}
		if err := j.set(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes the test's own cookies of a name, or with "" all of them.
func (j *cookieJar) remove(ctx context.Context, name string) error {
	var failures []error
	for _, c := range j.list() {
		if name == "" || c.Name == name {
			failures = append(failures, j.erase(ctx, c.key()))
			j.mu.Lock()
			delete(j.own, c.key())
			j.mu.Unlock()
		}
	}
	return errors.Join(failures...)
}

// scriptSet notes that a page at url changed a cookie from old to now.
func (j *cookieJar) scriptSet(name, url string, old, now gjson.Result) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if first, ok := j.scripted[name]; ok {
		old = first.old
	}
	j.scripted[name] = scriptCookie{url, old, now}
}

// restore removes the test's cookies and puts back those that it or its pages changed.
func (j *cookieJar) restore(ctx context.Context) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	scripted, replaced := maps.Clone(j.scripted), maps.Clone(j.replaced)
	j.mu.Unlock()
	var failures []error
	for name, change := range scripted {
		failures = append(failures, j.restoreScripted(ctx, name, change))
	}
	failures = append(failures, j.remove(ctx, ""))
	for _, c := range replaced {
		failures = append(failures, j.write(ctx, c))
	}
	return errors.Join(failures...)
}

// restoreScripted undoes a script's change while the cookie is still as the script left it. A login cookie may have
// been rotated, so it only comes back if it was deleted.
func (j *cookieJar) restoreScripted(ctx context.Context, name string, change scriptCookie) error {
	current, err := j.read(ctx, change.url)
	if err != nil {
		return err
	}
	current = slices.DeleteFunc(current, func(c cookie) bool { return c.Name != name })
	var failures []error
	for _, old := range j.atStart {
		if old.Name == name && change.now.Type == gjson.Null && len(current) == 0 {
			failures = append(failures, j.write(ctx, old))
		}
	}
	for _, c := range current {
		if c.holdsLogin() || c.Value != change.now.Str {
			continue
		}
		switch i := slices.IndexFunc(j.atStart, func(old cookie) bool { return old.key() == c.key() }); {
		case i >= 0:
			err = j.write(ctx, j.atStart[i])
		case change.old.Type == gjson.String && !slices.ContainsFunc(j.atStart, func(old cookie) bool { return old.Name == name }):
			c.Value = change.old.Str // it lives on a deeper path than those read at the start
			err = j.write(ctx, c)
		default:
			err = j.erase(ctx, c.key())
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

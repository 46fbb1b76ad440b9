package credentials

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// Own makes every cookie of the profile the test's.
func (j *Jar) Own() { j.owned.Store(true) }

// Owned reports whether Own was called.
func (j *Jar) Owned() bool { return j != nil && j.owned.Load() }

// Header returns the Cookie header of a request to url.
func (j *Jar) Header(ctx context.Context, url string) (string, error) {
	cookies, err := j.read(ctx, url)
	pairs := make([]string, len(cookies))
	for i, c := range cookies {
		pairs[i] = c.Name + "=" + c.Value
	}
	return strings.Join(pairs, "; "), err
}

// relay has the browser carry out a cookie command on the whole profile.
func (j *Jar) relay(ctx context.Context, m *cdp.Message) (any, error) {
	method, params := m.Method, cdp.Read[cdp.Object](m)
	delete(params, "browserContextId")
	switch method {
	case "Storage.getCookies":
		method = "Network.getAllCookies"
	case "Storage.setCookies":
		method = "Network.setCookies"
	case "Storage.clearCookies":
		method = "Network.clearBrowserCookies"
	}
	var result json.RawMessage
	err := j.call(ctx, method, params, &result)
	return result, err
}

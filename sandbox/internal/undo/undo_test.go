package undo

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/payload"
)

// fixedApp answers every request with one text, without a network.
type fixedApp struct {
	served string
	writes int
}

func (*fixedApp) Resolve(ref string) (*url.URL, error) {
	return mustParse("http://app.test").Parse(ref)
}
func (*fixedApp) Contains(u *url.URL) bool { return u.Host == "app.test" }
func (*fixedApp) IsLogin(*url.URL) bool    { return false }
func (*fixedApp) MayRead(*url.URL) bool    { return true }

func (a *fixedApp) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		a.writes++
	}
	w := httptest.NewRecorder()
	_, _ = w.WriteString(a.served)
	return w.Result(), nil
}

// FuzzRollback serves any record, before a write and after it, and ignores every
// undo. The journal must read back, and an undo that was needed must be reported.
func FuzzRollback(f *testing.F) {
	const form = `<html><form method=post><input type=hidden name=r-0-id value=1><input type=hidden name=c value=0><input type=checkbox name=c value=1>`
	f.Add(uint8(0), "v=b&c=0&c=1&r-0-id=1", form+`<input name=v value=a>`, form+`<input name=v value=b>`)
	f.Add(uint8(0), `{"v":2}`, form+`<input name=v value=1>`, form+`<input name=v value=2>`)
	f.Add(uint8(0), `{"t":"x"}`, `{"items":[{"id":1}],"total":5}`, `{"items":[{"id":1},{"id":2,"t":"x"}]}`)
	f.Add(uint8(1), `{"data":{"l":[{"id":2},{"n":1}],"rev":2}}`, `{"data":{"l":[{"id":1},{"id":2}],"rev":1}}`, `{"data":{"l":[{"id":2},{"id":3,"n":1}]}}`)
	f.Add(uint8(2), `{"a":{"b":null}}`, `{"a":{"b":[1]}}`, `{"a":{}}`)
	f.Add(uint8(3), `[{"op":"add","path":"/a/-","value":1}]`, `{"a":[]}`, `{"a":[1]}`)
	f.Fuzz(func(t *testing.T, style uint8, sent, before, after string) {
		verb := []string{"POST", "PUT", "PATCH", "PATCH"}[style%4]
		contentType := []string{"application/x-www-form-urlencoded", "text/plain", "application/merge-patch+json", "application/json-patch+json"}[style%4]
		req, err := payload.Parse(verb, mustParse("http://app.test/edit"), http.Header{"Content-Type": {contentType}}, []byte(sent), false)
		if err != nil {
			return
		}
		req.Page = req.URL.String()
		app := &fixedApp{served: before}
		client := &Client{App: app, Transport: app}
		w, err := Snapshot(t.Context(), client, req, []Record{{Name: "r", Request: req}}, nil)
		require.Zero(t, app.writes, "a snapshot wrote")
		if err != nil {
			return
		}
		w.Answered(t.Context(), app, &Answer{Status: http.StatusOK, Body: []byte(after)})
		var entries []json.RawMessage
		for _, e := range []Entry{{Write: w}, {Result: w.Result}} {
			data, err := e.Encode()
			require.NoError(t, err)
			entries = append(entries, data)
		}
		replayed, _, err := Replay(entries)
		require.NoError(t, err)

		for _, w := range []*Write{w, replayed[0]} {
			app.served, app.writes = after, 0
			agree := func(context.Context) error { return nil }
			pending := (&Rollback{Client: client, Writes: []*Write{w}, Recovering: w == replayed[0], Allowed: agree, Identify: agree}).Run(t.Context())
			if app.writes > 0 && len(pending) == 0 {
				require.NotEmpty(t, w.Finished.Leftovers, "an undo that was ignored counts as restored")
			}
		}
	})
}

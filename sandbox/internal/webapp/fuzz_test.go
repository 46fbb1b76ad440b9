package webapp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/webapp"
)

// fixedApp answers every request with one text, without a network.
type fixedApp struct {
	served string
	writes int
}

func (*fixedApp) Resolve(ref string) (*url.URL, error) {
	return undo.ParseURL("http://app.test").Parse(ref)
}
func (*fixedApp) Contains(u *url.URL) bool { return u.Host == "app.test" }
func (*fixedApp) IsLogin(*url.URL) bool    { return false }
func (*fixedApp) MayRead(*url.URL) bool    { return true }
func (*fixedApp) MayPost(string) bool      { return false }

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
		synctest.Test(t, func(t *testing.T) { ignoreEveryUndo(t, style, sent, before, after) })
	})
}

func ignoreEveryUndo(t *testing.T, style uint8, sent, before, after string) {
	verb := []string{"POST", "PUT", "PATCH", "PATCH"}[style%4]
	contentType := []string{
		"application/x-www-form-urlencoded", "text/plain", "application/merge-patch+json", "application/json-patch+json",
	}[style%4]
	req, err := payload.Parse(verb, undo.ParseURL("http://app.test/edit"), http.Header{"Content-Type": {contentType}}, []byte(sent), false)
	if err != nil {
		return
	}
	req.Page = req.URL.String()
	app := &fixedApp{served: before}
	client := &undo.Client{App: app, Transport: app, Clock: new(clock.Skipping)}
	w, err := webapp.Snapshot(t.Context(), client, req, []undo.Record{{Name: "r", Request: req}}, webapp.History{})
	require.Zero(t, app.writes, "a snapshot wrote")
	if err != nil {
		return
	}
	w.N = 1
	var lines []json.RawMessage
	writer := journal.Writer{Key: make(store.Key, 32), Masker: secret.NewMasker(nil)}
	store := func(line []byte) error { lines = append(lines, line); return nil }
	require.NoError(t, writer.Append(journal.Entry{Write: w}, store))
	w.Answered(t.Context(), client, &undo.Answer{Status: http.StatusOK, Body: []byte(after)})
	require.NoError(t, writer.Append(journal.Seen(w), store))
	contents, err := journal.Read(lines, writer.Key)
	require.NoError(t, err)

	for mode, w := range map[webapp.Mode]*undo.Write{webapp.ByTest: w, webapp.ByPerson: contents.Writes[0]} {
		app.served, app.writes = after, 0
		agree, ignore := func(context.Context) error { return nil }, func(context.Context, *undo.Write) {}
		(&webapp.Rollback{
			Client: client, Writes: []*undo.Write{w}, Mode: mode, Identify: agree, Undoing: ignore, Restored: ignore,
			Allowed: func(context.Context, *undo.Write) error { return nil },
		}).Run(t.Context())
		require.False(t, app.writes > 0 && w.Restored(), "an undo that was ignored counts as restored")
	}
}

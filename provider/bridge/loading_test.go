package bridge_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/lending"
)

// openGate sends every request.
type openGate struct{ closedGate }

func (openGate) Judge(context.Context, *lending.Request) lending.Verdict {
	return lending.Verdict{Action: lending.Send}
}

func TestOnlyADocumentThatIsShownCountsAsLoading(t *testing.T) {
	asked, mux := make(chan struct{}), http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	elsewhere := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	const noIcon = `<link rel=icon href=data:,>`
	for path, body := range map[string]string{
		"/still":   noIcon,
		"/icon":    `<link rel=icon href=/unanswered/icon>`,
		"/fetch":   noIcon + `<script>fetch("/unanswered/news")</script>`,
		"/frame":   noIcon + `<iframe src=/fetch></iframe>`,
		"/foreign": noIcon + `<iframe src=` + elsewhere + `/renew></iframe>`,
		"/renew":   noIcon + `<script>fetch("/unanswered/token")</script>`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<!doctype html>", body) })
	}
	mux.HandleFunc("/unanswered/", func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	})
	app := lending.App{BaseURL: server.URL, Origins: []string{server.URL, elsewhere}}
	b, err := provider.Managed{}.Launch(t.Context(), app)
	require.NoError(t, err)
	defer b.Close()

	run := func(script string) cdp.Command { return cdp.Do("Runtime.evaluate", cdp.Object{"expression": script}) }
	for name, c := range map[string]struct {
		page  string
		leave cdp.Command
	}{
		"an icon":                  {"/icon", run(`location = "/still"`)},
		"a renewal":                {"/renew", run(`location = "/still"`)},
		"a fetch":                  {"/fetch", run(`location = "/still"`)},
		"left for another site":    {"/fetch", run(`location = "` + elsewhere + `/still"`)},
		"the page around a frame":  {"/frame", run(`location = "/still"`)},
		"a frame that moves on":    {"/frame", run(`frames[0].location = "/still"`)},
		"a frame that leaves":      {"/frame", run(`frames[0].location = "` + elsewhere + `/still"`)},
		"a removed frame":          {"/frame", run(`document.querySelector("iframe").remove()`)},
		"a removed, foreign frame": {"/foreign", run(`document.querySelector("iframe").remove()`)},
		"a closed tab":             {"/fetch", cdp.Do("Page.close", cdp.Object{})},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := b.Open(t.Context(), lending.Terms{App: app}, openGate{})
			require.NoError(t, err)
			defer s.Close()
			tab := connect(t, s).inTab()
			tab.call("Runtime.enable", nil)
			tab.call("Target.setAutoAttach", cdp.Object{"autoAttach": true, "flatten": true})
			tab.call("Page.navigate", cdp.Object{"url": server.URL + c.page})
			select {
			case <-asked:
			case <-time.After(time.Minute):
				require.Fail(t, "the page never made its request")
			}
			require.Eventually(t, s.Loading, time.Minute, 10*time.Millisecond)
			tab.send(c.leave.Method, c.leave.Params.(cdp.Object))
			require.Eventually(t, func() bool { return !s.Loading() }, 20*time.Second, 10*time.Millisecond)
			settled := make(chan struct{})
			go func() { s.Settle(); close(settled) }()
			select {
			case <-settled:
			case <-time.After(20 * time.Second):
				require.Fail(t, "the request is still awaited as a renewal")
			}
		})
	}
}

package harness_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
)

func TestTheLoginStaysInTheBrowser(t *testing.T) {
	l := sharedLab()
	s := l.open(t, "/")
	var mu sync.Mutex
	var seen []any
	see := func(values ...any) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, values...)
	}
	raw, err := s.Context.NewCDPSession(s.Page)
	require.NoError(t, err)
	for _, event := range []string{"requestWillBeSent", "requestWillBeSentExtraInfo", "responseReceived", "responseReceivedExtraInfo"} {
		raw.On("Network."+event, func(params map[string]any) { see(params) })
	}
	_, err = raw.Send("Network.enable", nil)
	require.NoError(t, err)
	require.NoError(t, s.Page.Route("**/page-*", func(route playwright.Route) {
		headers := route.Request().Headers()
		see(headers)
		_ = route.Continue(playwright.RouteContinueOptions{Headers: headers})
	}))

	var arrived http.Header
	path := l.handle(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrived = r.Header
		http.SetCookie(w, &http.Cookie{Name: "fresh", Value: labSecret, HttpOnly: true, MaxAge: 1})
	})
	response, err := s.Page.ExpectResponse("**"+path, func() error {
		_, err := s.Page.Evaluate(`([url, secret]) => fetch(url, {headers: {Authorization: "Bearer " + secret}})`, []string{path, labSecret})
		return err
	})
	require.NoError(t, err)
	mu.Lock()
	assert.Equal(t, "Bearer "+labSecret, arrived.Get("Authorization"), "a route that echoes the mask keeps the real value")
	assert.Contains(t, arrived.Get("Cookie"), labSecret)
	mu.Unlock()

	see(response.Request().AllHeaders())
	see(response.AllHeaders())
	see(s.Context.Cookies())
	see(s.Context.StorageState())
	for _, method := range []string{"Network.getAllCookies", "Network.getCookies", "Storage.getCookies", "Page.getCookies"} {
		see(raw.Send(method, nil))
	}
	if viaNode, err := s.Page.Request().Get(path); assert.NoError(t, err) {
		see(viaNode.Headers())
	}
	if viaClient, err := s.Client().Get(path); assert.NoError(t, err) {
		see(viaClient.Header, viaClient.Request.Header, viaClient.Body.Close())
	}
	mu.Lock()
	defer mu.Unlock()
	all, err := json.Marshal(seen)
	require.NoError(t, err)
	assert.Contains(t, string(all), "sid=[masked]")
	assert.NotContains(t, string(all), labSecret)
}

func TestNothingClearsTheLoginOrReachesPastTheTab(t *testing.T) {
	l := sharedLab()
	s, neighbour := l.open(t, "/"), l.open(t, "/neighbour")
	raw, err := s.Context.NewCDPSession(s.Page)
	require.NoError(t, err)
	theirs := attempt{page: neighbour.Page}.frameID()
	for method, params := range map[string]map[string]any{
		"Network.clearBrowserCookies": nil,
		"Storage.clearDataForOrigin":  {"origin": l.URL, "storageTypes": "all"},
		"Network.setCookie":           {"name": "sid", "value": "qa-bob", "url": l.URL},
		"Target.attachToTarget":       {"targetId": theirs, "flatten": true},
		"Target.closeTarget":          {"targetId": theirs},
		"Page.navigate":               {"url": "chrome-extension://lpbcjhknmnchoacohodocpgnfcphdpog/ask.html"},
		"Browser.crash":               nil,
	} {
		_, err := raw.Send(method, params)
		assert.Error(t, err, method)
	}
	_, _ = raw.Send("Network.deleteCookies", map[string]any{"name": "sid", "url": l.URL})
	_, _ = raw.Send("Storage.clearCookies", nil)
	require.ErrorContains(t, s.Context.ClearCookies(), "harness.LoggedOut()")
	require.NoError(t, s.Page.Route("**/made-up", func(route playwright.Route) {
		_ = route.Fulfill(playwright.RouteFulfillOptions{Headers: map[string]string{"Set-Cookie": "sid=; Max-Age=0", "Clear-Site-Data": `"*"`}})
	}))
	eval(t, s.Page, `fetch("/made-up")`)
	require.NoError(t, s.Context.Browser().Close())
	assert.Contains(t, eval(t, neighbour.Page, `fetch("/me").then(r => r.text())`), "qa-alice")
}

func TestATestSeesItsOwnCookiesAndTakesThemAlong(t *testing.T) {
	l := sharedLab()
	const sent = `fetch("/echo").then(r => r.json()).then(h => h.Cookie[0])`
	t.Run("setter", func(t *testing.T) {
		s := l.open(t, "/")
		require.NoError(t, s.Context.AddCookies([]playwright.OptionalCookie{{Name: "flag", Value: "on", URL: &l.URL}}))
		cookies, err := s.Context.Cookies()
		require.NoError(t, err)
		require.Len(t, cookies, 1)
		assert.Equal(t, "flag=on", cookies[0].Name+"="+cookies[0].Value)
		assert.Contains(t, eval(t, s.Page, sent), "flag=on")
	})
	assert.NotContains(t, eval(t, l.open(t, "/").Page, sent), "flag=")
}

func TestAPICallsGoThroughTheBrowserAndTheGate(t *testing.T) {
	l := sharedLab()
	patch := func(s *harness.Session, id string) error {
		request, err := http.NewRequest(http.MethodPatch, "/api/notes/"+id, strings.NewReader(`{"text": "edited"}`))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := s.Client().Do(request)
		if err == nil {
			err = response.Body.Close()
		}
		return err
	}
	t.Run("allowed", func(t *testing.T) {
		s := l.open(t, "/", harness.Writes("note"))
		response, err := s.Client().Get("/hop?to=/me")
		require.NoError(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		assert.Contains(t, string(body), "qa-alice")

		require.NoError(t, patch(s, "client"))
		_, err = s.Page.Request().Patch("/api/notes/request", playwright.APIRequestContextPatchOptions{Data: map[string]any{"text": "edited"}})
		require.NoError(t, err)
		assert.Equal(t, "edited edited", fmt.Sprint(l.noteText("client"), " ", l.noteText("request")))
	})
	failsWith(t, func(inner testing.TB) {
		assert.ErrorContains(t, patch(l.open(inner, "/"), "client"), "not sent by Loaner")
	}, "/api/notes/client")
	assert.Equal(t, "original original", fmt.Sprint(l.noteText("client"), " ", l.noteText("request")))
}

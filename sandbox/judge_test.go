package sandbox_test

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

const gatePolicy = `origins: ["https://*.app.test", "http://localhost:*"]
assets: [https://cdn.test]
pass: ["post /search/", "POST /graphql mutation=markSeen", "POST /graphql operationName=Persisted", "WS /comms", "POST /files/{name}", "POST /bare/graphql"]
drop: ["POST /telemetry", "* https://metrics.test/**"]
risky: ["GET /invoices/{id}/send", "POST /graphql mutation=wipe", "POST /search mode=purge"]
records: {saved: {match: POST /api/query}, star: {match: GET /star do=on}}
`

// These requests are only judged. None is sent.
func TestVerdictsOfAReadOnlyTest(t *testing.T) {
	const send, refuse, block, swallow = sandbox.Send, sandbox.Refuse, sandbox.Block, sandbox.Swallow
	s := newSite(t, gatePolicy)
	for _, c := range []struct {
		request string
		kind    sandbox.Kind
		want    sandbox.Action
	}{
		{"GET /", sandbox.Navigation, send},
		{"OPTIONS https://api.app.test/x", sandbox.Script, send},
		{"GET https://A.b.APP.test:443/x", sandbox.Script, send},
		{"GET http://localhost:9/x", sandbox.Script, send},
		{"GET https://evilapp.test/x", sandbox.Script, block},
		{"GET https://api.app.test.other.test/", sandbox.Navigation, refuse},
		{"GET https://cdn.test/a.js", sandbox.Subresource, send},
		{"GET https://cdn.test/", sandbox.Navigation, refuse},
		{"POST https://cdn.test/a", sandbox.Script, block},
		{"POST https://other.test/search", sandbox.Script, block},
		{"GET https://metrics.test/pixel.gif", sandbox.Subresource, swallow},
		{"GET data:text/plain,x", sandbox.Subresource, send},
		{"POST /telemetry?x=1", sandbox.Script, swallow},
		{"POST /search", sandbox.Script, send},
		{"POST //a/../%73earch/;x=1", sandbox.Script, send},
		{"POST /search/../users", sandbox.Script, refuse},
		{"POST /files/..%2Fusers", sandbox.Script, refuse},
		{"POST /search?_method=DELETE", sandbox.Script, refuse},
		{`POST /search {"_method":"put"}`, sandbox.Script, refuse},
		{"POST /search?mode=read mode=purge", sandbox.Script, refuse},
		{"POST /users _method=GET", sandbox.Script, refuse},
		{"GET /users?_method=DELETE", sandbox.Script, refuse},
		{"POST /search?_method=POST _method=DELETE", sandbox.Script, refuse},
		{"GET /star?do=off", sandbox.Script, send},
		{"HEAD /star?do=on", sandbox.Script, refuse},
		{"GET /Star.json?do=off&do=on", sandbox.Script, refuse},
		{"PROPPATCH /users", sandbox.Script, refuse},
		{"GET /invoices/1/send", sandbox.Subresource, refuse},
		{"HEAD /Invoices/1/SEND.json", sandbox.Script, refuse},
		{"GET /invoices/1%2Fsend", sandbox.Script, refuse},
		{"GET /logout", sandbox.Navigation, refuse},
		{"GET /users/sign_out/", sandbox.Script, refuse},
		{"GET /wp-login.php?action=logout", sandbox.Navigation, refuse},
		{"GET /icons/logout.svg", sandbox.Subresource, send},
		{"GET /login?next=/x", sandbox.Navigation, refuse},
		{"GET /comms", sandbox.Socket, send},
		{"GET /chat", sandbox.Socket, refuse},
		{`POST /graphql {"query":"query { mutation }"}`, sandbox.Script, send},
		{`POST /graphql {"query":"# c\nmutation { a }"}`, sandbox.Script, refuse},
		{`POST /graphql {"query":"query A { a } mutation B { b }","operationName":"A"}`, sandbox.Script, send},
		{`POST /graphql {"query":"query A { a } mutation B { b }","operationName":"B"}`, sandbox.Script, refuse},
		{`POST /graphql {"query":"query A { a } mutation B { b }"}`, sandbox.Script, refuse},
		{`POST /graphql?operationName=B {"query":"query A { a } mutation B { b }","operationName":"A"}`, sandbox.Script, refuse},
		{`POST /graphql [{"query":"{ a }"},{"query":"mutation { markSeen }"}]`, sandbox.Script, send},
		{`POST /graphql [{"query":"{ a }"},{"query":"mutation { b }"}]`, sandbox.Script, refuse},
		{`POST /graphql {"query":"mutation { markSeen: wipe }"}`, sandbox.Script, refuse},
		{`POST /graphql {"query":"mutation { markSeen ...F } fragment F on M { b }"}`, sandbox.Script, refuse},
		{`POST /graphql {"query":"mutation { b }","operationName":"Persisted"}`, sandbox.Script, refuse},
		{`POST /graphql {"query":"mutation { b }","query":"{ a }"}`, sandbox.Script, refuse},
		{`POST /graphql {"operationName":"Persisted","extensions":{}}`, sandbox.Script, send},
		{`POST /graphql {"operationName":"Other","extensions":{}}`, sandbox.Script, refuse},
		{`POST /graphql [{"operationName":"Persisted","id":"1f"},{"query":"{ a }"}]`, sandbox.Script, send},
		{`POST /graphql [{"operationName":"Persisted","id":"1f"},{"operationName":"Other","id":"2f"}]`, sandbox.Script, refuse},
		{`POST /graphql {"query":"{ a }","id":"2f"}`, sandbox.Script, refuse},
		{`POST /bare/graphql {"operationName":"Other","extensions":{}}`, sandbox.Script, refuse},
		{`POST /bare/graphql {"query":"mutation { b }"}`, sandbox.Script, refuse},
		{"GET /graphql?query=%7Ba%7D", sandbox.Script, send},
		{"GET /graphql?query=mutation%7Ba%7D", sandbox.Script, refuse},
		{"GET /?query=mutation+rates", sandbox.Navigation, send},
		{`POST /saved-searches {"query":"{ a }"}`, sandbox.Script, refuse},
		{`POST /api/query {"query":"{ a }"}`, sandbox.Script, refuse},
		{`POST /graphql {"query":"{ a }","title":"x"}`, sandbox.Script, refuse},
	} {
		words := append(strings.SplitN(c.request, " ", 3), "")
		r := s.begin(sandbox.Scope{})
		req := r.request(words[0], words[1], "application/x-www-form-urlencoded", words[2])
		if req.Kind = c.kind; strings.Contains(words[2], "{") {
			req.Header.Set("Content-Type", "application/json")
		}
		v := r.Judge(t.Context(), req)
		assert.Equal(t, c.want, v.Action, "%s: %s", c.request, v.Reason)
		assert.Equal(t, c.want == send, s.sandbox.Harmless(req), c.request)
		_, err := r.end()
		assert.Equal(t, c.want == refuse, err != nil, "%s: %v", c.request, err)
	}
	require.Equal(t, []string{"GET /me"}, slices.Compact(s.requests()))
}

func TestSocketExpressions(t *testing.T) {
	s := newSite(t, `pass: ["GET /comms", "WS /room/{id} v=2", "WS wss://push.test/*"]`+"\ndrop: [WS /hmr]")
	connect, pass, drop := s.sandbox.Sockets()
	matches := func(exprs []string, address string) bool {
		address = strings.Replace(address, "APP", "ws"+strings.TrimPrefix(s.url, "http"), 1)
		return slices.ContainsFunc(exprs, func(e string) bool { return regexp.MustCompile(e).MatchString(address) })
	}
	for address, want := range map[string][3]bool{
		"APP/comms?token=1": {true, true, false}, "APP/comms/x": {true, false, false}, "APP/room/1?a=b&v=2": {true, true, false},
		"APP/room/1?v=23": {true, false, false}, "APP/hmr": {true, false, true}, "wss://push.test/a/b": {true, true, false}, "APP0/comms": {},
	} {
		assert.Equal(t, want, [3]bool{matches(connect, address), matches(pass, address), matches(drop, address)}, address)
	}
}

func TestRefusalNamesTheRequestTheRuleAndTheRemedy(t *testing.T) {
	s := newSite(t, customerPolicy)
	r := s.begin(sandbox.Scope{})
	r.refused(r.json("PATCH", "/c/1", "{}"), "refused PATCH "+s.url+"/c/1: the test is read-only\n  to allow it, use harness.Writes(\"customer\")")
	r = s.begin(writes("customer"))
	r.refused(r.json("PUT", "/api/orders/12", "{}"), "orders:\n        match: PUT /api/orders/{id}")
	_, err := s.tryBegin("alice", writes("custmer"))
	require.ErrorContains(t, err, `did you mean "customer"`)
	e, err := s.begin(sandbox.Scope{Level: sandbox.Draft, Learn: true, Records: []string{"order"}}).end()
	require.NoError(t, err)
	require.Equal(t, []string{"order"}, e.Records)
}

func TestNoWriteIsSentAfterARefusal(t *testing.T) {
	s := newSite(t, customerPolicy)
	s.resource("/c/1", customer)
	r := s.begin(writes("customer"))
	v := r.json("POST", "/other", "{}")
	<-r.Failed()
	require.Equal(t, sandbox.Block, r.json("PATCH", "/c/1", `{"note":"new"}`).Action)
	r.open("/me").refused(v, "no record")
}

func TestDraft(t *testing.T) {
	s := newSite(t, gatePolicy)
	r := s.begin(sandbox.Scope{Level: sandbox.Draft})
	require.Equal(t, sandbox.Swallow, r.json("POST", "/pay?x=1", `{"to":{"name":"Ann"},"card_number":"4111111111111111"}`).Action)
	require.Equal(t, sandbox.Swallow, r.do(r.request("GET", "/invoices/1/send", "", "")).Action)
	r.sent(r.post("/search", "q=1"))
	require.Equal(t, url.Values{"x": {"1"}, "to.name": {"Ann"}, "card_number": {"4111111111111111"}}, r.Drafts()[0].Fields)
	e, err := r.end()
	require.NoError(t, err)
	require.Len(t, e.Writes, 2)
	require.Equal(t, []string{"POST /search"}, s.writes())
	require.NotContains(t, s.stored("."), "4111")
}

func TestStops(t *testing.T) {
	edit := func(r *run, id string) { r.json("PATCH", "/c/"+id, `{"note":"new"}`) }
	for name, c := range map[string]struct {
		kind sandbox.StopKind
		act  func(r *run)
	}{
		"has expired":  {sandbox.StopLogin, func(r *run) { r.browser.user = ""; edit(r, "1"); r.browser.user = "alice" }},
		`as "rita"`:    {sandbox.StopIdentity, func(r *run) { r.browser.user = "rita"; edit(r, "1"); r.browser.user = "alice" }},
		"Budget(2, 2)": {sandbox.StopBudget, func(r *run) { edit(r, "2") }},
		"Budget(1, 4)": {sandbox.StopBudget, func(r *run) { edit(r, "1"); edit(r, "1") }},
		"a puzzle":     {sandbox.StopCaptcha, func(r *run) { r.Stop(sandbox.StopCaptcha, "a puzzle") }},
		"redirects outside": {sandbox.StopRedirect, func(r *run) {
			req := r.request("GET", "https://other.test/", "", "")
			req.Kind, req.RedirectedFrom = sandbox.Navigation, r.site.url+"/out"
			r.Judge(context.Background(), req)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, customerPolicy)
			first, second := s.resource("/c/1", customer), s.resource("/c/2", customer)
			r := s.begin(sandbox.Scope{Level: sandbox.ControlledWrite, Records: []string{"customer"}, Objects: 1, Writes: 2})
			edit(r, "1")
			c.act(r)
			kind, _ := r.Stopped()
			require.Equal(t, c.kind, kind)
			require.Equal(t, sandbox.Block, r.do(r.request("GET", "/c/1", "", "")).Action)
			e, err := r.end()
			require.ErrorContains(t, err, strings.TrimPrefix(name, "has "))
			require.Equal(t, sandbox.RecoveryRestored, e.Recovery.State)
			require.Equal(t, []any{"old", "old"}, []any{first["note"], second["note"]})
		})
	}
}

func TestResumeAfterAPersonLoggedIn(t *testing.T) {
	s := newSite(t, "")
	r := s.begin(sandbox.Scope{})
	r.Stop(sandbox.StopLogin, "expired")
	r.browser.user = "bob"
	require.ErrorContains(t, r.Resume(t.Context()), `"bob"`)
	r.browser.user = "alice"
	require.NoError(t, r.Resume(t.Context()))
	_, err := r.open("/me").end()
	require.NoError(t, err)
}

func TestIncidentFailsATestWhoseDataIsRight(t *testing.T) {
	r := newSite(t, "").begin(sandbox.Scope{})
	r.Incident("POST /x got past")
	e, err := r.end()
	require.ErrorContains(t, err, "boundary incident: POST /x got past")
	require.Equal(t, sandbox.ResultFailed, e.Result)
}

func TestBeginNamesWhoItFound(t *testing.T) {
	s := newSite(t, "")
	lease, err := s.sandbox.Lease(t.Context(), []string{"alice"}, sandbox.Scope{})
	require.NoError(t, err)
	defer lease.Release()
	_, err = s.sandbox.Begin(t.Context(), lease, &browser{user: "rita"}, sandbox.Scope{})
	require.ErrorContains(t, err, `"rita", who is not among`)
	_, err = s.sandbox.Begin(t.Context(), lease, &browser{}, sandbox.Scope{})
	require.ErrorIs(t, err, sandbox.ErrLoggedOut)
}

func TestBadBodiesAreRefused(t *testing.T) {
	for reason, data := range map[string]string{
		"malformed":       `{"note":`,
		"nested deeper":   strings.Repeat("[", 300) + strings.Repeat("]", 300),
		"limit of 32 MiB": strings.Repeat(" ", 32<<20+1),
	} {
		s := newSite(t, customerPolicy)
		r := s.begin(writes("customer"))
		r.refused(r.json("PATCH", "/c/1", data), reason)
	}
}

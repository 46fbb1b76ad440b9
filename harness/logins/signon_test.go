package logins

import (
	"crypto/rand"
	"flag"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

var timed = flag.Bool("timed", false, "also check how long things take, which needs an idle machine")

func TestSignOn(t *testing.T) {
	t.Parallel()
	inBoth(t, map[string]func(*testing.T, browser){
		"back by a form post": byFormPost, "back by the home page": byHomePage, "what stands in the way": obstacles,
		"another account": anotherAccount, "nobody is logged in": nobody, "past long polls": pastLongPolls,
	}, "back by a form post")
}

// signOn returns an app that logs in at an identity provider, which posts a field of this name back to it.
func signOn(t *testing.T, b browser, field string) (app, idp *site) {
	app, idp = newSite(b).serve(t), newSite(b).serve(t)
	var tickets sync.Map
	way := elsewhere(idp.policy.BaseURL) + "/authorize"
	app.policy.Origins = []string{elsewhere(idp.policy.BaseURL)}
	app.HandleFunc("/login", redirectTo(way))
	app.HandleFunc("POST /callback", func(w http.ResponseWriter, r *http.Request) {
		if name, ok := tickets.LoadAndDelete(r.FormValue(field)); ok {
			app.admit(w, r, name.(string))
		}
	})
	idp.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		name, ticket := idp.who(r), rand.Text()
		if r.Method == http.MethodPost {
			name = r.FormValue("login")
			idp.begin(w, name)
		} else if name == "" {
			page(w, loginForm)
			return
		}
		tickets.Store(ticket, name)
		page(w, `<form method=post action="%s/callback"><input type=hidden name=%s value=%s></form>
			<script>document.forms[0].submit()</script>`, app.policy.BaseURL, field, ticket)
	})
	return app.loggedIn(t), idp
}

func byFormPost(t *testing.T, b browser) {
	app, _ := signOn(t, b, "SAMLResponse")
	app.requireUndone(t, app.edit(t, app.lapse)) // before the undo
	app.lapse()
	app.requireUndone(t, app.edit(t, func() {})) // at the start
}

// Here only the home page's script knows the way.
func byHomePage(t *testing.T, b browser) {
	app, idp := signOn(t, b, "id_token")
	app.visitor = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }
	app.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<script>fetch("/me").then(r => r.ok || setTimeout(() => location = "%s/authorize", 300))</script>`,
			elsewhere(idp.policy.BaseURL))
	})
	app.requireUndone(t, app.edit(t, app.lapse))
	app.lapse()
	app.requireUndone(t, app.edit(t, func() {}))
}

// Here no page of the app ever has all its answers.
func pastLongPolls(t *testing.T, b browser) {
	app, idp := signOn(t, b, "SAMLResponse")
	var homeKnowsTheWay atomic.Bool
	app.HandleFunc("/news", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	app.HandleFunc("GET /me", app.private(func(w http.ResponseWriter, r *http.Request) {
		page(w, `<b id=who>%s</b><script>fetch("/news")</script>`, app.who(r))
	}))
	app.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if app.who(r) == "" && homeKnowsTheWay.Load() {
			redirectTo(elsewhere(idp.policy.BaseURL)+"/authorize")(w, r)
			return
		}
		page(w, `<script>fetch("/news")</script>`)
	})

	homeKnowsTheWay.Store(true)
	var lapsed time.Time
	app.requireUndone(t, app.edit(t, func() { app.lapse(); lapsed = time.Now() }))
	if *timed {
		assert.Less(t, time.Since(lapsed), 15*time.Second)
	}
	if !testing.Short() { // the home page gets its full time
		homeKnowsTheWay.Store(false)
		app.requireUndone(t, app.edit(t, app.lapse))
	}
}

func anotherAccount(t *testing.T, b browser) {
	app, idp := signOn(t, b, "SAMLResponse")
	result := app.edit(t, func() {
		app.lapse()
		idp.mu.Lock()
		defer idp.mu.Unlock()
		for id := range idp.sessions {
			idp.sessions[id] = "the-boss"
		}
	})
	assert.True(t, result.Failed)
	assert.Contains(t, result.Output, `logged in as "the-boss"`)
	assert.Equal(t, "edited", app.note(), "no undo is sent as someone else")
}

// failsSoon checks that a loan under policy fails without a long wait, and with these words.
func failsSoon(t *testing.T, b browser, policy *sandbox.Policy, words ...string) {
	t.Helper()
	start := time.Now()
	result := harnesstest.Run(t, func(t testing.TB) { harness.New(t, harness.Policy(policy), harness.Provider(b.provider)) })
	t.Logf("it failed after %s", time.Since(start).Round(100*time.Millisecond))
	if *timed {
		limit := 5 * time.Second
		if b.person == nil {
			limit *= 2 // a browser starts and tries to log in first
		}
		assert.Less(t, time.Since(start), limit)
	}
	require.True(t, result.Failed)
	for _, word := range words {
		assert.Contains(t, result.Output, word)
	}
}

func obstacles(t *testing.T, b browser) {
	app, _ := signOn(t, b, "proof") // no standard has this field
	passes(t, func(t testing.TB) { app.open(t, app.policy) })
	app.lapse()
	failsSoon(t, b, app.policy, "nobody is logged in", `add pass: ["POST /callback"]`)

	if b.person != nil { // other origins would be another managed browser
		narrow := *app.policy
		narrow.Origins = nil
		failsSoon(t, b, &narrow, "nobody is logged in", "add origins: ["+app.policy.Origins[0]+"]")
	}
	app.policy.Pass = []string{"POST /callback"}
	app.requireUndone(t, app.edit(t, app.lapse))
}

func nobody(t *testing.T, b browser) {
	wrong := func(policy *sandbox.Policy) *sandbox.Policy {
		policy.Login.Fill[len(policy.Login.Fill)-1].Value = "wrong"
		return policy
	}
	failsSoon(t, b, wrong(newTokenApp(t, b, "localStorage").policy), "nobody is logged in")

	// This login page holds a long poll.
	polling := newSite(b).withForm().serve(t)
	polling.HandleFunc("/news", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	polling.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		page(w, loginForm+`<script>fetch("/news")</script>`)
	})
	failsSoon(t, b, wrong(polling.policy), "nobody is logged in")

	// This page never rests, and tries to write.
	var writes atomic.Int32
	app := newSite(b).withForm().serve(t)
	app.HandleFunc("POST /write", func(http.ResponseWriter, *http.Request) { writes.Add(1) })
	app.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form method=post action=/write target=frame><input name=code></form><iframe name=frame></iframe>
			<script>document.forms[0].submit(); setInterval(() => fetch("/news?" + Date.now()), 50)</script>`)
	})
	failsSoon(t, b, wrong(app.policy), "nobody is logged in", "POST "+app.policy.BaseURL+"/write")
	assert.Zero(t, writes.Load())
}

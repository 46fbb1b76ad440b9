package logins

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	scenarios := map[string]func(*testing.T, browser){
		"emptied storage": emptiedStorage, "slow renewal": slowRenewal, "a test's view": viewOfStorage,
		"a renewal elsewhere": renewalElsewhere, "an encoded store": encodedStore, "what stays is printed": printed,
	}
	for _, store := range []string{"localStorage", "sessionStorage", "IndexedDB", "cookie"} {
		scenarios["in "+store] = func(t *testing.T, b browser) { onlyRenewalsStay(t, newTokenApp(t, b, store).loggedIn(t)) }
	}
	inBoth(t, scenarios, "in sessionStorage")
}

func onlyRenewalsStay(t *testing.T, a *tokenApp) {
	// A draft's answer, a mock's, and a test's own value are no tokens.
	unlisted := *a.policy
	unlisted.Pass = nil
	passes(t, func(t testing.TB) {
		s := a.open(t, &unlisted, harness.Draft())
		assert.Nil(t, eval(t, s, `await ready; await renew(); return (await load()).r`))
		require.NoError(t, s.Page.Route("**/exchange", func(route playwright.Route) {
			_ = route.Fulfill(playwright.RouteFulfillOptions{Body: `{"access_token": "MOCKED2345ACCESS6789", "next": "MOCKED2345NEXT67890"}`})
		}))
		assert.Equal(t, "MOCKED2345NEXT67890", eval(t, s, `await renew(); return (await load()).r`))
	})
	a.requireLoginAsItWas(t)

	a.test(t, `await change({theme: "light", last: (await call("/document")).id}); await renew();
		await call("/note", "PATCH", {text: "edited"}); await renew();
		await change({a: "an-expired-token-0123456789", r: "an-invalid-token-0123456789"})`, harness.Writes("note"))
	a.requireLoginAsItWas(t)

	a.test(t, `await change({theme: "light"}); await renew(); location.replace("/?away")`)
	a.requireLoginAsItWas(t)
}

func printed(t *testing.T, b browser) {
	a := newTokenApp(t, b, "localStorage").loggedIn(t)
	assert.NotContains(t, a.test(t, `await change({theme: "light"})`), "localStorage")
	output := a.test(t, `await renew()`)
	assert.Contains(t, output, `localStorage "state" keeps a token that the server renewed`)
	refresh, _ := a.state()
	assert.NotContains(t, output, refresh)
	a.requireLoginAsItWas(t)
}

func encodedStore(t *testing.T, b browser) {
	a := newTokenApp(t, b, "sealed").loggedIn(t)
	a.test(t, `await change({r: "an-invalid-token-0123456789"})`)
	a.test(t, `await renew()`)
	a.requireLoginAsItWas(t)
}

func emptiedStorage(t *testing.T, b browser) {
	a := newTokenApp(t, b, "localStorage").loggedIn(t)
	for _, act := range []string{`localStorage.clear()`, `delete localStorage.state`, `await save({}); localStorage.logout = 1`} {
		passes(t, func(t testing.TB) {
			s := a.open(t, a.policy)
			eval(t, s, "await ready;"+act)
			_, err := s.Page.Reload()
			require.NoError(t, err)
			require.NoError(t, s.Page.Locator("#password").WaitFor(), "the test itself is logged out")
		})
	}
	state := &playwright.OptionalStorageState{Origins: []playwright.Origin{
		{Origin: a.policy.BaseURL, LocalStorage: []playwright.NameValue{{Name: "given", Value: "yes"}}},
	}}
	passes(t, func(t testing.TB) {
		s := a.open(t, a.policy, harness.ContextOptions(playwright.BrowserNewContextOptions{StorageState: state}))
		assert.Equal(t, `{"given":"yes"}`, eval(t, s, `return JSON.stringify(localStorage)`))
		saved, err := s.Context.StorageState()
		require.NoError(t, err)
		assert.Equal(t, state.Origins, saved.Origins)
	})
	a.requireLoginAsItWas(t)
}

func viewOfStorage(t *testing.T, b browser) {
	a := newTokenApp(t, b, "localStorage").loggedIn(t)
	passes(t, func(t testing.TB) {
		s, neighbour := a.open(t, a.policy), a.open(t, a.policy)
		second, err := s.Context.NewPage()
		require.NoError(t, err)
		_, err = second.Goto("/")
		require.NoError(t, err)
		_, err = second.Evaluate(`heard = new Promise(resolve => addEventListener("storage",
			e => resolve([e.key, e.oldValue, e.newValue, e.storageArea === localStorage].join()))), 0`)
		require.NoError(t, err)

		assert.Equal(t, `[2,["state","é😀"],"1",true,null,true]`, eval(t, s, `localStorage["é😀"] = 1; const all = localStorage;
			return JSON.stringify([all.length, [all.key(0), all.key(1)].sort(), {...all}["é😀"], "é😀" in all, all.getItem("none"), all instanceof Storage])`))
		heard, err := second.Evaluate(`heard`)
		require.NoError(t, err)
		assert.Equal(t, "é😀,,1,true", heard)
		_, err = second.Evaluate(`heard = new Promise(resolve => others.onmessage = e => resolve(others.name + e.data)), 0`)
		require.NoError(t, err)
		eval(t, s, `others.postMessage("!")`)
		heard, err = second.Evaluate(`heard`)
		require.NoError(t, err)
		assert.Equal(t, "login!", heard)
		assert.Equal(t, "state", eval(t, neighbour, `return Object.keys(localStorage).join()`))
	})
	a.requireLoginAsItWas(t)
}

// A test that has changed the entry must not go on with a token that another tab has spent.
func renewalElsewhere(t *testing.T, b browser) {
	for _, store := range []string{"localStorage", "sessionStorage", "IndexedDB"} {
		a := newTokenApp(t, b, store).loggedIn(t)
		passes(t, func(t testing.TB) {
			s := a.open(t, a.policy)
			eval(t, s, `await ready; await change({theme: "light"})`)
			if a.own != nil && store != "sessionStorage" {
				a.own.Eval(`renew()`)
			} else {
				eval(t, a.open(t, a.policy), `await ready; await renew()`)
			}
			refresh, _ := a.state()
			harnesstest.Await(t, "the new token", func() bool { return eval(t, s, `return (await load()).r`) == refresh })
			assert.Equal(t, "light", eval(t, s, `await renew(); return (await load()).theme`))
		})
		a.requireLoginAsItWas(t)
	}
}

// The person's tab tells nobody of a renewal in its sessionStorage.
func TestACopyOfSessionStorageSpendsNoTokenTwice(t *testing.T) {
	t.Parallel()
	a := newTokenApp(t, paired(t), "sessionStorage").loggedIn(t)
	passes(t, func(t testing.TB) {
		s := a.open(t, a.policy)
		eval(t, s, `await ready`)
		for range 2 {
			a.own.Eval(`renew()`)
			assert.Equal(t, "qa-alice", eval(t, s, `await renew("?refresh"); await renew("?refresh"); return who()`))
			refresh, _ := a.state()
			a.own.Await(`(await load()).r == "` + refresh + `"`)
		}
	})
	a.requireLoginAsItWas(t)
}

func TestACopyOfIndexedDBSpendsNoTokenTwice(t *testing.T) {
	t.Parallel()
	a := newTokenApp(t, paired(t), "IndexedDB").loggedIn(t)
	passes(t, func(t testing.TB) {
		s := a.open(t, a.policy)
		eval(t, s, `await ready; window.stale = (await load()).r`)
		a.own.Eval(`renew()`)
		assert.Equal(t, "qa-alice", eval(t, s, `await take(await call("/exchange", "POST", {r: stale})); return who()`))
	})
	a.requireLoginAsItWas(t)
}

func slowRenewal(t *testing.T, b browser) {
	a := newTokenApp(t, b, "localStorage").loggedIn(t)
	a.test(t, `renew("?takes=4s")`)
	a.requireLoginAsItWas(t)

	if *timed {
		start := time.Now()
		a.test(t, `call("/poll", "POST", {since: 1})`)
		assert.Less(t, time.Since(start), 10*time.Second, "a long poll is not waited for")
	}
}

func TestAKilledTestLeavesOnlyItsRenewal(t *testing.T) {
	if url := os.Getenv(victimVariable); url != "" {
		b := browser{provider: provider.Paired{Home: os.Getenv("LOANER_PAIRINGS")}}
		eval(t, b.open(t, tokenPolicy(url)), `await ready; await change({theme: "light"}); localStorage.added = 1;
			document.cookie = "added=1"; await rows(s => s.put("changed", "row")); await renew()`)
		fmt.Println("changed")
		select {}
	}
	t.Parallel()
	b := paired(t)
	a := newTokenApp(t, b, "localStorage").loggedIn(t)
	a.own.Eval(`rows(s => s.put("original", "row"))`)
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"="+a.policy.BaseURL, "LOANER_PAIRINGS="+b.provider.(provider.Paired).Home)
	output, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "changed\n", line)
	a.own.Await(`await who() && document.cookie && await rows(s => s.get("row")) == "original"`)

	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	a.own.Await(`await rows(s => s.get("row")) == "original" && !document.cookie && localStorage.length == 1 &&
		(await indexedDB.databases()).length == 1`)
	a.requireLoginAsItWas(t)
}

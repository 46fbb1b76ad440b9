package harness_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/sandbox/guard"
)

// innerVariable holds the lab's URL in a test binary that a test started.
const innerVariable = "LOANER_INNER_TEST"

// inner returns the command that runs t once more, in a process of its own.
func (l *lab) inner(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), innerVariable+"="+l.URL), env...)
	return cmd
}

// outerLab returns the lab of the test that started this process, if one did.
func outerLab() *lab {
	if url := os.Getenv(innerVariable); url != "" {
		return &lab{URL: url, Other: url}
	}
	return nil
}

func TestRollsBackHoweverTheTestEnds(t *testing.T) {
	l := sharedLab()
	endings := map[string]func(testing.TB){"pass": func(testing.TB) {}, "fatal": testing.TB.FailNow, "skip": testing.TB.SkipNow}
	for name, end := range endings {
		result := harnesstest.Run(t, func(t testing.TB) {
			s := l.open(t, "/", harness.Writes("note"))
			require.Equal(t, 200, eval(t, s.Page, patchNote(name, "edited")))
			require.Equal(t, "edited", l.noteText(name))
			end(t)
		})
		assert.Equal(t, "original", l.noteText(name))
		assert.Equal(t, name == "fatal", result.Failed, result.Output)
		assert.Contains(t, result.Output, "were undone, and the data was read back")
	}
}

func TestRollsBackAfterAPanic(t *testing.T) {
	if l := outerLab(); l != nil {
		s := l.open(t, "/", harness.Writes("note"))
		if eval(t, s.Page, patchNote("panic", "edited")) == 200 {
			panic("after the write")
		}
		return
	}
	l := sharedLab()
	output, err := l.inner(t).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "panic: after the write")
	assert.Equal(t, "original", l.noteText("panic"))
}

func TestAWriteThatTheTestDidNotWaitForIsUndone(t *testing.T) {
	l := sharedLab()
	t.Run("writer", func(t *testing.T) {
		eval(t, l.open(t, "/", harness.Writes("note")).Page, "void "+patchNote("late", "edited"))
	})
	assert.Equal(t, "original", l.noteText("late"))
}

func TestReadersRunTogetherAndSeeOnlyTheirOwnTabs(t *testing.T) {
	l := sharedLab()
	first, second := l.open(t, "/first"), l.open(t, "/second")
	for path, s := range map[string]*harness.Session{"/first": first, "/second": second} {
		var urls []string
		for _, context := range s.Context.Browser().Contexts() {
			for _, page := range context.Pages() {
				urls = append(urls, page.URL())
			}
		}
		assert.Equal(t, []string{l.URL + path}, urls)
	}
}

func TestOneTestHoldsTwoAccounts(t *testing.T) {
	l := sharedLab()
	for _, account := range []string{"qa-alice", "qa-bob"} {
		s := l.open(t, "/me", harness.As(account), harness.Writes("note"))
		assert.Equal(t, account, eval(t, s.Page, "who.textContent"))
	}
	failsWith(t, func(t testing.TB) { l.open(t, "/") }, "still holds the account qa-alice")
}

func TestWritersTakeTurnsAtOneObject(t *testing.T) {
	l := sharedLab()
	var running sync.WaitGroup
	second := func(parked func()) {
		defer parked() // also if it fails before it waits
		t.Run("second", func(t *testing.T) {
			bob := l.open(t, "/", harness.As("qa-bob"), harness.Writes("note"))
			bob.Page.OnResponse(func(r playwright.Response) {
				if r.Status() == 307 {
					parked()
				}
			})
			status := eval(t, bob.Page, patchNote("contested", "second"))
			assert.Equal(t, []any{200, "second"}, []any{status, l.noteText("contested")})
		})
	}
	t.Run("first", func(t *testing.T) {
		eval(t, l.open(t, "/", harness.Writes("note")).Page, patchNote("contested", "first"))
		asked := make(chan struct{})
		running.Go(func() { second(sync.OnceFunc(func() { close(asked) })) })
		<-asked
		assert.Equal(t, "first", l.noteText("contested"))
	})
	running.Wait()
	assert.Equal(t, "original", l.noteText("contested"))
}

func TestARefusalExplainsItselfAndCutsAWaitShort(t *testing.T) {
	l := sharedLab()
	var waited error
	output := failsWith(t, func(t testing.TB) {
		s := l.open(t, "/", harness.Trace())
		eval(t, s.Page, patchNote("refused", "edited"))
		waited = s.Page.GetByText("Saved").WaitFor()
	}, "PATCH", "/api/notes/refused", "read-only", `harness.Writes("note")`)
	require.Error(t, waited)
	assert.NotErrorIs(t, waited, playwright.ErrTimeout)
	assert.NotEqual(t, "edited", l.noteText("refused"))
	for _, kind := range []string{"screenshot", "trace", "evidence"} {
		assert.FileExists(t, printedPath(t, output, kind))
	}
}

func TestATestInheritsNothingFromTheLast(t *testing.T) {
	l := sharedLab()
	const state = `[window.added, name, sessionStorage.length, history.length, innerWidth, navigator.language,
		navigator.onLine, new Date().getFullYear() > 2001, matchMedia("print").matches, document.body.innerText].join()`
	var fresh any
	t.Run("fresh", func(t *testing.T) { fresh = eval(t, l.open(t, "/").Page, state) })
	t.Run("dirty", func(t *testing.T) {
		s := l.open(t, "/", harness.ContextOptions(playwright.BrowserNewContextOptions{Locale: new("de-DE"), Viewport: &playwright.Size{Width: 400, Height: 400}}))
		require.NoError(t, s.Context.AddInitScript(playwright.Script{Content: new("window.added = 1")}))
		require.NoError(t, s.Context.SetExtraHTTPHeaders(map[string]string{"X-Left": "over"}))
		require.NoError(t, s.Page.Clock().SetFixedTime("2000-01-01"))
		require.NoError(t, s.Page.EmulateMedia(playwright.PageEmulateMediaOptions{Media: playwright.MediaPrint}))
		require.NoError(t, s.Page.Route("**/", func(route playwright.Route) { _ = route.Fulfill(playwright.RouteFulfillOptions{Body: "routed"}) }))
		_, err := s.Page.Goto("/other")
		require.NoError(t, err)
		eval(t, s.Page, `name = "left"; sessionStorage.left = 1; history.pushState(0, "", "/pushed")`)
		require.NoError(t, s.Context.SetOffline(true))
	})
	for range 5 { // more than the tabs that are kept
		t.Run("next", func(t *testing.T) {
			s := harness.New(t, l.options()...)
			assert.Equal(t, ",true", eval(t, s.Page, `[window.added, new Date().getFullYear() > 2001].join()`), "in the blank page")
			assert.Nil(t, eval(t, s.Page, "window.SharedWorker"), "the blank page is guarded")
			assert.Nil(t, eval(t, s.Page, `localStorage.getItem("blank")`))
			eval(t, s.Page, "localStorage.blank = 1")
			must(s.Page.Goto("/"))(t)
			assert.Equal(t, fresh, eval(t, s.Page, state))
			assert.NotContains(t, eval(t, s.Page, `fetch("/echo").then(r => r.text())`), "X-Left")
		})
	}
}

func TestABlankPageHasNoPolicyOfTheLastTests(t *testing.T) {
	l := sharedLab()
	const policy = "script-src 'none'"
	for _, path := range []string{l.serve("x", "Content-Security-Policy", policy), l.serve(`<meta http-equiv=Content-Security-Policy content="` + policy + `">`), "/"} {
		for range 3 {
			t.Run("next", func(t *testing.T) {
				s := harness.New(t, l.options()...)
				assert.Equal(t, "about:blank", s.Page.URL())
				require.NoError(t, s.Page.SetContent(`<script>ran = fetch("`+l.URL+`/me").then(r => r.status)</script>`))
				assert.Equal(t, 200, eval(t, s.Page, "ran"))
				must(s.Page.Goto(path))(t)
			})
		}
	}
}

func TestAnIdleLoanIsTakenBack(t *testing.T) {
	l := sharedLab()
	idle, err := loan.Start(t.Context(), loan.Config{
		Policy: l.policy(), Provider: provider.Managed{}, Account: "qa-alice", IdleLimit: 100 * time.Millisecond, Scope: guard.Scope{Test: t.Name()},
	})
	require.NoError(t, err)
	<-idle.Cut()
	_, err = idle.End(false, false)
	assert.ErrorContains(t, err, "was not used for 100ms")
}

// counting is a provider as a user would write one.
type counting struct {
	provider.Managed
	launches int
}

func (c *counting) Launch(ctx context.Context, app bridge.App) (*bridge.Browser, error) {
	c.launches++
	return c.Managed.Launch(ctx, app)
}

func TestOwnProviderAndLoginRunOncePerAccount(t *testing.T) {
	l, own, logins := newLab(), &counting{}, 0
	logIn := harness.Login(func(page playwright.Page, account string) error {
		logins++
		_, err := page.Goto("/login")
		if err == nil {
			_, err = page.Evaluate(`user => fetch("/login", {method: "POST", body: new URLSearchParams({user})})`, account)
		}
		return err
	})
	for range 2 {
		assert.Equal(t, "qa-alice", eval(t, l.open(t, "/me", harness.Provider(own), logIn).Page, "who.textContent"))
	}
	assert.Equal(t, []int{1, 1}, []int{own.launches, logins})
}

func TestSetUpErrorsNameTheRemedy(t *testing.T) {
	l := sharedLab()
	for words, option := range map[string]harness.Option{
		"qa-mallory":       harness.As("qa-mallory"),
		"nothing":          harness.Writes("nothing"),
		"run `loaner pair": harness.Provider(provider.Paired{Home: t.TempDir()}),
		"no-such-browser":  harness.Provider(provider.Managed{Executable: filepath.Join(t.TempDir(), "no-such-browser")}),
	} {
		failsWith(t, func(t testing.TB) { l.open(t, "/", option) }, words)
	}
}

func TestTwoSessionsOfOneTestWriteToOneObject(t *testing.T) {
	l := sharedLab()
	t.Run("both", func(t *testing.T) {
		for _, account := range []string{"qa-alice", "qa-bob"} {
			s := l.open(t, "/", harness.As(account), harness.Writes("note"))
			assert.Equal(t, 200, eval(t, s.Page, patchNote("both", account)))
		}
		assert.Equal(t, "qa-bob", l.noteText("both"))
	})
	assert.Equal(t, "original", l.noteText("both"))
}

func TestASaveWhileOfflineIsNotWaitedFor(t *testing.T) {
	l := sharedLab()
	s := l.open(t, "/", harness.Writes("note"))
	require.NoError(t, s.Context.SetOffline(true))
	assert.Equal(t, "failed", eval(t, s.Page, patchNote("offline", "edited")))
	l.mu.Lock()
	l.notes["offline"]["text"] = "edited" // by a colleague
	l.mu.Unlock()
	_, err := s.Loan().End(false, false)
	require.NoError(t, err)
	assert.Equal(t, "edited", l.noteText("offline"))
}

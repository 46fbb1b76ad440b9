package soak

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/testsite"
)

const examples = "../../examples"

var buildExamples = sync.OnceValue(func() error {
	return goTool("test", "-c", "-o", bin+"/", examples+"/profile", examples+"/customers")
})

// runExamples runs two example packages at once, and calls during whenever the site has taken one of their writes.
func (r *rig) runExamples(t *testing.T, during func()) {
	require.NoError(t, buildExamples())
	wrote, done := make(chan struct{}, 1), make(chan error, 2)
	var changed atomic.Bool
	r.Intercept(func(w http.ResponseWriter, req *http.Request, app http.Handler) {
		if app.ServeHTTP(w, req); req.Method != http.MethodGet && r.Dump() != r.before {
			changed.Store(true)
			select {
			case wrote <- struct{}{}:
			default:
			}
		}
	})
	defer r.Intercept(nil)
	for _, name := range []string{"profile", "customers"} {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, name+".test"), "-test.timeout=5m")
		cmd.Dir, cmd.Env = filepath.Join(examples, name), r.with("LOANER_CONFIG=").env
		go func() {
			out, err := cmd.CombinedOutput()
			if err != nil {
				err = fmt.Errorf("examples/%s: %w\n%s", name, err, out)
			}
			done <- err
		}()
	}
	var results []error
	for len(results) < cap(done) {
		select {
		case <-wrote:
			during()
		case err := <-done:
			results = append(results, err)
		}
	}
	require.NoError(t, errors.Join(results...))
	assert.True(t, changed.Load(), "the examples edit real data")
	for _, write := range []string{"POST /settings/profile", "POST /settings/workspace", "PATCH /api/customers/101", "POST /api/customers"} {
		assert.True(t, slices.ContainsFunc(r.Requests(), func(r testsite.Request) bool { return r.String() == write }), write)
	}
	r.requireRestored(t, "after the examples")
}

func TestExamplesInAManagedBrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("a short run compares the database after the examples in a person's browser only")
	}
	newRig(t).runExamples(t, func() {})
}

func TestExamplesInAPersonsBrowser(t *testing.T) {
	r := newRig(t)
	r.env = slices.DeleteFunc(r.with("LOANER_PROVIDER=bridge").env, func(pair string) bool {
		return strings.Contains(pair, testsite.Password) || strings.Contains(pair, testsite.TOTPSecret)
	})
	var loads atomic.Int32
	mail := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		loads.Add(1)
		_, _ = io.WriteString(w, `<!doctype html><link rel=icon href="data:,"><textarea id=letter></textarea>
			<script>seen = []; for (const kind of ["visibilitychange", "pagehide", "keydown"]) addEventListener(kind, () => seen.push(kind))</script>`)
	}))
	defer mail.Close()

	person := harnesstest.NewPerson(t)
	app := person.LogIn(r.URL, "qa-alice")
	unrelated := person.Open(mail.URL)
	person.Pair(r.home, "work", r.URL)
	unrelated.Click("#letter")
	unrelated.Fill("#letter", "Dear Rita,")
	unrelated.Eval(`seen.length = 0`)
	state := func() string {
		return unrelated.Eval(`JSON.stringify([location.href, history.length, letter.value, document.activeElement.id, seen, Object.keys(window)])`).Str
	}
	ownTabs := fmt.Sprintf(`chrome.tabs.query({}).then(async tabs => {
		const attached = (await chrome.debugger.getTargets()).filter(t => t.attached).map(t => t.tabId)
		return JSON.stringify(tabs.filter(t => %s.includes(t.id)).map(t => [t.id, t.windowId, t.index, t.active, attached.includes(t.id)]))
	})`, person.Worker().Eval(`chrome.tabs.query({}).then(tabs => tabs.map(t => t.id))`).Raw)
	stateBefore, tabsBefore, sessions := state(), person.Worker().Eval(ownTabs).Str, r.sessions(t)
	urls := slices.Sorted(slices.Values(person.Tabs()))

	r.runExamples(t, func() {
		assert.Equal(t, tabsBefore, person.Worker().Eval(ownTabs).Str, "the person's tabs are not attached, moved or hidden")
	})

	harnesstest.Await(t, "the tests' tabs to close", func() bool { return slices.Equal(urls, slices.Sorted(slices.Values(person.Tabs()))) })
	assert.Equal(t, stateBefore, state())
	assert.EqualValues(t, 1, loads.Load())
	assert.Equal(t, sessions, r.sessions(t), "nobody logged in or out")
	assert.Contains(t, app.Eval(`fetch("/me").then(r => r.text())`).Str, "qa-alice")
}

func (r *rig) sessions(t *testing.T) (tokens string) {
	require.NoError(t, r.DB().QueryRow("SELECT group_concat(token ORDER BY token) FROM sessions").Scan(&tokens))
	return tokens
}

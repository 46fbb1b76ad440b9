package harness_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/harness"
)

func TestALargeBinaryBodyLeavesTheConnectionUp(t *testing.T) {
	l, policy := sharedLab(), sharedLab().policy()
	counter := l.handle(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprint(w, n)
	})
	policy.Pass = []string{"POST " + counter}
	s := l.open(t, "/", harness.Policy(policy))
	const send = `url => fetch(url, {method: "POST", body: new Uint8Array(30 << 20)}).then(r => r.text())`
	assert.Equal(t, fmt.Sprint(30<<20), eval(t, s.Page, send, counter))
	assert.Contains(t, eval(t, s.Page, `fetch("/me").then(r => r.text())`), "qa-alice")
}

func TestAnAPICallThatIsSentToTheLoginPageStopsTheTest(t *testing.T) {
	l := sharedLab()
	for name, get := range map[string]func(*harness.Session, string) error{
		"Client":  func(s *harness.Session, path string) error { _, err := s.Client().Get(path); return err },
		"Request": func(s *harness.Session, path string) error { _, err := s.Page.Request().Get(path); return err },
	} {
		failsWith(t, func(inner testing.TB) {
			s := l.open(inner, "/")
			assert.NoError(t, get(s, "/hop?to=/me"), name)
			assert.NoError(t, get(s, "/login"), name)
			assert.ErrorContains(t, get(s, "/hop?to=/login"), "the login page appeared", name)
		}, "stopped (login)")
	}
}

//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/testsite"
)

// requireBroken requires that the doctor gets as far as link, and returns what it says there.
func requireBroken(t *testing.T, p project, link string, flags ...string) string {
	t.Helper()
	out := p.run(t, 1, append([]string{"doctor", "--json"}, flags...)...).out
	var report struct {
		OK     bool
		Checks []struct{ Name, Status, Detail, Fix string }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	require.False(t, report.OK)
	require.Len(t, report.Checks, 10)
	advice := ""
	for _, check := range report.Checks {
		want := "ok"
		if check.Name == link {
			want, advice = "failed", check.Detail+"\n"+check.Fix
			require.NotEmpty(t, check.Fix)
		} else if advice != "" {
			want = "skipped"
		}
		require.Equal(t, want, check.Status, out)
	}
	return advice
}

func TestDoctorWithAManagedBrowser(t *testing.T) {
	p := siteProject(t)
	r := p.run(t, 0, "doctor")
	assert.Regexp(t, `ok +identity +qa-alice\nok +journals +none pending\n$`, r.out)
	assert.NotContains(t, r.out+r.err, testsite.Password)
	assert.NotContains(t, r.out+r.err, "\x1b", "colour is for terminals")

	assert.Contains(t, requireBroken(t, p.with("PLAYWRIGHT_NODEJS_PATH=/no/such/node"), "node"), "Install Node")
	assert.Contains(t, requireBroken(t, p.with("LOANER_BROWSER=no-such-browser"), "browser"), "LOANER_BROWSER")
	p.site.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	assert.Contains(t, requireBroken(t, p, "app"), "502")
	p.write(t, "loaner.yaml", "base_url: ${APP_URL}\nidentitty: {}\n")
	assert.Contains(t, requireBroken(t, p, "policy"), "loaner.yaml:2")
}

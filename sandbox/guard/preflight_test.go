package guard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// These requests are only judged. None is sent.
func TestAPatternCoversItsPreflight(t *testing.T) {
	s := newSite(t, `pass: ["PUT https://bucket.test/uploads/**", "POST https://search.test/q mode=read"]
drop: ["POST https://metrics.test/events"]
`)
	for announced, want := range map[string]gate.Action{
		"PUT https://bucket.test/uploads/a.png":    gate.Send,
		"POST https://search.test/q":               gate.Send,
		"POST https://metrics.test/events":         gate.Swallow,
		"DELETE https://bucket.test/uploads/a.png": gate.Block,
		"PUT https://bucket.test/other/a.png":      gate.Block,
		"PUT https://other.test/uploads/a.png":     gate.Block,
		" https://bucket.test/uploads/a.png":       gate.Block,
	} {
		verb, address, _ := strings.Cut(announced, " ")
		r := s.begin(guard.Scope{})
		req := r.request("OPTIONS", address, "", "")
		req.Kind = gate.Script
		req.Header.Set("Access-Control-Request-Method", verb)
		assert.Equal(t, want, r.Judge(t.Context(), req).Action, announced)
		_, err := r.end()
		assert.NoError(t, err)
	}
}

package sandbox_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox"
)

// These requests are only judged. None is sent.
func TestAPatternCoversItsPreflight(t *testing.T) {
	s := newSite(t, `pass: ["PUT https://bucket.test/uploads/**", "POST https://search.test/q mode=read"]
drop: ["POST https://metrics.test/events"]
`)
	for announced, want := range map[string]sandbox.Action{
		"PUT https://bucket.test/uploads/a.png":    sandbox.Send,
		"POST https://search.test/q":               sandbox.Send,
		"POST https://metrics.test/events":         sandbox.Swallow,
		"DELETE https://bucket.test/uploads/a.png": sandbox.Block,
		"PUT https://bucket.test/other/a.png":      sandbox.Block,
		"PUT https://other.test/uploads/a.png":     sandbox.Block,
		" https://bucket.test/uploads/a.png":       sandbox.Block,
	} {
		verb, address, _ := strings.Cut(announced, " ")
		r := s.begin(sandbox.Scope{})
		req := r.request("OPTIONS", address, "", "")
		req.Kind = sandbox.Script
		req.Header.Set("Access-Control-Request-Method", verb)
		assert.Equal(t, want, r.Judge(t.Context(), req).Action, announced)
		_, err := r.end()
		assert.NoError(t, err)
	}
}

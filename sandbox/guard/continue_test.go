package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
)

func TestGoingOnAfterARefusal(t *testing.T) {
	s := newSite(t, customerPolicy)
	customer := s.resource("/c/1", `{"note":"old"}`)
	scope := writes("customer")
	scope.Writes = 1
	var reported []string
	scope.OnRefusal = func(message string) { reported = append(reported, message) }
	r := s.begin(scope)

	refusal := r.json("PUT", "/orders/1", "{}")
	require.Equal(t, gate.Refuse, refusal.Action)
	assert.Equal(t, []string{refusal.Reason}, reported)

	r.Stop(gate.StopCaptcha, "a captcha appeared")
	require.NoError(t, r.Resume(t.Context()), "a handover lifts its stop, whatever was refused before")
	r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))

	require.Equal(t, gate.Refuse, r.json("PATCH", "/c/1", `{"note":"over the budget"}`).Action)
	require.Equal(t, gate.Block, r.json("GET", "/c/1", "").Action, "a stop still ends the test")

	evidence, err := r.end()
	require.ErrorContains(t, err, "refused PUT")
	require.ErrorContains(t, err, "stopped (budget)")
	assert.Equal(t, sandbox.ResultFailed, evidence.Result)
	assert.JSONEq(t, `{"note":"old"}`, text(customer))
	assert.NotContains(t, s.writes(), "PUT /orders/1")
}

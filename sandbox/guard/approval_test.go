package guard_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestApproval(t *testing.T) {
	const send = `{"to":"ann@example.test","csrf":"one"}`
	rehearse := func(t *testing.T) (*site, *run, object, *sandbox.Proposal) {
		s := newSite(t, `risky: ["POST /invoices/{id}/send"]`)
		invoice := s.resource("/invoices/1", `{"total":10}`)
		s.HandleFunc("POST /invoices/1/send", func(http.ResponseWriter, *http.Request) {})
		r := s.begin(guard.Scope{Level: guard.HighRisk}).open("/me")
		proposals := r.Rehearse()
		require.Equal(t, gate.Swallow, r.json("POST", "/invoices/1/send", send).Action)
		return s, r, invoice, <-proposals
	}

	t.Run("covers one change, once", func(t *testing.T) {
		s, r, _, p := rehearse(t)
		require.Equal(t, []sandbox.Change{{Field: "to", New: "ann@example.test"}}, p.Changes)
		require.Contains(t, p.Undo, "Cannot be undone")
		done := r.Approve(p, true)
		r.sent(r.json("POST", "/invoices/1/send", `{"to":"ann@example.test","csrf":"two"}`))
		<-done
		require.Equal(t, gate.Refuse, r.json("POST", "/invoices/1/send", send).Action)
		e, _ := r.end()
		require.True(t, e.Approvals[0].Used)
		require.Equal(t, sandbox.RecoveryIrreversible, e.Recovery.State)
		require.Len(t, s.writes(), 1)
	})
	t.Run("no", func(t *testing.T) {
		_, r, _, p := rehearse(t)
		<-r.Approve(p, false)
		r.refused(r.json("POST", "/invoices/1/send", send), "high risk")
	})
	t.Run("withdrawn", func(t *testing.T) {
		_, r, _, p := rehearse(t)
		r.Approve(p, true)
		r.Approve(nil, false)
		r.refused(r.json("POST", "/invoices/1/send", send), "high risk")
	})
	t.Run("another value", func(t *testing.T) {
		_, r, _, p := rehearse(t)
		done := r.Approve(p, true)
		v := r.json("POST", "/invoices/1/send", `{"to":"bea@example.test"}`)
		<-done
		r.refused(v, "void")
	})
	t.Run("the object changed", func(t *testing.T) {
		s, r, invoice, p := rehearse(t)
		r.Approve(p, true)
		s.meanwhile(func() { invoice["total"] = 1000 })
		r.refused(r.json("POST", "/invoices/1/send", send), "the object has changed")
	})
}

func TestApprovedWriteWithARecordIsUndone(t *testing.T) {
	s := newSite(t, customerPolicy+`risky: ["PATCH /c/{id} tier=pro"]`)
	c := s.resource("/c/1", customer)
	r := s.begin(guard.Scope{Level: guard.HighRisk, Records: []string{"customer"}})
	proposals := r.Rehearse()
	r.json("PATCH", "/c/1", `{"tier":"pro"}`)
	p := <-proposals
	require.Equal(t, []sandbox.Change{{Field: "tier", Old: "free", New: "pro"}}, p.Changes)
	r.Approve(p, true)
	r.sent(r.json("PATCH", "/c/1", `{"tier":"pro"}`))
	r.restored()
	require.Equal(t, "free", c["tier"])
}

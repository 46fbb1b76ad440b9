package guard_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestRollBackToAMark(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {c: {match: PATCH /c}, note: {match: POST /notes}}")
		c, notes := s.resource("/c", `{"name":"first","note":"old"}`), s.collection("/notes", `{"text":"older"}`)
		r := s.begin(writes("c", "note"))
		r.sent(r.json("PATCH", "/c", `{"name":"set up"}`))
		r.sent(r.json("POST", "/notes", `{"text":"set up"}`))
		mark, err := r.Mark(t.Context())
		require.NoError(t, err)
		for range 2 {
			r.sent(r.json("PATCH", "/c", `{"name":"test","note":"test"}`))
			r.sent(r.json("POST", "/notes", `{"text":"test"}`))
			e, err := r.RollBack(t.Context(), mark)
			require.NoError(t, err)
			require.Equal(t, sandbox.RecoveryRestored, e.Recovery.State)
			require.JSONEq(t, `{"name":"set up","note":"old"}`, text(c))
			require.Len(t, notes, 2)
		}
		restore(r)
		require.JSONEq(t, `{"name":"first","note":"old"}`, text(c))
		require.Len(t, notes, 1)
	})
}

func TestADeleteOfWhatWasMadeBeforeAMarkIsReported(t *testing.T) {
	s := newSite(t, "records: {note: {match: POST /notes}}")
	notes := s.collection("/notes", `{"text":"older"}`)
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"set up"}`))
	mark, err := r.Mark(t.Context())
	require.NoError(t, err)
	r.sent(r.json("DELETE", "/notes/2", ""))
	_, err = r.RollBack(t.Context(), mark)
	require.ErrorContains(t, err, "made before the mark")
	r.restored()
	require.Len(t, notes, 1)
}

func TestAnInterruptedDemonstrationStaysListed(t *testing.T) {
	for name, interrupt := range map[string]func(*run){
		"killed": func(r *run) { r.Crash() },
		"stopped": func(r *run) {
			r.Stop(gate.StopInterrupt, "Ctrl-C")
			_, err := r.end()
			require.ErrorContains(t, err, "was not seen to be put back")
		},
	} {
		b := newBoard(t, "")
		r := b.teach("post")
		r.sent(r.ajax("create", `{"title":"Shown"}`))
		interrupt(r)
		pending := b.pending()
		require.Len(t, pending, 1, name)
		require.Contains(t, fmt.Sprint(pending[0].Leftovers), "Shown", name)
		b.begin(guard.Scope{}).lease.Release()
		require.Len(t, b.pending(), 1, "a later test runs, and does not forget it")
	}
}

func TestAMessageNeedsAPlaceThatCanUndoIt(t *testing.T) {
	s := newSite(t, customerPolicy)
	r := s.begin(writes("customer"))
	message := r.request("GET", "/chat", "", "hello")
	message.Kind, message.URL.Scheme = gate.Socket, "ws"
	r.refused(r.Judge(t.Context(), message), "WebSocket messages are refused")
}

func TestNoMovementOfMoneyIsTakenForACreate(t *testing.T) {
	for _, path := range []string{"/api/payments", "/payment", "/withdrawals", "/bank-transfer", "/refund"} {
		s := newSite(t, "records: {money: {match: POST "+path+"}}")
		s.collection(path, `{"amount":1}`)
		r := s.begin(writes("money"))
		r.refused(r.json("POST", path, `{"amount":2}`), "it cannot be undone")
	}
}

func TestCostGrowsWithTheNumberOfObjects(t *testing.T) {
	allocated := func(n int) float64 {
		s := newSite(t, "records: {x: {match: 'PATCH /x/{n}'}}")
		for i := range n {
			s.resource(fmt.Sprint("/x/", i), `{"note":"old"}`)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := s.begin(guard.Scope{Level: guard.ControlledWrite, Records: []string{"x"}, Objects: n, Writes: n})
		for i := range n {
			r.sent(r.json("PATCH", fmt.Sprint("/x/", i), `{"note":"new"}`))
		}
		r.restored()
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	ratio := allocated(1000) / allocated(100)
	t.Logf("ten times the objects allocate %.1f times as much", ratio)
	require.Less(t, ratio, 15.0)
}

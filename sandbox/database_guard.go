package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loaner/loaner/sandbox/backstage"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/identity"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/rows"
)

// rowLedger is one test's capture of the database, and the writes that were sent under it. The turn guards it.
type rowLedger struct {
	capture rows.Capture
	// first is the ledger of the same test's earlier session, if the capture is borrowed from it. That one ends it.
	first  *rowLedger
	writes []*rowWrite
	// accepted says that a session that has ended sent a write that the application did not turn down.
	accepted atomic.Bool
	// mayRename says that a name was sent, which may turn out to be the account's.
	mayRename bool
	// messaged says that a WebSocket message was sent, which no answer follows.
	messaged atomic.Bool
}

// socketSettle is how long the rows of a WebSocket message are waited for.
const socketSettle = 500 * time.Millisecond

// privateWriters holds the *Guard of this process that writes to each private database, by its place.
var privateWriters sync.Map

// beginCapture comes last in Begin, so that the recovery of a journal is not taken for the test's work.
func (g *Guard) beginCapture(ctx context.Context) error {
	s, writes := g.sandbox, g.scope.Level >= ControlledWrite
	if s.database == nil {
		return nil
	}
	if held, ok := privateWriters.Load(s.database.place); ok && writes {
		switch holder := held.(*Guard); {
		case holder.scope.Test == "" || holder.scope.Package != g.scope.Package:
		case holder.scope.Test == g.scope.Test:
			g.rows = &rowLedger{capture: holder.rows.capture, first: holder.rows}
			return nil
		case strings.HasPrefix(g.scope.Test, holder.scope.Test+"/"):
			return fmt.Errorf("%s still holds the database, which one writing test has to itself; use its session",
				holder.scope.Test)
		}
	}
	waiting, cancel := context.WithTimeout(ctx, g.scope.Wait)
	defer cancel()
	test := rows.Test{App: s.app.Name, Account: g.lease.Account, Name: g.scope.Test, Writes: writes}
	capture, earlier, err := s.database.Begin(waiting, test)
	if err != nil {
		return err
	}
	for _, report := range earlier {
		g.noteEarlier(ctx, report)
	}
	if capture != nil {
		g.rows = &rowLedger{capture: capture}
	}
	if writes && s.database.private {
		privateWriters.Store(s.database.place, g)
	}
	return nil
}

func (g *Guard) noteEarlier(ctx context.Context, r rows.Report) {
	if r.Fresh {
		_, _ = g.sandbox.reportRecovery(ctx, r, g.browser, g.lease.state.Home) // its evidence has the error
		g.Note(fmt.Sprintf("finished the rollback of %s first (%s)", r.Test.Name, r.ID))
	}
	if len(r.Leftovers) > 0 {
		g.Note(fmt.Sprintf("rows that %s changed are not back; see `loaner recover --preview %s`", r.Test.Name, r.ID))
	}
}

// rowsOutcome is what became of a test's rows.
type rowsOutcome struct {
	rows.Report
	// faults are the failures that came after the undo.
	faults []Leftover
}

// endCapture undoes the rows. It needs no login, so it runs whatever has stopped the test.
func (g *Guard) endCapture(ctx context.Context, keep bool) (out rowsOutcome) {
	r, s := g.rows, g.sandbox
	if r == nil {
		return out
	}
	r.awaitAnswers(ctx)
	if slices.ContainsFunc(r.writes, func(w *rowWrite) bool { return w.evidence.Status < http.StatusBadRequest }) {
		cmp.Or(r.first, r).accepted.Store(true)
	}
	if r.first != nil {
		return out
	}
	privateWriters.CompareAndDelete(s.database.place, g)
	how := rows.Ending{Keep: keep && g.scope.Level >= ControlledWrite, Settle: s.database.settle}
	if r.messaged.Load() && how.Settle == 0 {
		how.Settle = socketSettle
	}
	if out.Report = r.capture.End(ctx, how); len(out.Undone) == 0 {
		return out
	}
	if g.scope.Level < ControlledWrite {
		g.Note("the test sent no write, yet rows of " + tablesOf(out.Undone) + " changed, and were put back; " +
			"if one of its GETs writes, give it a record or list it under risky")
	}
	if _, stopped := g.Stopped(); !stopped {
		g.checkLoginAfterUndo(ctx, out.Undone)
	}
	out.faults = s.sendThen(ctx, g.browser)
	return out
}

func (g *Guard) checkLoginAfterUndo(ctx context.Context, undone []rows.Row) {
	err := g.checkIdentity(ctx)
	if mismatch, ok := errors.AsType[*identity.Mismatch](err); ok {
		g.Stop(StopIdentity, "the identity changed before the rollback: "+mismatch.Error())
	} else if errors.Is(err, ErrLoggedOut) {
		g.Stop(StopLogin, fmt.Sprintf("%s is logged out now that rows of %s are back; "+
			"add the table that holds the login to database.keep, and log in again", g.lease.Account, tablesOf(undone)))
	} else if err != nil {
		g.Note("the login was not checked after the undo: " + err.Error())
	}
}

func tablesOf(changed []rows.Row) string {
	var tables []string
	for _, row := range changed {
		tables = append(tables, row.Table)
	}
	slices.Sort(tables)
	return strings.Join(slices.Compact(tables), ", ")
}

// sendThen sends the policy's request for after an undo, once.
func (s *Sandbox) sendThen(ctx context.Context, b Browser) []Leftover {
	d := s.database
	if d.thenURL == nil {
		return nil
	}
	req, err := http.NewRequestWithContext(ctx, d.thenVerb, d.thenURL.String(), nil)
	var resp *http.Response
	if err == nil {
		req.Header = http.Header{"Origin": {pattern.OriginOf(d.thenURL)}, "Referer": {s.URL("")}}
		resp, err = b.RoundTrip(req)
	}
	if err == nil {
		_ = resp.Body.Close() // only the status counts
		if to, _ := resp.Location(); resp.StatusCode >= http.StatusBadRequest || to != nil && s.app.IsLogin(to) {
			err = fmt.Errorf("it answered %d", resp.StatusCode)
		}
	}
	if err == nil {
		return nil
	}
	return []Leftover{{
		Record: rows.AnyWrite, Object: d.thenVerb + " " + d.thenURL.String(),
		Reason: "the rows are back, but database.then failed, so a cache may still show the test's data: " +
			err.Error(),
	}}
}

// tellRows adds the rows, and the writes that the database was to undo, to a test's evidence.
func (g *Guard) tellRows(e *Evidence, out rowsOutcome) {
	if g.rows == nil {
		return
	}
	state := evidence.AddRows(e, g.masker, out.Report, out.faults)
	for _, w := range g.rows.writes {
		w.evidence.Recovery = state
		if w.beyondRows && (state == RecoveryRestored || state == RecoveryNone) {
			w.evidence.Recovery = RecoveryIrreversible
			e.Recovery.State = evidence.Worse(e.Recovery.State, RecoveryIrreversible)
		}
		e.Writes = append(e.Writes, w.evidence)
	}
	e.Notices = append(e.Notices, g.undoLimits(e, out)...)
}

// undoLimits returns the notices that keep a test's undo from being taken for more than was read back.
func (g *Guard) undoLimits(e *Evidence, out rowsOutcome) (notices []string) {
	r := g.rows
	wrote := r.messaged.Load() || slices.ContainsFunc(e.Writes, func(w WriteEvidence) bool { return w.Sent })
	if r.first != nil && wrote {
		notices = append(notices, backstage.UndoneLater)
	}
	if out.State == rows.Untouched && r.accepted.Load() && len(out.Strays) == 0 {
		notices = append(notices, backstage.NoRowChanged+
			"; if the writes changed data, it is still changed: check database.keep and database.url")
	}
	if keep := g.sandbox.policy.Database.Keep; wrote && len(keep) > 0 {
		notices = append(notices, backstage.NotWatched+strings.Join(keep, ", "))
	}
	return notices
}

package dbplace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/rows"
)

func (p *Place) Mark(ctx context.Context) (place.Mark, error) {
	if p.capture == nil {
		return 0, nil
	}
	mark, err := p.capture.Mark(ctx)
	p.marked[place.Mark(mark)] = len(p.writes)
	return place.Mark(mark), err
}

func (p *Place) RollBack(ctx context.Context, to place.Mark, e *place.Result) {
	if p.first != nil && to == 0 {
		e.Later = true
	} else if p.capture != nil {
		older := min(p.marked[to], len(p.writes))
		p.tell(ctx, p.capture.RollBack(ctx, rows.Mark(to)), p.writes[older:], e)
		if to != 0 { // otherwise Close may have more to say of them
			p.writes = p.writes[:older]
		}
	}
}

// Close needs no login, so it undoes the rows whatever has stopped the test.
func (p *Place) Close(ctx context.Context, keep bool, e *place.Result) error {
	if p.capture == nil {
		return nil
	}
	var report rows.Report
	if p.first == nil {
		privateWriters.Delete(p)
		report = p.capture.End(ctx, rows.Ending{Keep: keep && p.Writes})
	}
	p.tell(ctx, report, p.writes, e)
	e.Notices = append(e.Notices, p.limits()...)
	return nil
}

// tell adds an undo's rows to the evidence.
func (p *Place) tell(ctx context.Context, report rows.Report, writes []*write, e *place.Result) {
	if len(report.Undone) > 0 {
		if !p.Writes {
			p.Log.Note("the test sent no write, yet rows of " + tablesOf(report.Undone) + " changed, and were put back; " +
				"if one of its GETs writes, give it a record or list it under risky")
		}
		if !p.Log.State().Stopped {
			p.checkLoginAfterUndo(ctx, report.Undone)
		}
		e.Undone, e.Changed = append(e.Undone, report.Undone...), true
	}
	state := evidence.AddRows(&e.Evidence, p.Masker, report, nil)
	e.Later = e.Later || report.State == rows.Deferred
	p.deferred = report.State == rows.Deferred || p.deferred && report.State == rows.Untouched
	p.touched = p.touched || report.State != rows.Untouched || len(report.Strays) > 0
	for _, w := range writes {
		w.Recovery = evidence.Worse(w.Recovery, state)
		if w.beyondRows && (state == evidence.RecoveryRestored || state == evidence.RecoveryNone) {
			w.Recovery = evidence.RecoveryIrreversible
			e.Recovery.State = evidence.Worse(e.Recovery.State, w.Recovery)
		}
	}
}

// limits returns the notices that keep a test's undo from being taken for more than was read back.
func (p *Place) limits() (notices []string) {
	if p.first != nil && p.wrote {
		notices = append(notices, evidence.UndoneLater)
	}
	if p.deferred {
		notices = append(notices, evidence.Deferred)
	}
	if !p.touched && p.accepted.Load() {
		notices = append(notices, evidence.NoRowChanged+
			"; if the writes changed data, it is still changed: check database.keep and database.url")
	}
	if keep := p.Rules.Policy.Database.Keep; p.wrote && len(keep) > 0 {
		notices = append(notices, evidence.NotWatched+strings.Join(keep, ", "))
	}
	return notices
}

func (p *Place) checkLoginAfterUndo(ctx context.Context, undone []rows.Row) {
	err := p.Identify(ctx)
	if mismatch, ok := errors.AsType[*permit.Mismatch](err); ok {
		p.Log.Stop(gate.StopIdentity, "the identity changed before the rollback: "+mismatch.Error())
	} else if errors.Is(err, undo.ErrLoggedOut) {
		p.Log.Stop(gate.StopLogin, fmt.Sprintf("%s is logged out now that rows of %s are back; "+
			"add the table that holds the login to database.keep, and log in again", p.Account, tablesOf(undone)))
	} else if err != nil {
		p.Log.Note("the login was not checked after the undo: " + err.Error())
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

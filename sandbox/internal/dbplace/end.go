package dbplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/pattern"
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

func (p *Place) RollBack(ctx context.Context, to place.Mark, e *evidence.Evidence) {
	if p.capture != nil {
		older := min(p.marked[to], len(p.writes))
		p.tell(ctx, p.capture.RollBack(ctx, rows.Mark(to)), p.writes[older:], e)
		p.writes = p.writes[:older]
	}
}

// Close needs no login, so it undoes the rows whatever has stopped the test.
func (p *Place) Close(ctx context.Context, keep bool, e *evidence.Evidence) error {
	if p.capture == nil {
		return nil
	}
	if slices.ContainsFunc(p.writes, func(w *write) bool { return w.Status < http.StatusBadRequest }) {
		cmp.Or(p.first, p).accepted.Store(true)
	}
	var report rows.Report
	if p.first == nil {
		privateWriters.CompareAndDelete(p.database.Address, p)
		report = p.capture.End(ctx, rows.Ending{Keep: keep && p.Writes, Settle: p.database.Settle})
	}
	p.tell(ctx, report, p.writes, e)
	e.Notices = append(e.Notices, p.limits(report)...)
	return nil
}

// tell adds an undo's rows to the evidence, once the application has been told of it.
func (p *Place) tell(ctx context.Context, report rows.Report, writes []*write, e *evidence.Evidence) {
	var faults []evidence.Leftover
	if len(report.Undone) > 0 {
		if !p.Writes {
			p.Log.Note("the test sent no write, yet rows of " + tablesOf(report.Undone) + " changed, and were put back; " +
				"if one of its GETs writes, give it a record or list it under risky")
		}
		if !p.Log.State().Stopped {
			p.checkLoginAfterUndo(ctx, report.Undone)
		}
		faults = sendThen(ctx, p.Loan)
	}
	state := evidence.AddRows(e, p.Masker, report, faults)
	for _, w := range writes {
		if w.Recovery = state; w.beyondRows && (state == evidence.RecoveryRestored || state == evidence.RecoveryNone) {
			w.Recovery = evidence.RecoveryIrreversible
			e.Recovery.State = evidence.Worse(e.Recovery.State, w.Recovery)
		}
	}
}

// limits returns the notices that keep a test's undo from being taken for more than was read back.
func (p *Place) limits(report rows.Report) (notices []string) {
	if p.first != nil && p.wrote {
		notices = append(notices, evidence.UndoneLater)
	}
	if report.State == rows.Untouched && p.accepted.Load() && len(report.Strays) == 0 {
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

// sendThen sends the policy's request for after an undo, once.
func sendThen(ctx context.Context, l *place.Loan) []evidence.Leftover {
	d := l.Rules.Database
	if d.ThenURL == nil {
		return nil
	}
	req, err := http.NewRequestWithContext(ctx, d.ThenVerb, d.ThenURL.String(), nil)
	var resp *http.Response
	if err == nil {
		req.Header = http.Header{"Origin": {pattern.OriginOf(d.ThenURL)}, "Referer": {l.Rules.URL("")}}
		resp, err = l.Browser.RoundTrip(req)
	}
	if err == nil {
		_ = resp.Body.Close() // only the status counts
		if to, _ := resp.Location(); resp.StatusCode >= http.StatusBadRequest || to != nil && l.Rules.IsLogin(to) {
			err = fmt.Errorf("it answered %d", resp.StatusCode)
		}
	}
	if err == nil {
		return nil
	}
	return []evidence.Leftover{{
		Record: rows.AnyWrite, Object: d.ThenVerb + " " + d.ThenURL.String(),
		Reason: "the rows are back, but database.then failed, so a cache may still show the test's data: " +
			err.Error(),
	}}
}

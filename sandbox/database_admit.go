package sandbox

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/sandbox/internal/approval"
	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/identity"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/rows"
)

// rowWrite is a write that the database undoes, so it needs neither a snapshot nor a journal.
type rowWrite struct {
	label string
	// beyondRows says that a person approved it, for what it does besides.
	beyondRows bool

	once     sync.Once
	answered chan struct{}
	evidence WriteEvidence
	made     object.ID
}

// undoneByRows reports whether a write is the database's. A record that is defined in Go may keep its data elsewhere.
func (a *admission) undoneByRows() bool {
	inGo := func(m record.Match) bool { return m.Custom != nil }
	for _, p := range a.Parts {
		if slices.ContainsFunc(p.Matches, inGo) {
			return false
		}
	}
	return a.g.rows != nil
}

// admitToDatabase passes a write through the stages that it needs: permit, identity, limits, budget and approval.
func (a *admission) admitToDatabase(ctx context.Context) (Verdict, error) {
	g, req := a.g, a.Request
	owns := g.rows.made(ctx, object.FromURL(req.URL))
	if err := cmp.Or(a.claim(permit.History{Owns: owns, Approving: a.approving()}), a.halted()); err != nil {
		return Verdict{}, err
	}
	id := permit.Object(req, a.grant.Claims, g.lease.Account, true)
	cost, hop := g.budget.CostOfChange(id, a.grant.Claims, nil), g.rows.redirected(a.Raw.RedirectedFrom)
	if owns {
		cost = nil
	}
	if err := cmp.Or(g.budget.CheckWrite(), g.budget.CheckObjects(cost)); err != nil && !hop {
		return Verdict{}, err
	}
	if g.rows.mayRename {
		g.rows.awaitAnswers(ctx) // which tell whether the account has a new name
	}
	if err := g.checkIdentity(ctx); err != nil {
		return Verdict{}, err
	}
	changes, err := a.checkLimits(ctx, owns)
	if err != nil {
		return Verdict{}, err
	}
	if a.grant.Risky {
		if approved, err := a.seekApprovalBeyondRows(ctx); !approved {
			return Verdict{Action: Swallow, Reason: "held for a person's approval"}, err
		}
	}
	if err := cmp.Or(g.lease.lock.Check(ctx), a.halted()); err != nil {
		return Verdict{}, err
	}
	if !hop {
		g.budget.Spend(cost)
	}
	return a.releaseToDatabase(ctx, id, changes)
}

// checkLimits holds a write against its records' fields and values. Only for that is the object read first:
// a form sends all its fields, changed or not.
func (a *admission) checkLimits(ctx context.Context, owns bool) ([]change.Change, error) {
	effect := permit.Effect{Changes: change.Sent(a.Request), Lacks: func(string) bool { return false }}
	limits := func(m record.Match) bool { return len(m.Fields)+len(m.Values) > 0 }
	if owns || !slices.ContainsFunc(a.grant.Claims, limits) {
		return effect.Changes, nil
	}
	a.g.rows.awaitAnswers(ctx)
	w, err := a.g.ledger.snapshot(ctx, a.Request, a.grant.Claims, nil)
	if err == nil {
		effect = w.effect()
	} else if _, unreadable := errors.AsType[*gate.Unreadable](err); !unreadable {
		return nil, err
	}
	return effect.Changes, a.g.terms.CheckChanges(a.grant.Claims, effect)
}

func (a *admission) seekApprovalBeyondRows(ctx context.Context) (approved bool, err error) {
	g := a.g
	facts := approval.Facts{
		Finding: a.Finding, Account: g.lease.Account, Environment: g.sandbox.environment(),
		Plan: "its rows in the database, and nothing else",
	}
	if trial, err := g.reads.trial(a.Request, g.scope)(ctx); err == nil && !trial.Creates {
		facts.Compared, facts.Changes = true, trial.Changes
	}
	if facts.State, err = g.reads.objectState(ctx, a.Request); err != nil {
		return false, err
	}
	if approved, err = g.desk.Present(approval.Propose(facts, g.masker)); errors.Is(err, approval.ErrUnexpected) {
		err = permit.HighRisk(a.Rule)
	}
	return approved, err
}

func (a *admission) releaseToDatabase(ctx context.Context, id object.ID, changes []change.Change) (Verdict, error) {
	g, req := a.g, a.Request
	w := &rowWrite{
		label: req.String(), beyondRows: a.grant.Risky && len(a.grant.Claims) == 0, answered: make(chan struct{}),
	}
	w.evidence = WriteEvidence{
		Time: time.Now(), Verb: req.Verb, URL: req.URL.String(), Sent: true,
		Changes: evidence.Changes(g.masker, changes, req.Fields()...),
	}
	for _, claim := range a.grant.Claims {
		w.evidence.Records = append(w.evidence.Records, claim.Name)
	}
	if w.evidence.Records == nil {
		w.evidence.Records = []string{rows.AnyWrite}
	}
	answered, err := g.rows.capture.Sending(ctx, w.label, kindOf(req.Verb, req.URL))
	if err != nil {
		return Verdict{}, err
	}
	g.rows.writes = append(g.rows.writes, w)
	if slices.ContainsFunc(req.Fields(), func(f payload.Field) bool { return f.File && f.Value != "" }) {
		g.Note(w.label + " uploaded a file; if the application keeps it outside the database, it stays there")
	}
	aliases := identity.Aliases(req, changes)
	if id.Account() != "" {
		g.renaming.Add(aliases)
		aliases = nil
	}
	g.rows.mayRename = g.rows.mayRename || len(aliases) > 0
	return Verdict{Action: Send, Done: func(resp *Response) {
		w.once.Do(func() {
			defer close(w.answered)
			if resp != nil {
				w.evidence.Status, w.made = resp.Status, madeBy(req.Verb, req.URL, resp)
			}
			if answered(w.evidence.Status); len(aliases) == 0 {
				return
			}
			// The names are the account's if its own row has changed. Where that is not known, they are refused.
			if own, _ := g.rows.capture.Touched(ctx, rows.Updated, g.lease.Account); own {
				g.renaming.Add(aliases)
			}
		})
		if a.grant.Risky {
			g.desk.Close()
		}
	}}, nil
}

// kindOf returns what writes share that differ only in their object.
func kindOf(verb string, u *url.URL) string {
	return verb + " " + strings.Join(slices.DeleteFunc(pattern.Segments(u), object.LooksLikeID), "/")
}

// madeBy returns the object that an answer says was added to a collection, if any.
func madeBy(verb string, u *url.URL, resp *Response) object.ID {
	if verb != http.MethodPost || resp.Status != http.StatusCreated && resp.Status != http.StatusOK {
		return object.ID{}
	}
	if location := resp.Header.Get("Location"); location != "" && resp.Status == http.StatusCreated {
		if made, err := u.Parse(location); err == nil {
			return object.FromURL(made)
		}
	}
	if id := gjson.GetBytes(resp.Body, "id").String(); id != "" {
		return object.FromURL(u.JoinPath(url.PathEscape(id)))
	}
	return object.ID{}
}

func (w *rowWrite) isAnswered() bool {
	select {
	case <-w.answered:
		return true
	default:
		return false
	}
}

// made reports whether the test made an object: an answer has named it, and a row with its id is new.
func (r *rowLedger) made(ctx context.Context, id object.ID) bool {
	if !slices.ContainsFunc(r.writes, func(w *rowWrite) bool { return w.isAnswered() && w.made == id }) {
		return false
	}
	inserted, _ := r.capture.Touched(ctx, rows.Inserted, path.Base(id.Place())) // otherwise the write needs a record
	return inserted
}

// redirected reports whether the last write went to this URL, and was answered with a redirect.
func (r *rowLedger) redirected(from string) bool {
	if len(r.writes) == 0 {
		return false
	}
	w := r.writes[len(r.writes)-1]
	return w.isAnswered() && w.evidence.URL == from && w.evidence.Status/100 == 3
}

// rowAnswerWait bounds the wait for the writes in flight.
const rowAnswerWait = 15 * time.Second

func (r *rowLedger) awaitAnswers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, rowAnswerWait)
	defer cancel()
	for _, w := range r.writes {
		select {
		case <-w.answered:
		case <-ctx.Done():
			w.once.Do(func() { close(w.answered) })
		}
	}
}

package guard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/served"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/webapp"
)

// pipeline is the one way that a write takes, be it a form, an API call, a WebSocket message or a demonstration:
// permit, lock, snapshot, approve, journal, release, and observe the answer.
type pipeline struct {
	*place.Loan
	places   []place.Place
	reader   *webapp.Reader
	observer *observer
	served   *served.Check
	highRisk bool

	// The loan's turn guards the terms and the budget.
	terms  permit.Terms
	budget permit.Budget
	desk   permit.Desk
}

func newPipeline(l *place.Loan, r *webapp.Reader, scope Scope, o *observer, places []place.Place) *pipeline {
	return &pipeline{
		Loan: l, places: places, reader: r, observer: o, served: served.New(l), highRisk: scope.Level == HighRisk,
		terms: permit.Terms{
			App: l.Rules.App, ReadOnly: !l.Writes, Records: scope.Records, AnyWrite: l.Rules.HasAnyWrite(),
			Teaching: o.demonstration != nil, Source: l.Rules.Source, Masker: l.Masker,
		},
		budget: permit.Budget{MaxObjects: scope.Objects, MaxWrites: scope.Writes},
	}
}

// errLocked holds back a write whose object another test has, and errUnapproved one that a person is to be asked about.
var (
	errLocked     = errors.New("another test holds the object")
	errUnapproved = errors.New("held for a person's approval")
)

// admit takes a write through the stages. It may be sent if there is no error.
func (p *pipeline) admit(ctx context.Context, w *place.Write) error {
	w.Approving = p.highRisk && p.desk.IsOpen()
	switch {
	case w.Malformed != nil:
		return gate.Refusal{Rule: w.Malformed.Error()}
	case w.Risky && !w.Approving && !p.terms.Teaching:
		return permit.HighRisk(w.Rule)
	case !p.Writes:
		return p.permit(ctx, w) // which refuses it
	}
	if err := p.Traffic.TakeTurn(ctx); err != nil {
		return err
	}
	defer p.Traffic.EndTurn()
	stages := []func(context.Context, *place.Write) error{
		p.cover, p.permit, p.checkBudget, p.lockAndSnapshot, p.checkLimits, p.approve, p.askFirst, p.journal,
	}
	if w.Raw.Kind == gate.Socket {
		// A message names no object, is too small a thing to count, and has the login of its socket.
		stages = []func(context.Context, *place.Write) error{p.cover, p.permit, p.askFirst, p.journal}
	}
	for _, stage := range stages {
		if err := stage(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// cover finds the place that is to take the write back.
func (p *pipeline) cover(ctx context.Context, w *place.Write) error {
	for _, candidate := range p.places {
		if cover, ok := candidate.Cover(ctx, w); ok {
			w.By, w.Cover = candidate, cover
			break
		}
	}
	return nil
}

func (p *pipeline) permit(_ context.Context, w *place.Write) (err error) {
	history := permit.History{Owns: w.Cover.Owns, Renames: w.Cover.Renames, Approving: w.Approving}
	if w.Grant, err = p.terms.Permit(w.Finding, history); err != nil {
		p.observer.missUnmatched(w.Finding)
		return err
	} else if w.By == nil {
		return gate.Refusal{Rule: "nothing could undo it"}
	}
	return p.Halted()
}

// isHop reports whether the write is the last one again, redirected. The budget counts it once.
func (p *pipeline) isHop(w *place.Write) bool { return p.Traffic.Redirected(w.Raw.RedirectedFrom) }

func (p *pipeline) checkBudget(_ context.Context, w *place.Write) error {
	if p.isHop(w) {
		return nil
	}
	return p.budget.CheckWrite()
}

// lockAndSnapshot checks the identity in between. Whether a write creates is a guess until its snapshot, and after a
// wrong one the right object is locked and read afresh.
func (p *pipeline) lockAndSnapshot(ctx context.Context, w *place.Write) (err error) {
	for mayCreate := true; ; mayCreate = mayCreate && (w.Snapshot.Appends || w.Cover.Locks == nil) {
		id := permit.Object(w.Request, w.Grant.Records, p.Account, mayCreate)
		if id == w.Object {
			return nil
		}
		if w.Object = id; w.Cover.Locks != nil {
			if taken, err := w.Cover.Locks.Try(ctx, id); !taken {
				return cmp.Or(err, errLocked)
			}
		}
		if err := p.Identify(ctx); err != nil {
			return err
		}
		if w.Snapshot, err = w.By.Snapshot(ctx, w); err != nil {
			return err
		}
	}
}

// checkLimits holds what the write changes against its records' fields and values, and against the budget.
func (p *pipeline) checkLimits(ctx context.Context, w *place.Write) (err error) {
	limited := !w.Cover.Owns && w.Snapshot.Irreversible == "" &&
		slices.ContainsFunc(w.Grant.Records, func(m record.Match) bool { return m.Fields != nil || len(m.Values) > 0 })
	if w.Snapshot.Effect == nil {
		if w.Snapshot.Effect, err = p.effect(ctx, w, limited); err != nil {
			return err
		}
	}
	if limited {
		err = p.terms.CheckChanges(w.Grant.Records, *w.Snapshot.Effect)
	}
	return cmp.Or(err, p.budget.CheckObjects(p.cost(w)))
}

// effect stands in for a snapshot that did not read the object. A form sends all its fields, changed or not, so limits
// need a comparison.
func (p *pipeline) effect(ctx context.Context, w *place.Write, compare bool) (*permit.Effect, error) {
	if compare {
		p.Traffic.AwaitAnswers(ctx)
		read, err := p.reader.Snapshot(ctx, w.Request, w.Grant.Records, nil)
		if err == nil {
			return webapp.Describe(read).Effect, nil
		} else if !undo.IsUnreadable(err) {
			return nil, err
		}
	}
	return &permit.Effect{Changes: payload.SentChanges(w.Request), Lacks: func(string) bool { return false }}, nil
}

func (p *pipeline) cost(w *place.Write) permit.Cost {
	switch {
	case w.Cover.Owns || p.isHop(w):
		return nil
	case w.Snapshot.Creates:
		return p.budget.CostOfCreate()
	}
	return p.budget.CostOfChange(w.Object, w.Grant.Records, w.Snapshot.Changes)
}

// approve lets a risky write on only if it is the one that the person saw. One that has no undo is risky.
func (p *pipeline) approve(ctx context.Context, w *place.Write) (err error) {
	s := w.Snapshot
	if w.Grant.Risky = w.Grant.Risky || s.Irreversible != "" && !w.Cover.Owns; !w.Grant.Risky {
		return nil
	}
	facts := permit.Facts{
		Finding: w.Finding, Account: p.Account, Environment: p.Rules.Environment(),
		Plan: s.Plan, Irreversible: s.Irreversible, Changes: s.Changes, Compared: s.Read,
	}
	if !s.Read {
		if preview, err := p.observer.preview(w.Request)(ctx); err == nil && !preview.Creates {
			facts.Compared, facts.Changes = true, preview.Changes
		}
	}
	if facts.State, err = webapp.ObjectState(ctx, p.reader.Client(), w.Request); err != nil {
		return err
	}
	switch approved, err := p.desk.Present(permit.Propose(facts, p.Masker)); {
	case errors.Is(err, permit.ErrNotApproved):
		return permit.HighRisk(w.Rule)
	case !approved:
		return cmp.Or(err, errUnapproved)
	}
	return nil
}

// unseen reports whether the write's undo would go behind the application's back.
func (p *pipeline) unseen(w *place.Write) bool {
	return !w.Snapshot.Read && w.Snapshot.Irreversible == "" && !p.terms.Teaching
}

// askFirst notes what the application serves before such a write.
func (p *pipeline) askFirst(ctx context.Context, w *place.Write) error {
	if p.unseen(w) {
		p.served.BeforeWrite(ctx, w)
	}
	return nil
}

// journal tells every place of the write, and then asks for the last time whether it may leave.
func (p *pipeline) journal(ctx context.Context, w *place.Write) error {
	err := p.Lease.Check(ctx)
	if err == nil && w.Cover.Locks != nil {
		err = w.Cover.Locks.Check(ctx, w.Object)
	}
	w.Sent = &place.Sent{WriteEvidence: p.describe(w)}
	var listeners []place.Listener
	if err == nil {
		listeners, err = p.note(ctx, w)
	}
	if err = cmp.Or(err, p.Halted()); err != nil {
		for _, l := range listeners {
			if l.Withdrawn != nil {
				err = cmp.Or(l.Withdrawn(ctx), err)
			}
		}
		return err
	}
	p.release(ctx, w, listeners)
	return nil
}

func (p *pipeline) note(ctx context.Context, w *place.Write) (listeners []place.Listener, _ error) {
	for _, each := range p.places {
		listener, err := each.Note(ctx, w)
		if listeners = append(listeners, listener); err != nil {
			return listeners, err
		}
	}
	return listeners, nil
}

func (p *pipeline) describe(w *place.Write) evidence.WriteEvidence {
	req := w.Request
	e := evidence.WriteEvidence{Time: time.Now(), Verb: req.Verb, URL: undo.WithoutFragment(req.URL), Sent: true}
	if w.Snapshot.Effect != nil {
		e.Changes = evidence.Changes(p.Masker, w.Snapshot.Effect.Changes, req.Fields()...)
	}
	for _, m := range w.Grant.Records {
		e.Records = append(e.Records, m.Name)
	}
	return e
}

// release counts the write, and arranges for its answer to be heard.
func (p *pipeline) release(ctx context.Context, w *place.Write, listeners []place.Listener) {
	if p.unseen(w) {
		p.served.Sending(w)
	}
	if w.Raw.Kind == gate.Socket {
		// No answer follows, and its work may come at any time, which is what a 202 says.
		p.Log.Note("sent messages: " + w.Request.String())
		w.Sent.Listen(listeners)
		w.Sent.Answer(ctx, &gate.Response{Status: http.StatusAccepted})
		return
	}
	if !p.isHop(w) {
		p.budget.Spend(p.cost(w))
	}
	listeners = append(listeners, p.observer.sending())
	if w.Grant.Risky {
		p.desk.Sending()
		listeners = append(listeners, place.Listener{Answered: func(context.Context, *gate.Response) { p.desk.Close() }})
	}
	w.Sent.Listen(listeners)
	p.Traffic.Add(w.Sent)
}

package sandbox

import (
	"cmp"
	"context"
	"errors"

	"github.com/loaner/loaner/sandbox/internal/approval"
	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/identity"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/remedy"
)

// admission is one write on its way through the stages: permit, lock, identity, snapshot, limits, budget,
// approval, journal, release.
type admission struct {
	g *Guard
	classify.Finding

	grant permit.Grant
	// owner is the test's write that made the object, if one did.
	owner *write
	// hop says that this is the last write again, redirected. The budget counts it once.
	hop    bool
	object object.ID
	write  *write
}

func (g *Guard) judgeWrite(ctx context.Context, f classify.Finding) Verdict {
	a := &admission{g: g, Finding: f}
	verdict, err := a.admit(ctx)
	if err != nil {
		return a.holdBack(ctx, err)
	}
	return verdict
}

// holdBack turns a stage's error into a refusal or a stop.
func (a *admission) holdBack(ctx context.Context, err error) Verdict {
	var (
		g, req     = a.g, a.Request
		refused    gate.Refusal
		spent      *permit.Spent
		unreadable *gate.Unreadable
		mismatch   *identity.Mismatch
	)
	switch {
	case errors.Is(err, errHalted):
		g.Note("not sent, since the test had failed or ended: " + req.String())
		return Verdict{Action: Block, Reason: err.Error()}
	case errors.As(err, &refused):
		return g.refuse(req, refused)
	case errors.As(err, &spent):
		return g.stop(StopBudget, "%v, so %s was not sent; to raise it, use %v", spent, req, spent.Raise)
	case errors.As(err, &mismatch):
		return g.stop(StopIdentity, "the identity changed before %s: %v", req, err)
	case errors.Is(err, ErrLoggedOut):
		return g.stop(StopLogin, "the login of %s expired before %s (%v); log in again", g.lease.Account, req, err)
	case errors.As(err, &unreadable) && len(a.grant.Claims) > 0:
		name := a.grant.Claims[0].Name
		if !unreadable.Shape {
			return g.refuse(req, permit.CannotUndo(req, name, unreadable.Reason))
		}
		return g.stop(StopShape, "record %q (%s) no longer has the declared shape, so %s was not sent: %v",
			name, g.sandbox.policy.source.Where("records."+name), req, err)
	case ctx.Err() != nil && g.log.State().Ended:
		return Verdict{Action: Block, Reason: "the test has ended"}
	}
	return g.refuse(req, gate.Refusal{Rule: "no snapshot, no write: " + err.Error()})
}

func (a *admission) admit(ctx context.Context) (Verdict, error) {
	g := a.g
	switch {
	case a.Malformed != nil:
		return Verdict{}, gate.Refusal{Rule: a.Malformed.Error()}
	case a.Risky && !a.approving():
		return Verdict{}, permit.HighRisk(a.Rule)
	case g.scope.Level == ReadOnly || a.Raw.Kind == Socket:
		return Verdict{}, a.claim(permit.History{})
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return Verdict{}, ctx.Err()
	}
	if a.undoneByRows() {
		return a.admitToDatabase(ctx)
	}
	// A snapshot must not be taken in the middle of an earlier write.
	g.ledger.awaitAnswers(ctx)
	a.owner, a.hop = g.ledger.ownerOf(ctx, a.Request), g.ledger.redirected(a.Raw.RedirectedFrom)
	history := permit.History{Owns: a.owner != nil, Renames: g.ledger.renames(), Approving: a.approving()}
	if err := cmp.Or(a.claim(history), a.halted()); err != nil {
		return Verdict{}, err
	}
	if err := g.budget.CheckWrite(); err != nil && !a.hop {
		return Verdict{}, err
	}
	if taken, err := a.lockAndSnapshot(ctx); err != nil || !taken {
		return a.park(), err
	}
	cost := a.cost()
	if err := g.budget.CheckObjects(cost); err != nil {
		return Verdict{}, err
	}
	if a.grant.Risky {
		if approved, err := a.seekApproval(ctx); !approved {
			return Verdict{Action: Swallow, Reason: "held for a person's approval"}, err
		}
	}
	if !a.hop {
		g.budget.Spend(cost)
	}
	return a.release(ctx)
}

func (a *admission) approving() bool { return a.g.scope.Level == HighRisk && a.g.desk.IsOpen() }

func (a *admission) claim(h permit.History) (err error) {
	if a.grant, err = a.g.terms.Claim(a.Finding, h); err != nil {
		a.g.missUnmatched(a.Finding)
	}
	return err
}

var errHalted = errors.New("the test has failed or ended")

// halted holds back every write once the test has failed.
func (a *admission) halted() error {
	if state := a.g.log.State(); state.Failed || state.Ended {
		return errHalted
	}
	return nil
}

// lockAndSnapshot reports false when another test holds the object. Whether a write creates is a guess until
// its snapshot, and after a wrong one the right object is locked and read afresh.
func (a *admission) lockAndSnapshot(ctx context.Context) (taken bool, err error) {
	for mayCreate := true; ; mayCreate = mayCreate && a.write.createsInList() {
		id := permit.Object(a.Request, a.grant.Claims, a.g.lease.Account, mayCreate)
		if id == a.object {
			return true, nil
		}
		a.object = id
		if taken, err := a.g.objects.Try(ctx, id); !taken {
			return false, err
		}
		if err := a.g.checkIdentity(ctx); err != nil {
			return false, err
		}
		if err := a.snapshot(ctx); err != nil {
			return false, err
		}
	}
}

func (a *admission) park() Verdict {
	wait := func(ctx context.Context) error {
		err := a.g.objects.Wait(ctx, a.object)
		if err == nil || ctx.Err() != nil {
			return err
		}
		return errors.New(a.g.refuse(a.Request, gate.Refusal{Rule: "its object is not free: " + err.Error()}).Reason)
	}
	return Verdict{Action: Park, Reason: a.g.shown("another test holds " + a.object.String()), Wait: wait}
}

// snapshot sets a.write, which lacks an undo only on the test's own object or with a person's approval.
func (a *admission) snapshot(ctx context.Context) (err error) {
	req, claims, owner := a.Request, a.grant.Claims, a.owner
	reason := "no record of the test's matches it"
	switch {
	case owner != nil && (object.Deletes(req.Verb, req.URL) || owner.createsInList() && len(claims) == 0):
		reason = "the test made the object"
	case len(claims) > 0 || owner != nil:
		a.write, err = a.g.ledger.snapshot(ctx, req, claims, owner)
		if err == nil && owner == nil {
			return a.g.terms.CheckChanges(claims, a.write.effect())
		}
		unreadable, ok := errors.AsType[*gate.Unreadable](err)
		if !ok || owner == nil && (unreadable.Shape || !a.approving()) {
			return err
		}
		if reason = unreadable.Reason; owner != nil && owner.foundByValue() {
			return gate.Refusal{
				Rule: "it cannot be undone (" + reason + "), " +
					"and the rule that deletes the new object finds it by what was first sent",
				Remedy: remedy.Say("give the edit a record with a watch"),
			}
		}
		a.grant.Risky = a.grant.Risky || owner == nil
	}
	a.write = irreversible(req, owner, reason)
	return nil
}

func (a *admission) cost() permit.Cost {
	switch {
	case a.owner != nil || a.hop:
		return nil
	case a.write.creates():
		return a.g.budget.CostOfCreate()
	}
	return a.g.budget.CostOfChange(a.object, a.grant.Claims, a.write.changes())
}

func (a *admission) seekApproval(ctx context.Context) (approved bool, err error) {
	g := a.g
	facts := approval.Facts{
		Finding: a.Finding, Account: g.lease.Account, Environment: g.sandbox.environment(),
		Plan: a.write.plan(), Irreversible: a.write.irreversible, Changes: a.write.changes(), Compared: true,
	}
	if facts.Irreversible != "" {
		trial, err := g.reads.trial(a.Request, g.scope)(ctx)
		if facts.Compared = err == nil && !trial.Creates; facts.Compared {
			facts.Changes = trial.Changes
		}
	}
	if facts.State, err = g.reads.objectState(ctx, a.Request); err != nil {
		return false, err
	}
	if approved, err = g.desk.Present(approval.Propose(facts, g.masker)); errors.Is(err, approval.ErrUnexpected) {
		err = permit.HighRisk(a.Rule)
	}
	return approved, err
}

// release journals the write and lets it go.
func (a *admission) release(ctx context.Context) (Verdict, error) {
	g, w := a.g, a.write
	if err := cmp.Or(g.lease.lock.Check(ctx), g.objects.Check(ctx, a.object)); err != nil {
		return Verdict{}, err
	}
	changes, aliases := change.Sent(a.Request), []string(nil)
	if w.irreversible == "" {
		if changes = w.effect().Changes; a.object.Account() != "" || w.holds(g.lease.Account) {
			aliases = identity.Aliases(a.Request, w.changes())
		}
	}
	w.shown = evidence.Changes(g.masker, changes, a.Request.Fields()...)
	answered, err := g.ledger.enter(ctx, w, a.object, aliases, a.halted)
	if err != nil {
		return Verdict{}, err
	}
	g.renaming.Add(aliases)
	return Verdict{Action: Send, Done: func(resp *Response) {
		if answered(resp); a.grant.Risky {
			g.desk.Close()
		}
	}}, nil
}

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// admission is one write on its way through the checks.
type admission struct {
	*Guard
	finding
	raw    *Request
	claims []claim
	owner  *sentWrite // the write that made the object
	write  *undo.Write
	// isUpdate says that the snapshot showed the write not to be a create.
	isUpdate bool
	// irreversible says why there is no undo, where the write may go without one.
	irreversible string
}

func (g *Guard) judgeWrite(ctx context.Context, r *Request, f finding) Verdict {
	a := &admission{Guard: g, finding: f, raw: r}
	verdict, err := a.admit(ctx)
	var refused refusal
	var unreadable *undo.Unreadable
	var wrong *wrongAccount
	switch {
	case err == nil:
		return verdict
	case errors.As(err, &refused):
		return g.refuse(f.req, refused)
	case errors.As(err, &wrong):
		return g.stop(StopIdentity, fmt.Sprintf("the identity changed before %s: %v", describe(f.req), err))
	case errors.Is(err, ErrLoggedOut):
		return g.stop(StopLogin, fmt.Sprintf("the login of %s expired before %s (%v); log in again", g.lease.Account, describe(f.req), err))
	case errors.As(err, &unreadable) && unreadable.Shape:
		name := a.claims[0].name
		return g.stop(StopShape, fmt.Sprintf("record %q (%s) no longer has the declared shape, so %s was not sent: %v", name, g.where("records."+name), describe(f.req), err))
	case errors.As(err, &unreadable):
		return g.refuse(f.req, cannotUndo(f.req, a.claims, unreadable.Reason))
	case ctx.Err() != nil && g.isEnded():
		return Verdict{Action: Block, Reason: "the test has ended"}
	}
	return g.refuse(f.req, refusal{rule: "no snapshot, no write: " + err.Error()})
}

func (g *Guard) isEnded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ended
}

func (a *admission) admit(ctx context.Context) (Verdict, error) {
	switch {
	case a.raw.Kind == Socket:
		a.miss(a.raw, a.finding, a.req)
		return Verdict{}, a.undeclared(part{req: a.req})
	case a.malformed != nil:
		return Verdict{}, refusal{rule: a.malformed.Error()}
	case a.risky && !a.approvalOpen():
		return Verdict{}, a.highRisk()
	case a.scope.Level == ReadOnly:
		return Verdict{}, a.claim(ctx)
	}
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return Verdict{}, ctx.Err()
	}
	// A snapshot must not be taken in the middle of an earlier write.
	a.awaitAnswers(ctx)
	if err := a.claim(ctx); err != nil {
		return Verdict{}, err
	}
	if verdict, halted := a.halted(); halted {
		return verdict, nil
	}
	if a.spent >= a.scope.Writes && !a.isHop() {
		return a.overBudget(fmt.Sprintf("%d writes", a.scope.Writes), a.scope.Objects, 2*a.scope.Writes), nil
	}
	for a.write == nil || a.write.Lock != a.lockKey() {
		lock := a.lockKey()
		if wait, err := a.lock(ctx, lock); wait != nil || err != nil {
			return Verdict{Action: Park, Reason: "another test holds " + lock, Wait: wait}, err
		}
		if err := a.sandbox.expect(ctx, a.browser, a.lease.Account); err != nil {
			return Verdict{}, err
		}
		if err := a.snapshot(ctx); err != nil {
			return Verdict{}, err
		}
		a.write.Lock, a.isUpdate = lock, a.isUpdate || a.write.Create == nil
	}
	objects := a.newObjects()
	if len(a.objects)+len(objects) > a.scope.Objects {
		return a.overBudget(fmt.Sprintf("%d objects", a.scope.Objects), max(2*a.scope.Objects, len(a.objects)+len(objects)), a.scope.Writes), nil
	}
	if a.risky {
		if verdict, err := a.seekApproval(ctx); verdict.Action != Send {
			return verdict, err
		}
	}
	for _, object := range objects {
		a.objects[object] = true
	}
	return a.release(ctx)
}

// isHop reports whether the request is the last write again, redirected. The budget counts it once.
func (a *admission) isHop() bool {
	n := len(a.writes)
	return n > 0 && a.raw.RedirectedFrom == a.writes[n-1].URL && a.writes[n-1].Result.Status/100 == 3
}

// halted holds back every write once the test has failed.
func (a *admission) halted() (Verdict, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.ended && !a.hasFailed() {
		return Verdict{}, false
	}
	a.list(&a.evidence.Notes, "note", "not sent, since the test had failed or ended: "+describe(a.req))
	return Verdict{Action: Block, Reason: "the test has failed or ended"}, true
}

func (a *admission) highRisk() refusal {
	rule := a.rule
	if rule != logoutRule {
		rule = fmt.Sprintf("it is high risk (risky: %s)", rule)
	}
	return refusal{rule, "to assert on it without sending it, use harness.Draft(); to have a person approve it, use harness.HighRisk() and Session.Approve"}
}

func (a *admission) overBudget(spent string, objects, writes int) Verdict {
	return a.stop(StopBudget, fmt.Sprintf("the budget of %s is spent, so %s was not sent; to raise it, use harness.Budget(%d, %d)", spent, describe(a.req), objects, writes))
}

// claim finds the records that allow each part of the request.
func (a *admission) claim(ctx context.Context) (err error) {
	var renames map[string]string
	if a.scope.Level != ReadOnly {
		a.owner, renames = a.findOwner(ctx), a.renames()
	}
	for _, p := range a.parts {
		claims, err := a.Guard.claims(p, a.owner != nil, renames)
		if a.scope.Level == ReadOnly {
			err = a.undeclared(p)
		}
		if err != nil && undo.Deletes(a.req.Verb, a.req.URL) && len(p.matches) == 0 && a.approvalOpen() {
			a.risky, p.risky = true, true
		}
		// A risky write needs no record, but an approval does not lift the limits of one that it has.
		declared := slices.ContainsFunc(p.matches, func(m match) bool { return slices.Contains(a.scope.Records, m.name) })
		if err != nil && (!p.risky || declared) {
			if len(p.matches) == 0 {
				a.miss(a.raw, a.finding, p.req)
			}
			return err
		}
		a.claims = append(a.claims, claims...)
	}
	a.claims, err = oncePerMutation(a.claims)
	return err
}

// findOwner returns the write of this test's that made the request's object.
func (a *admission) findOwner(ctx context.Context) *sentWrite {
	object, _ := undo.ObjectPath(a.req.URL)
	for _, w := range a.writes {
		if payload.IsRead(a.req.Verb) || !w.Creates() || w.Result.Deleted {
			continue
		}
		if slices.Contains(w.Created(ctx, a.sandbox.client(a.browser)), object) {
			return w
		}
	}
	return nil
}

func (g *Guard) renames() map[string]string {
	first := map[string]string{}
	for _, w := range g.writes {
		for old, next := range w.Renames() {
			if first[next] = old; first[old] != "" {
				first[next] = first[old]
			}
		}
	}
	return first
}

func (a *admission) snapshot(ctx context.Context) (err error) {
	client, records := a.sandbox.client(a.browser), undoRecords(a.claims)
	unreadable := &undo.Unreadable{Reason: "no record of the test's matches it"}
	switch {
	case a.owner != nil && (undo.Deletes(a.req.Verb, a.req.URL) || a.owner.Create != nil && len(a.claims) == 0):
		unreadable.Reason = "the test made the object"
	case len(a.claims) > 0 || a.owner != nil:
		a.write, err = undo.Snapshot(ctx, client, a.req, records, a.recentReads())
		if err == nil {
			if a.owner != nil {
				a.write.Owner = a.owner.N
				return nil
			}
			return a.checkChanges(a.claims, a.write)
		}
		if !errors.As(err, &unreadable) || a.owner == nil && (unreadable.Shape || !a.approvalOpen()) {
			return err
		}
		if a.owner != nil && a.owner.FoundByValue() {
			return refusal{"it cannot be undone (" + unreadable.Reason + "), and the rule that deletes the new object finds it by what was first sent", "give the edit a record with a watch"}
		}
		a.risky = a.risky || a.owner == nil
	}
	a.irreversible = unreadable.Reason
	a.write = &undo.Write{Time: time.Now(), Method: a.req.Method, Verb: a.req.Verb, URL: a.req.URL.String()}
	if a.owner != nil {
		a.write.Owner, a.write.Records = a.owner.N, a.owner.Records
	}
	return nil
}

// newObjects returns the objects that the write would add to those counted already.
func (a *admission) newObjects() (objects []string) {
	switch {
	case a.owner != nil || a.isHop():
		return nil
	case a.write.Creates():
		return []string{fmt.Sprint("new ", len(a.writes))}
	}
	rows := map[string]bool{}
	for _, c := range a.write.Changes() {
		rows[c.Row] = true
	}
	for _, c := range a.claims {
		if c.req.Operation != nil {
			delete(rows, "")
			rows[fmt.Sprint(c.name, c.req.Lookup("id"))] = true
		}
	}
	if len(rows) == 0 {
		rows[""] = true
	}
	for row := range rows {
		if object := a.write.Lock + "#" + row; !a.objects[object] {
			objects = append(objects, object)
		}
	}
	return objects
}

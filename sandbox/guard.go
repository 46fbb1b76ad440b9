package sandbox

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/loaner/loaner/sandbox/backstage"
	"github.com/loaner/loaner/sandbox/internal/approval"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/identity"
	"github.com/loaner/loaner/sandbox/internal/lease"
	"github.com/loaner/loaner/sandbox/internal/locate"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/remedy"
)

// Guard judges the requests of one test and, at its end, undoes its writes.
// It is safe for concurrent use.
//
// Deprecated: only Loaner itself has a use for this.
type Guard struct {
	sandbox *Sandbox
	lease   *Lease
	browser Browser
	scope   Scope
	custom  []*record.Record
	dialect *remedy.Dialect
	masker  *secret.Masker
	// reportRefusal is set for a test that goes on after a refusal.
	reportRefusal func(message string)

	log      *evidence.Log
	terms    *permit.Terms
	objects  *lease.Objects
	renaming *identity.Renaming
	desk     approval.Desk
	missed   author
	trail    *locate.Trail
	reads    *reads

	// turn is held while a write is admitted, and by End. It guards the budget and the ledger.
	turn   chan struct{}
	budget permit.Budget
	ledger *ledger
	rows   *rowLedger // nil unless the database is captured

	mu     sync.Mutex
	drafts []Write

	end    sync.Once
	final  *Evidence
	endErr error
}

// Begin starts guarding a test. It checks that the browser is logged in as the
// lease's account, and finishes that account's pending rollbacks first.
func (s *Sandbox) Begin(ctx context.Context, l *Lease, b Browser, scope Scope) (*Guard, error) {
	scope = scope.withDefaults()
	custom, err := s.checkScope(scope)
	if err != nil {
		return nil, err
	}
	if scope.Level >= ControlledWrite && !l.exclusive {
		return nil, errors.New("a writing test needs a lease that was taken for one")
	}
	if s.database != nil {
		if err := s.database.Prepare(ctx); err != nil { // a dead test may have renamed the account there
			return nil, err
		}
	}
	masker := s.newMasker()
	g := &Guard{
		sandbox: s, lease: l, browser: b, scope: scope, custom: custom, dialect: remedy.Of(ctx), masker: masker,
		log: evidence.NewLog(s.newEvidence(l.Account, scope)),
		terms: &permit.Terms{
			App: s.app.App, ReadOnly: scope.Level == ReadOnly, Records: scope.Records,
			Source: s.policy.source, Masker: masker,
			AnyWrite: s.hasAnyWrite(),
		},
		renaming: &identity.Renaming{App: s.app.Name, Account: l.Account},
		trail:    &locate.Trail{Origin: s.app.Origins[0].String()},
		reads:    &reads{app: s.app, browser: b},
		turn:     make(chan struct{}, 1),
		budget:   permit.Budget{MaxObjects: scope.Objects, MaxWrites: scope.Writes},
	}
	g.objects = s.taker(l.state, scope).Objects(g.checkClean)
	g.missed = g.newBox()
	if record := backstage.Teaching(ctx); record != "" && scope.Learn && scope.Level == ControlledWrite {
		g.missed = g.newLesson(record)
	}
	g.reportRefusal = backstage.RefusalReporter(ctx)
	g.ledger = &ledger{
		reads: g.reads, state: l.state, log: g.log, secrets: s.policy.Secrets,
		meta: store.Meta{App: s.app.Name, Account: l.Account, Test: scope.Test},
	}
	// A dead test may have renamed the account. Its alias admits the recovery, after which the name must be back.
	mismatch := g.checkIdentity(ctx)
	if found, ok := errors.AsType[*identity.Mismatch](mismatch); mismatch != nil &&
		(!ok || found.Listed || s.renamedByJournal(ctx, found.Found) != l.Account) {
		return nil, mismatch
	}
	if err = g.finishPending(ctx); err == nil && mismatch != nil {
		err = g.checkIdentity(ctx)
	}
	if err == nil {
		err = g.beginCapture(ctx)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Guard) checkIdentity(ctx context.Context) error {
	return g.sandbox.expect(ctx, g.browser, g.lease.Account, g.renaming.Aliases())
}

// Failed returns a channel that is closed at the first refusal, stop or incident.
func (g *Guard) Failed() <-chan struct{} { return g.log.Failed() }

// Stop records a stop condition. Nothing more is sent but the rollback.
func (g *Guard) Stop(kind StopKind, detail string) { g.log.Stop(kind, detail) }

// Stopped returns the first stop condition that is in force.
func (g *Guard) Stopped() (StopKind, bool) {
	state := g.log.State()
	return state.Stop, state.Stopped
}

// Resume lifts StopLogin and StopCaptcha once a person has dealt with them and
// the browser is logged in as before. Failed then returns a fresh channel.
func (g *Guard) Resume(ctx context.Context) error {
	if err := g.checkIdentity(ctx); err != nil {
		return err
	}
	return g.log.Resume(StopLogin, StopCaptcha)
}

// Incident records that a write was seen past the gate. The test fails, even if its data ends up right.
func (g *Guard) Incident(detail string) { g.log.Incident(detail) }

// Note adds a line to the evidence, once.
func (g *Guard) Note(detail string) { g.log.Note(detail) }

func init() {
	backstage.Notice = func(guard any, detail string) { guard.(*Guard).log.Notice(detail) }
}

// Drafts returns the writes that were kept as drafts, oldest first.
func (g *Guard) Drafts() []Write {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.drafts)
}

// Rehearse arms the guard: the next risky write is not sent but described on
// the channel, for a person to decide on. It needs the HighRisk level.
func (g *Guard) Rehearse() <-chan *Proposal { return g.desk.Rehearse() }

// Approve records the person's answer. After a yes, that exact change may be
// sent once; it is void if a value or the object is different by then. The
// channel closes when the write has been answered or the approval is void.
// Approve(nil, false) ends a rehearsal and voids an approval that was not used.
func (g *Guard) Approve(p *Proposal, approved bool) <-chan struct{} {
	return g.desk.Answer(p, approved)
}

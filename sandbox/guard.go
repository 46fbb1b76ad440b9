package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/internal/config"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Evidence keeps this many reads, notes and refusals.
const maxListed = 1000

// Guard judges the requests of one test and, at its end, undoes its writes.
// It is safe for concurrent use.
type Guard struct {
	sandbox *Sandbox
	lease   *Lease
	browser Browser
	scope   Scope
	custom  []*record
	secrets *secrets

	// turn is held while a write is judged, and by End. It guards the next four fields.
	turn    chan struct{}
	journal store.Journal
	writes  []*sentWrite
	objects map[string]bool // what counts against the budget
	spent   int             // writes that count against it

	parked sync.Mutex // held while waiting for an object

	mu       sync.Mutex
	evidence Evidence
	listed   map[string]bool // reads and notes that the evidence has
	recent   []undo.Source   // newest first
	drafts   []Write
	missed   []missed
	locks    map[string]store.Lock
	approval approval
	failed   chan struct{}
	ended    bool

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
	g := &Guard{
		sandbox: s, lease: l, browser: b, scope: scope, custom: custom, secrets: s.newSecrets(),
		turn: make(chan struct{}, 1), objects: map[string]bool{}, listed: map[string]bool{},
		locks: map[string]store.Lock{}, failed: make(chan struct{}), evidence: s.newEvidence(l.Account, scope),
	}
	if err := s.expect(ctx, b, l.Account); err != nil {
		return nil, err
	}
	if err := g.finishPending(ctx); err != nil {
		return nil, err
	}
	return g, nil
}

func (s *Sandbox) checkScope(scope Scope) ([]*record, error) {
	c := &compiler{}
	known := slices.Sorted(maps.Keys(s.policy.Records))
	var custom []*record
	for _, r := range scope.Custom {
		path := "the Go record " + r.Name
		if r.Name == "" || len(r.Match) == 0 || r.Snapshot == nil || r.Restore == nil {
			c.fail(path, "it needs a Name, a Match, a Snapshot and a Restore")
		}
		custom = append(custom, &record{name: r.Name, patterns: c.patterns(path, r.Match), custom: &undo.Custom{Snapshot: r.Snapshot, Restore: r.Restore}})
		known = append(known, r.Name)
	}
	for _, name := range scope.Records {
		if !slices.Contains(known, name) && !scope.Learn {
			c.errs = append(c.errs, fmt.Errorf("%s has no record %q (`loaner learn -- go test` adds one); %s", s.policy.source.Where("records"), name, config.Suggest(name, known)))
		}
	}
	if scope.Objects < 0 || scope.Writes < 0 || scope.Level < ReadOnly || scope.Level > HighRisk {
		c.errs = append(c.errs, errors.New("the scope has a negative budget or an unknown level"))
	}
	if scope.Run != "" && fileName(scope.Run) != scope.Run {
		c.errs = append(c.errs, fmt.Errorf("the run %q may have only letters, digits, dashes and dots", scope.Run))
	}
	return custom, errors.Join(c.errs...)
}

// Failed returns a channel that is closed at the first refusal, stop or incident.
func (g *Guard) Failed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.failed
}

// fail is called with mu held.
func (g *Guard) fail() {
	if !g.hasFailed() {
		close(g.failed)
	}
}

func (g *Guard) hasFailed() bool {
	select {
	case <-g.failed:
		return true
	default:
		return false
	}
}

// Stop records a stop condition. Nothing more is sent but the rollback.
func (g *Guard) Stop(kind StopKind, detail string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(g.evidence.Stops, func(s Stop) bool { return s.Kind == kind && !s.Resumed }) {
		g.evidence.Stops = append(g.evidence.Stops, Stop{Time: time.Now(), Kind: kind, Detail: detail})
	}
	g.fail()
}

// Stopped returns the first stop condition that is in force.
func (g *Guard) Stopped() (StopKind, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stopped()
}

func (g *Guard) stopped() (StopKind, bool) {
	for _, s := range g.evidence.Stops {
		if !s.Resumed {
			return s.Kind, true
		}
	}
	return "", false
}

// Resume lifts StopLogin and StopCaptcha once a person has dealt with them and
// the browser is logged in as before. Failed then returns a fresh channel.
func (g *Guard) Resume(ctx context.Context) error {
	if err := g.sandbox.expect(ctx, g.browser, g.lease.Account); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, s := range g.evidence.Stops {
		g.evidence.Stops[i].Resumed = s.Kind == StopLogin || s.Kind == StopCaptcha
	}
	if kind, ok := g.stopped(); ok {
		return fmt.Errorf("the test cannot go on after the stop %q", kind)
	}
	if len(g.evidence.Refusals)+len(g.evidence.Incidents) == 0 {
		g.failed = make(chan struct{})
	}
	return nil
}

// Incident records that a write was seen past the gate. The test fails, even if its data ends up right.
func (g *Guard) Incident(detail string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.list(&g.evidence.Incidents, "incident", detail)
	g.fail()
}

// Note adds a line to the evidence, once.
func (g *Guard) Note(detail string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.list(&g.evidence.Notes, "note", detail)
}

func (g *Guard) list(lines *[]string, kind, line string) {
	if len(line) > maxShownValue {
		line = strings.ToValidUTF8(line[:maxShownValue], "")
	}
	if len(*lines) < maxListed && !g.listed[kind+line] {
		*lines, g.listed[kind+line] = append(*lines, line), true
	}
}

// Drafts returns the writes that were kept as drafts, oldest first.
func (g *Guard) Drafts() []Write {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.drafts)
}

package sandbox

import (
	"context"
	"errors"
	"time"
)

// This file holds the signatures of parts that are being written.

type source struct{}
type digest struct{}

var errUnfinished = errors.New("sandbox: not built yet")

var ErrLoggedOut = errors.New("nobody is logged in")

type Sandbox struct{}
type Guard struct{}
type Lease struct{ Account string }
type PendingJournal struct {
	ID, App, Account, Test, Host string
	Started                      time.Time
	Kept                         bool
	Writes                       []WriteEvidence
}
type HeldLease struct {
	App, Account, Object string
	Exclusive            bool
	Test, Host           string
	PID                  int
	Since                time.Time
}

func Home() (string, error)                              { return "", errUnfinished }
func FindPolicy(dir string) (string, error)              { return "", errUnfinished }
func LoadPolicy(path string) (*Policy, error)            { return nil, errUnfinished }
func New(p *Policy) (*Sandbox, error)                    { return nil, errUnfinished }
func ReadEvidence(home, run string) ([]*Evidence, error) { return nil, errUnfinished }
func (l *Lease) Release()                                {}
func (s *Sandbox) LoginSteps(account string) (string, []LoginStep, error) {
	return "", nil, errUnfinished
}
func (s *Sandbox) URL(path string) string                                  { return "" }
func (s *Sandbox) Harmless(r *Request) bool                                { return false }
func (s *Sandbox) Origins() []string                                       { return nil }
func (s *Sandbox) Sockets() (connect, pass, drop []string)                 { return }
func (s *Sandbox) Identify(ctx context.Context, b Browser) (string, error) { return "", errUnfinished }
func (s *Sandbox) Accounts(name, role string) ([]string, error)            { return nil, errUnfinished }
func (s *Sandbox) Lease(ctx context.Context, accounts []string, scope Scope) (*Lease, error) {
	return nil, errUnfinished
}
func (s *Sandbox) Begin(ctx context.Context, l *Lease, b Browser, scope Scope) (*Guard, error) {
	return nil, errUnfinished
}
func (s *Sandbox) Pending(ctx context.Context) ([]PendingJournal, error) { return nil, errUnfinished }
func (s *Sandbox) Recover(ctx context.Context, id string, b Browser, custom ...CustomRecord) (*Evidence, error) {
	return nil, errUnfinished
}
func (s *Sandbox) Discard(ctx context.Context, id string) error        { return errUnfinished }
func (s *Sandbox) Leases(ctx context.Context) ([]HeldLease, error)     { return nil, errUnfinished }
func (g *Guard) Judge(ctx context.Context, r *Request) Verdict         { return Verdict{} }
func (g *Guard) Stop(kind StopKind, detail string)                     {}
func (g *Guard) Incident(detail string)                                {}
func (g *Guard) Note(detail string)                                    {}
func (g *Guard) Failed() <-chan struct{}                               { return nil }
func (g *Guard) Stopped() (StopKind, bool)                             { return "", false }
func (g *Guard) Resume(ctx context.Context) error                      { return errUnfinished }
func (g *Guard) Drafts() []Write                                       { return nil }
func (g *Guard) Rehearse() <-chan *Proposal                            { return nil }
func (g *Guard) Approve(p *Proposal, approved bool) <-chan struct{}    { return nil }
func (g *Guard) End(ctx context.Context, o Outcome) (*Evidence, error) { return nil, errUnfinished }

package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Identify returns the name of whoever the browser is logged in as, listed or
// not. When nobody is, the error is ErrLoggedOut. An account that a test has
// renamed is returned under its listed name, unless that test's data was kept.
func (s *Sandbox) Identify(ctx context.Context, b Browser) (string, error) {
	name, err := s.identify(ctx, b)
	if err == nil && !slices.Contains(s.Names(""), name) && s.awaitWriters(ctx) {
		return s.identify(ctx, b)
	}
	return name, err
}

func (s *Sandbox) identify(ctx context.Context, b Browser) (string, error) {
	name, err := s.shownName(ctx, b)
	if err != nil || slices.Contains(s.Names(""), name) {
		return name, err
	}
	if account, ok := permit.Renamed(s.Name, name); ok {
		return account, nil
	}
	return cmp.Or(s.renamedByJournal(ctx, name), name), nil
}

// probeName reads the identity probe.
func (s *Sandbox) probeName(ctx context.Context, b Browser) (string, error) {
	probe := record.Probe(s.Policy.Identity)
	found, status, err := s.reader(b).Probe(ctx, probe)
	from, _ := probe.Target()
	from = s.URL(from)
	unreadable := new(gate.Unreadable)
	switch {
	case status == http.StatusForbidden || status == http.StatusNotFound:
		return "", fmt.Errorf("%w: the identity probe %s answered %d", ErrLoggedOut, from, status)
	case errors.As(err, &unreadable) && unreadable.Shape:
		return "", fmt.Errorf("%w: %w", ErrLoggedOut, err)
	case errors.Is(err, ErrLoggedOut):
		return "", err
	case err != nil:
		return "", fmt.Errorf("cannot tell who is logged in: %w", err)
	}
	for _, name := range found.Values {
		if name = strings.TrimSpace(name); name != "" {
			return name, nil
		}
	}
	where := s.Source.Where("identity")
	return "", fmt.Errorf("%w: the identity probe (%s) finds no name in %s", ErrLoggedOut, where, from)
}

// expect fails unless the browser is logged in as the account, which the writes at hand may have given aliases.
func (s *Sandbox) expect(ctx context.Context, b Browser, account string, aliases []string) error {
	found, err := s.shownName(ctx, b)
	if err != nil {
		return err
	}
	return permit.CheckIdentity(found, account, s.Names(""), aliases)
}

// awaitWriters waits for the tests that other processes are running as writers,
// any of which may have renamed its account. It reports whether there were some.
func (s *Sandbox) awaitWriters(ctx context.Context) (waited bool) {
	leases, _ := s.Leases(ctx)
	host, _ := os.Hostname()
	for _, held := range leases {
		otherProcess := held.Host == host && held.PID != os.Getpid()
		if held.App == s.Name && held.Account != "" && held.Exclusive && otherProcess {
			if lease, err := s.Lease(ctx, []string{held.Account}, Scope{Test: "an identity check"}); err == nil {
				lease.Release()
				waited = true
			}
		}
	}
	return waited
}

// renamedByJournal returns the account that a dead test gave this name, or "".
func (s *Sandbox) renamedByJournal(ctx context.Context, name string) string {
	st, err := openState(ctx)
	if err != nil {
		return ""
	}
	return s.journals.Renamed(ctx, st, s.Name, name)
}

package loan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/guard"
)

// live holds the loans of this process that have not ended.
var live = registry{loans: map[*Loan]bool{}}

type registry struct {
	mu    sync.Mutex
	loans map[*Loan]bool
}

func (r *registry) add(l *Loan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loans[l] = true
}

func (r *registry) remove(l *Loan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.loans, l)
}

// Live returns the loans of this process that have not ended.
func Live() []*Loan {
	live.mu.Lock()
	defer live.mu.Unlock()
	return slices.Collect(maps.Keys(live.loans))
}

// Test is the name of the loan's test or command.
func (l *Loan) Test() string { return l.config.Scope.Test }

func (l *Loan) writes() bool { return l.config.Scope.Level >= guard.ControlledWrite }

func (l *Loan) exclusive() bool { return l.Sandbox.HoldsAlone(l.config.Scope) }

// checkSelfWait fails a loan that could only wait for its own test, or for the parent of its subtest.
func (*registry) checkSelfWait(l *Loan, accounts []string) error {
	var holder *Loan
	for _, account := range accounts {
		loans := Live()
		i := slices.IndexFunc(loans, func(other *Loan) bool {
			return other.Account == account && other.lender.App.BaseURL == l.lender.App.BaseURL &&
				(l.exclusive() || other.exclusive()) &&
				strings.HasPrefix(l.Test()+"/", other.Test()+"/")
		})
		if i < 0 {
			return nil
		}
		holder = loans[i]
	}
	return fmt.Errorf("%s still holds the account %s, and a writing test has its account to itself; "+
		"use that session, or another account",
		holder.Test(), holder.Account)
}

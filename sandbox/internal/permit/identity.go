package permit

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Mismatch is the error for a browser that is logged in as someone else.
type Mismatch struct {
	Found, Wanted string
	// Listed says that Found is another of the policy's accounts.
	Listed bool
}

func (e *Mismatch) Error() string {
	if e.Listed {
		return fmt.Sprintf("the browser is logged in as %q, not as %s", e.Found, e.Wanted)
	}
	return fmt.Sprintf("the browser is logged in as %q, who is not among the policy's accounts; log in as %s",
		e.Found, e.Wanted)
}

// CheckIdentity fails with *Mismatch unless found is the account or one of its aliases. A listed name is never an alias.
func CheckIdentity(found, account string, listed, aliases []string) error {
	isListed := slices.Contains(listed, found)
	if found == account || !isListed && IsAlias(aliases, found) {
		return nil
	}
	return &Mismatch{Found: found, Wanted: account, Listed: isListed}
}

// IsAlias reports whether name is one of aliases, which an application may show in another case or spacing.
func IsAlias(aliases []string, name string) bool {
	tidy := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	return slices.ContainsFunc(aliases, func(alias string) bool { return strings.EqualFold(tidy(alias), tidy(name)) })
}

// Aliases returns the names that a write to an account's own object could make the application show for it.
func Aliases(req *payload.Request, changes []payload.Change) (aliases []string) {
	for _, c := range changes {
		if c.New != "" && guess.AccountNames.In(c.Field) {
			aliases = append(aliases, c.New)
		}
	}
	full := slices.Concat(req.Lookup("first_name"), req.Lookup("firstName"),
		req.Lookup("last_name"), req.Lookup("lastName"))
	if len(full) == 2 && aliases != nil {
		aliases = append(aliases, full[0]+" "+full[1])
	}
	return aliases
}

// Renaming holds the aliases that one running test has given its account. It is safe for concurrent use.
//
// A test that edits its own profile may change the very name that the application shows. Until the write is undone,
// the new name is an alias of the account: for that test and for the recovery of its journal, and for nobody else.
type Renaming struct {
	App, Account string

	mu      sync.Mutex
	aliases []string
}

// running has this process's Renamings that hold aliases.
var running sync.Map

// Add adds aliases, until End.
func (r *Renaming) Add(aliases []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.aliases = append(r.aliases, aliases...); len(r.aliases) > 0 {
		running.Store(r, true)
	}
}

// Aliases returns what was added.
func (r *Renaming) Aliases() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.aliases)
}

// End takes the aliases away from Renamed.
func (r *Renaming) End() { running.Delete(r) }

// Renamed returns the account that a test of this process has given this name. That test still holds the account,
// so the answer only tells which lease to wait for.
func Renamed(app, name string) (account string, ok bool) {
	for key := range running.Range {
		if r := key.(*Renaming); r.App == app && IsAlias(r.Aliases(), name) {
			return r.Account, true
		}
	}
	return "", false
}

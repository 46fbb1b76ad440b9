package sandbox

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// A test that edits its own profile may change the very name that the identity
// probe shows. Until that write is undone, the new name is an alias of the account.

// renaming maps this process's unfinished writes that have aliases to their account's lock key.
var renaming sync.Map

// aliases returns the names that the write could make the application show for the account.
func (a *admission) aliases() (aliases []string) {
	if !strings.HasSuffix(a.write.Lock, " of "+a.lease.Account) && !a.write.Holds(a.lease.Account) {
		return nil
	}
	for _, c := range a.write.Changes() {
		if c.New != "" && field.HasWord(c.Field, "name username firstname lastname fullname displayname nickname nick login handle email") {
			aliases = append(aliases, c.New)
		}
	}
	if full := slices.Concat(a.req.Lookup("first_name"), a.req.Lookup("firstName"), a.req.Lookup("last_name"), a.req.Lookup("lastName")); len(full) == 2 && aliases != nil {
		aliases = append(aliases, full[0]+" "+full[1])
	}
	return aliases
}

func (s *Sandbox) trackAliases(account string, w *undo.Write) {
	if len(w.Aliases) > 0 {
		renaming.Store(w, s.key(accountLock, account))
	}
}

// unalias returns the account whose test gave it this name, or else the name.
func (s *Sandbox) unalias(ctx context.Context, name string) string {
	if slices.Contains(s.names(""), name) {
		return name
	}
	gave := func(w *undo.Write) bool {
		return slices.ContainsFunc(w.Aliases, func(alias string) bool { return field.Stored(alias, name) })
	}
	for w, key := range renaming.Range {
		if account, ok := strings.CutPrefix(key.(string), s.key(accountLock, "")); ok && gave(w.(*undo.Write)) {
			return account
		}
	}
	// Where the journals cannot be read, the name stands, and is refused.
	if st, err := openState(ctx); err == nil {
		pending, _ := st.Pending(ctx)
		for _, meta := range pending {
			if writes, _, _ := st.peek(ctx, meta.ID); meta.App == s.app.name && slices.ContainsFunc(writes, gave) {
				return meta.Account
			}
		}
	}
	return name
}

// awaitWriters waits for the tests that other processes are running as writers,
// any of which may have renamed its account. It reports whether there were some.
func (s *Sandbox) awaitWriters(ctx context.Context) (waited bool) {
	leases, _ := s.Leases(ctx)
	_, host := whoAndHost()
	for _, held := range leases {
		if held.App == s.app.name && held.Account != "" && held.Exclusive && held.Host == host && held.PID != os.Getpid() {
			if lease, err := s.Lease(ctx, []string{held.Account}, Scope{Test: "an identity check"}); err == nil {
				lease.Release()
				waited = true
			}
		}
	}
	return waited
}

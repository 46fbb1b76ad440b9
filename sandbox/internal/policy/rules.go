package policy

import (
	"cmp"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/rows"
)

// Rules is a compiled policy. It is safe for concurrent use.
type Rules struct {
	*pattern.App
	// Policy is what it was compiled from, and Source, which may be nil, knows that file's lines.
	Policy Policy
	Source *Source

	Assets            []pattern.Origin
	Pass, Drop, Risky pattern.Set
	// Database is nil if the policy has none.
	Database *CompiledDatabase
	// Folders has the absolute paths of Files, in order. Then is nil if the policy has none.
	Folders []string
	Then    *Then

	records  pattern.Set
	recordOf map[*pattern.Pattern]*record.Record
}

// setRecords indexes the policy's records.
func (a *Rules) setRecords(records []*record.Record) {
	var all []*pattern.Pattern
	a.recordOf = map[*pattern.Pattern]*record.Record{}
	for _, r := range records {
		for _, p := range r.Patterns {
			all, a.recordOf[p] = append(all, p), r
		}
	}
	a.records = pattern.NewSet(all)
}

// URL resolves a path against the base URL. Where that has a path of its own,
// the given one may include it or not.
func (a *Rules) URL(path string) string {
	if path == "" {
		return strings.TrimSpace(a.Policy.BaseURL)
	}
	if u, err := a.Resolve(path); err == nil {
		return u.String()
	}
	return path
}

// Environment names the deployment in evidence and approvals.
func (a *Rules) Environment() string { return cmp.Or(a.Policy.Environment, a.Name) }

// HasAnyWrite reports whether the name rows.AnyWrite stands for every write. A record of that name wins.
func (a *Rules) HasAnyWrite() bool {
	_, taken := a.Policy.Records[rows.AnyWrite]
	return (a.Database != nil || len(a.Folders) > 0) && !taken
}

// NewMasker returns a masker that knows the policy's secrets.
func (a *Rules) NewMasker() *secret.Masker {
	m := secret.NewMasker(a.Policy.Secrets)
	for _, account := range a.Policy.Accounts {
		m.Remember(account.Password)
		m.Remember(account.TOTP)
	}
	if auth := a.Policy.BasicAuth; auth != nil {
		m.Remember(auth.Password)
	}
	return m
}

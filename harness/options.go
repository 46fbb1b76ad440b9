package harness

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// An Option widens or shapes what a test may do.
type Option func(*settings)

type settings struct {
	loan.Config
	context   playwright.BrowserNewContextOptions
	trace     bool
	draft     bool
	loggedOut bool
}

// settings combines the defaults, the environment and opts.
func (s *Session) settings(opts []Option) settings {
	program := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), ".test")
	set := settings{Config: loan.ForTest(program, s.t.Name()), trace: os.Getenv("LOANER_TRACE") == "1"}
	set.AllowDownload = s.awaitsDownload
	for _, opt := range opts {
		opt(&set)
	}
	if set.draft || set.Scope.Learn {
		set.Scope.Level = guard.Draft
	}
	set.loggedOut = set.loggedOut || set.context.StorageState != nil || set.context.StorageStatePath != nil
	if set.trace {
		set.SaveTrace = s.saveTrace
	}
	// Without -artifacts, go test deletes the artifact folder.
	if artifacts := flag.Lookup("test.artifacts"); artifacts != nil && artifacts.Value.String() == "true" {
		set.ArtifactDir = s.t.ArtifactDir()
	}
	return set
}

func (s *settings) atLeast(level guard.Level) { s.Scope.Level = max(s.Scope.Level, level) }

// Writes lets the test change the policy's records of these names.
// Each write is checked, snapshotted and journaled before it is sent, and undone after the test.
// Where the policy has a database, the name "database" stands for every write that is not risky.
func Writes(records ...string) Option {
	return func(s *settings) {
		s.atLeast(guard.ControlledWrite)
		s.Scope.Records = append(s.Scope.Records, records...)
	}
}

// Record lets the test change a record that is defined in Go, for data that the browser cannot put back.
func Record(record sandbox.CustomRecord) Option {
	return func(s *settings) {
		s.atLeast(guard.ControlledWrite)
		s.Scope.Custom = append(s.Scope.Custom, record)
	}
}

// Draft keeps every write of the test for [Session.Drafts], and sends none, whatever other options say.
func Draft() Option { return func(s *settings) { s.draft = true } }

// HighRisk lets the test call [Session.Approve].
func HighRisk() Option { return func(s *settings) { s.atLeast(guard.HighRisk) } }

// Budget sets how many objects the test may change, and with how many writes. The default is 10 and 25.
func Budget(objects, writes int) Option {
	return func(s *settings) { s.Scope.Objects, s.Scope.Writes = objects, writes }
}

// As runs the test as this account. The default is the first of the policy's accounts that is free.
func As(account string) Option { return func(s *settings) { s.Account = account } }

// LoggedOut gives the test a managed browser of its own, in which nobody is logged in. It may log in and out there.
// Writing as anyone but the lent account needs a private database.
func LoggedOut() Option { return func(s *settings) { s.loggedOut = true } }

// Role runs the test as the first free account that has this role.
func Role(role string) Option { return func(s *settings) { s.Role = role } }

// Wait bounds each wait of the test for an account, for an object, and for a person's approval.
// The default is two minutes.
func Wait(limit time.Duration) Option {
	return func(s *settings) { s.Scope.Wait, s.ApprovalTimeout = limit, limit }
}

// AllowDownloads lets pages start downloads at any time. One that the test waits for is allowed anyway.
func AllowDownloads() Option {
	return func(s *settings) { s.AllowDownload = func() bool { return true } }
}

// AllowPermissions lets pages ask for these permissions without stopping the test; the answer is still "denied".
// The names are notifications, geolocation, media, clipboard-read, midi, payment, devices, and "*" for all.
func AllowPermissions(names ...string) Option {
	return func(s *settings) { s.Permissions = append(s.Permissions, names...) }
}

// Handover asks the person at a paired browser to deal with an expired login or a captcha, and then goes on.
// LOANER_HANDOVER=1 sets it for every test.
func Handover() Option { return func(s *settings) { s.Handover = true } }

// KeepOnFailure leaves a failed test's data in place for inspection, until `loaner recover` undoes it.
// LOANER_KEEP=1 sets it for every test.
func KeepOnFailure() Option { return func(s *settings) { s.Scope.KeepOnFailure = true } }

// Trace keeps a Playwright trace of a failed test. LOANER_TRACE=1 sets it for every test.
func Trace() Option { return func(s *settings) { s.trace = true } }

// ContextOptions sets the viewport, locale, device and so on of [Session.Context].
// A StorageState replaces the lent login, in a browser like that of [LoggedOut].
// HttpCredentials and IgnoreHttpsErrors also hold for the login, the snapshots and the rollback.
func ContextOptions(options playwright.BrowserNewContextOptions) Option {
	return func(s *settings) {
		s.context, s.BasicAuth = options, nil
		s.IgnoreHTTPSErrors = options.IgnoreHttpsErrors != nil && *options.IgnoreHttpsErrors
		if given := options.HttpCredentials; given != nil {
			s.BasicAuth = &sandbox.BasicAuth{Username: given.Username, Password: given.Password}
		}
	}
}

// Policy replaces loaner.yaml.
func Policy(policy *sandbox.Policy) Option { return func(s *settings) { s.Policy = policy } }

// Provider replaces the provider that LOANER_PROVIDER names.
func Provider(p provider.Provider) Option { return func(s *settings) { s.Provider = p } }

// Login replaces the policy's login steps. It runs once for each account, and only in a browser that the provider
// launched. Its page has no limits.
func Login(logIn func(page playwright.Page, account string) error) Option {
	return func(s *settings) { s.Login = logIn }
}

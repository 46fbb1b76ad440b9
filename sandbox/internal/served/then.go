package served

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/rows"
)

// Then runs the policy's then, once, if data has gone back without the application's knowledge.
func Then(ctx context.Context, l *place.Loan, r *place.Result) {
	then := l.Rules.Then
	if then == nil || !r.Changed {
		return
	}
	r.Changed = false
	object := "its command"
	var err error
	if then.URL != nil {
		object, err = then.Verb+" "+then.URL.String(), send(ctx, l, then)
	} else if err = run(ctx, then); err == nil {
		err = awaitApplication(ctx, l)
	}
	if err != nil {
		r.Recovery.Add(evidence.Recovery{State: evidence.RecoveryUnrestored, Leftovers: []evidence.Leftover{{
			Record: rows.AnyWrite, Object: object,
			Reason: fmt.Sprintf("the data is back, but %s failed, so a cache may still show the test's: %v", then.Key, err),
		}}})
	}
}

// Recovered is Then for the undo of a test that has ended. What the application served before that one is not known.
func Recovered(ctx context.Context, l *place.Loan, r *place.Result) {
	if r.Changed && l.Rules.Then == nil {
		r.Notices = append(r.Notices, "the application was not asked what it serves now; restart it if it has a cache")
	}
	Then(ctx, l, r)
}

func send(ctx context.Context, l *place.Loan, then *policy.Then) error {
	req, err := http.NewRequestWithContext(ctx, then.Verb, then.URL.String(), nil)
	if err != nil {
		return err
	}
	req.Header = http.Header{"Origin": {pattern.OriginOf(then.URL)}, "Referer": {l.Rules.URL("")}}
	resp, err := l.Browser.RoundTrip(req)
	if err != nil {
		return err
	}
	_ = resp.Body.Close() // only the status counts
	if to, _ := resp.Location(); resp.StatusCode >= http.StatusBadRequest || to != nil && l.Rules.IsLogin(to) {
		return fmt.Errorf("it answered %d", resp.StatusCode)
	}
	return nil
}

// A failed command is reported with so many of the last bytes that it printed.
const maxOutput = 500

// run collects the output in a file: a server that the command leaves running would keep a pipe open.
func run(ctx context.Context, then *policy.Then) error {
	output, err := os.CreateTemp("", "loaner-then-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	ctx, cancel := context.WithTimeout(ctx, clock.Then)
	defer cancel()
	// The shell reads the command from a variable, since anyone can read a command line, and it may hold a password.
	cmd := exec.CommandContext(ctx, "sh", "-c", `eval "$LOANER_THEN"`)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd", "/c", "%LOANER_THEN%")
	}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = then.Dir, append(os.Environ(), "LOANER_THEN="+then.Command), output, output
	if err := cmd.Run(); err != nil {
		printed, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(printed[max(0, len(printed)-maxOutput):]))
	}
	return nil
}

// awaitApplication waits for a server that the command may have restarted. One that answers at all is back.
func awaitApplication(ctx context.Context, l *place.Loan) error {
	client := &undo.Client{App: l.Rules, Transport: l.Browser, Clock: l.Clock}
	for deadline := time.Now().Add(clock.Restart); ; {
		_, err := client.Get(ctx, undo.ParseURL(l.Rules.URL(l.Rules.Policy.Identity.From)), http.Header{})
		if err == nil || errors.Is(err, undo.ErrLoggedOut) || undo.IsUnreadable(err) {
			return nil
		} else if time.Now().After(deadline) || (clock.System{}).Sleep(ctx, clock.RecoveryPoll) != nil {
			return fmt.Errorf("the application does not answer after it: %w", err)
		}
	}
}

package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
)

// maxReserve is the most time that is kept back for the rollback, out of a quarter of what the test has left.
const maxReserve = 30 * time.Second

// avoidCache keeps `go test` from caching a pass, which says nothing about a live app the next time.
// It caches only a run whose log of opened files it can read afterwards.
//
// Go offers a test no supported way. Only the user can pass -count=1, a variable is compared with its value outside the
// test, and a changing file counts only inside the module, which may be read-only and is not ours to write in.
// TestAnotherModuleAndAppIsNeverCached fails on a version of Go where this stops working.
var avoidCache = sync.OnceFunc(func() {
	log := flag.Lookup("test.testlogfile")
	if log == nil || log.Value.String() == "" {
		return
	}
	if os.Remove(log.Value.String()) != nil { // Windows keeps an open file; a log that ends in zeros is no use either
		_ = os.Truncate(log.Value.String(), 16<<20)
	}
})

// beforeDeadline returns a context that ends early enough to roll back, since a time-out runs no clean-up.
func beforeDeadline(t testing.TB) (context.Context, context.CancelFunc) {
	if timed, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := timed.Deadline(); ok {
			return context.WithDeadline(context.Background(), deadline.Add(-min(maxReserve, time.Until(deadline)/4)))
		}
	}
	return context.WithCancel(context.Background())
}

var (
	listening   sync.Once
	interrupted atomic.Bool
)

// watchSignals makes Ctrl-C, SIGTERM and SIGHUP, which run no clean-up, roll back first. It fails once one has come.
func watchSignals() error {
	listening.Do(func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
			signal.Notify(signals, syscall.SIGHUP)
		}
		// Ctrl-C also ends whatever reads the output, and the next line printed would end this process.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		go func() { rollBackAndExit(<-signals, signals) }()
	})
	if interrupted.Load() {
		return errors.New("the run was interrupted")
	}
	return nil
}

func rollBackAndExit(received os.Signal, signals chan os.Signal) {
	interrupted.Store(true)
	// A terminal and `go test` may each pass on the same Ctrl-C, so only a later one means "now".
	first := time.Now()
	go func() {
		for range signals {
			if time.Since(first) > time.Second {
				fmt.Fprintln(os.Stderr, "loaner: exiting before the rollback is done; run `loaner recover`")
				os.Exit(1)
			}
		}
	}()
	for loans := loan.Live(); len(loans) > 0; loans = loan.Live() {
		var group sync.WaitGroup
		for _, l := range loans {
			group.Go(func() { abort(l, "the run was interrupted ("+received.String()+")") })
		}
		group.Wait()
	}
	signal.Stop(signals)
	if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(received) != nil {
		os.Exit(1)
	}
}

// abort rolls a loan back from outside its test. It reports to standard error, as the test's log may never be printed.
func abort(l *loan.Loan, reason string) {
	fmt.Fprintf(os.Stderr, "loaner: %s: %s; rolling back\n", l.Test(), reason)
	l.Abort(gate.StopInterrupt, reason)
	evidence, err := l.End(true, false)
	if evidence == nil || len(evidence.Recovery.Leftovers) > 0 || evidence.Recovery.State == sandbox.RecoveryPending {
		fmt.Fprintf(os.Stderr, "loaner: %s: %v\n", l.Test(), err)
	}
}

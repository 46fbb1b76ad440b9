package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/rows"
)

// `go test` has no end of the run, so a helper process removes the capture once it is idle. The helper is the program
// itself, started with HelperVariable set. Its input has its orders, and then a byte for each test that ends.

// HelperVariable makes a program that imports sandbox/database the helper.
const HelperVariable = "LOANER_DATABASE_HELPER"

// orders travel by the pipe, since the URL is a secret.
type orders struct{ ID, URL, Dir string }

type helper struct {
	id    string
	input io.Writer
}

// wakeHelper tells this process's helper that a test has ended, and starts it if need be.
func (d *Database) wakeHelper() (id string, ok bool) {
	d.helping.Lock()
	defer d.helping.Unlock()
	if d.helper != nil {
		if _, err := d.helper.input.Write([]byte{'\n'}); err == nil {
			return d.helper.id, true
		}
	}
	program, err := os.Executable()
	if err != nil {
		return "", false
	}
	cmd := exec.Command(program) //nolint:noctx // it outlives this process
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), HelperVariable+"=1"), detached()
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return "", false
	}
	_ = cmd.Process.Release() // it ends after this process
	h := &helper{rand.Text(), input}
	if json.NewEncoder(input).Encode(orders{h.id, d.Config.URL, d.Config.Dir}) != nil {
		return "", false
	}
	d.helper = h
	return h.id, true
}

// Help is the helper's whole life. It ends once its parent has, and the capture is gone or another's concern.
func Help(input io.Reader, open func(rows.Config) (rows.Database, error)) error {
	var o orders
	if err := json.NewDecoder(input).Decode(&o); err != nil {
		return err
	}
	opened, err := open(rows.Config{URL: o.URL, Dir: o.Dir})
	if err != nil {
		return err
	}
	ends := make(chan bool)
	go func() {
		for buffer := make([]byte, 512); ; {
			_, err := input.Read(buffer)
			if ends <- err == nil; err != nil {
				return
			}
		}
	}()
	const maxFailures = 3 // the database may be gone
	timer, orphan, done, failures := time.NewTimer(clock.IdleCapture), false, false, 0
	for !done || !orphan {
		select {
		case alive := <-ends:
			if orphan = !alive; alive {
				done, failures = false, 0
				timer.Reset(clock.IdleCapture)
			}
		case <-timer.C:
			if done, err = opened.(*Database).removeIfIdle(o.ID); err != nil {
				failures++
				done = failures >= maxFailures
			}
			if !done {
				timer.Reset(2 * clock.LockRetry)
			}
		}
	}
	return nil
}

// removeIfIdle reports whether the helper has nothing more to do. It keeps no connection, which would be in the way
// of DROP DATABASE.
func (d *Database) removeIfIdle(id string) (done bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), clock.Undo)
	defer cancel()
	l, err := d.link(ctx)
	if err != nil {
		return false, err
	}
	defer l.Close()
	defer l.Disconnect()
	l.patience = 0
	if err := l.lock(ctx, recordsLock); err != nil {
		return false, err
	}
	in, errInstallation := l.installation(ctx)
	records, err := l.records(ctx)
	if err := errors.Join(errInstallation, err); err != nil || in == nil || in.Helper != id {
		return err == nil, err
	}
	for _, r := range records {
		if alive, err := l.alive(ctx, r, nil); alive || err != nil {
			return false, err
		}
	}
	if slices.ContainsFunc(records, (*record).unfinished) {
		return true, nil // a recovery needs the log
	} else if in.idle < clock.IdleCapture-clock.LockRetry && in.Complete {
		return false, nil
	}
	if err = l.uninstall(ctx); l.Busy(err) {
		return false, nil
	}
	return err == nil, err
}

// Package monitor has the one lock of a session. Its gate, tabs and clients each keep their own state, but a message
// passes through all three in one step, so that they agree on the order of events.
package monitor

import (
	"sync"
	"time"
)

// Monitor is a lock under which one can wait for a condition.
type Monitor struct {
	sync.Mutex
	changed chan struct{}
	gone    <-chan struct{}
}

// New returns a monitor whose waits all end once gone is closed.
func New(gone <-chan struct{}) *Monitor { return &Monitor{changed: make(chan struct{}), gone: gone} }

// Do runs f under the lock.
func (m *Monitor) Do(f func()) {
	m.Lock()
	defer m.Unlock()
	f()
}

// Signal wakes Await. The caller holds the lock.
func (m *Monitor) Signal() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// Await waits until done, which runs under the lock, is true, or limit has passed.
func (m *Monitor) Await(limit time.Duration, done func() bool) bool {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for {
		m.Lock()
		finished, changed := done(), m.changed
		m.Unlock()
		if finished {
			return true
		}
		select {
		case <-changed:
		case <-timeout.C:
			return false
		case <-m.gone:
			return false
		}
	}
}

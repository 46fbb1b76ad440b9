package gate

import (
	"sync"
	"time"
)

// Monitor is the one lock of a session, under which one can wait for a condition. The gate, tabs and clients each keep
// their own state, but a message passes through all three in one step, so that they agree on the order of events.
type Monitor struct {
	sync.Mutex
	changed chan struct{}
	gone    <-chan struct{}
}

// NewMonitor returns a monitor whose waits all end once gone is closed.
func NewMonitor(gone <-chan struct{}) *Monitor {
	return &Monitor{changed: make(chan struct{}), gone: gone}
}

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
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		m.Lock()
		finished, changed := done(), m.changed
		m.Unlock()
		if finished {
			return true
		}
		select {
		case <-changed:
		case <-timer.C:
			return false
		case <-m.gone:
			return false
		}
	}
}

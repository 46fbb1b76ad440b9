package evidence

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
)

// Evidence keeps this many reads, notes and refusals.
const maxListed = 1000

// Log is the evidence of a test that is running, and so also what says whether it has failed or stopped.
// It is safe for concurrent use.
type Log struct {
	mu       sync.Mutex
	evidence Evidence
	listed   map[[2]string]bool
	failed   chan struct{}
	refused  bool // a refusal has failed the test
	ended    bool
}

// NewLog goes on from e.
func NewLog(e Evidence) *Log {
	return &Log{evidence: e, listed: map[[2]string]bool{}, failed: make(chan struct{})}
}

// State is where a test stands.
type State struct {
	Failed, Ended bool
	// Stopped says that Stop is in force.
	Stopped bool
	Stop    gate.StopKind
}

// State returns where the test stands now.
func (l *Log) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state()
}

func (l *Log) state() State {
	s := State{Ended: l.ended}
	select {
	case <-l.failed:
		s.Failed = true
	default:
	}
	if i := slices.IndexFunc(l.evidence.Stops, func(s Stop) bool { return !s.Resumed }); i >= 0 {
		s.Stopped, s.Stop = true, l.evidence.Stops[i].Kind
	}
	return s
}

// Failed returns a channel that is closed at the first refusal, stop or incident.
func (l *Log) Failed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed
}

func (l *Log) fail() {
	if !l.state().Failed {
		close(l.failed)
	}
}

// End marks the test as over. A refusal that it went on after fails it now.
func (l *Log) End() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	if len(l.evidence.Refusals) > 0 {
		l.fail()
	}
}

// Stop records a stop condition, unless one of its kind is in force.
func (l *Log) Stop(kind gate.StopKind, detail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.ContainsFunc(l.evidence.Stops, func(s Stop) bool { return s.Kind == kind && !s.Resumed }) {
		l.evidence.Stops = append(l.evidence.Stops, Stop{Time: time.Now(), Kind: kind, Detail: detail})
	}
	l.fail()
}

// Resume lifts the stops of these kinds. It fails if another is in force.
func (l *Log) Resume(kinds ...gate.StopKind) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, s := range l.evidence.Stops {
		l.evidence.Stops[i].Resumed = slices.Contains(kinds, s.Kind)
	}
	if s := l.state(); s.Stopped {
		return fmt.Errorf("the test cannot go on after the stop %q", s.Stop)
	}
	if !l.refused && len(l.evidence.Incidents) == 0 {
		l.failed = make(chan struct{})
	}
	return nil
}

// Refuse records a refusal that fails the test at once, and returns it in words.
func (l *Log) Refuse(r Refusal) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = true
	l.fail()
	return l.listRefusal(r)
}

// RefuseAndContinue is Refuse for a test that goes on, and fails at its end.
func (l *Log) RefuseAndContinue(r Refusal) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listRefusal(r)
}

func (l *Log) listRefusal(r Refusal) string {
	again := slices.ContainsFunc(l.evidence.Refusals, func(other Refusal) bool {
		return other.Request == r.Request && other.Rule == r.Rule
	})
	if r.Time = time.Now(); !again && len(l.evidence.Refusals) < maxListed {
		l.evidence.Refusals = append(l.evidence.Refusals, r)
	}
	return refusalMessage(r)
}

// Incident records a write that was seen past the gate.
func (l *Log) Incident(detail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list(&l.evidence.Incidents, "incident", detail)
	l.fail()
}

// Note adds a note, once.
func (l *Log) Note(detail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list(&l.evidence.Notes, "note", detail)
}

// Notice adds a line that is printed even if the test passes, once.
func (l *Log) Notice(detail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list(&l.evidence.Notices, "notice", detail)
}

// Read adds a read, once.
func (l *Log) Read(request string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list(&l.evidence.Reads, "read", request)
}

func (l *Log) list(lines *[]string, kind, line string) {
	if len(line) > maxShownValue {
		line = strings.ToValidUTF8(line[:maxShownValue], "")
	}
	if key := [2]string{kind, line}; len(*lines) < maxListed && !l.listed[key] {
		*lines, l.listed[key] = append(*lines, line), true
	}
}

// Draft adds a write that was not sent.
func (l *Log) Draft(verb, url string, changes []Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.evidence.Writes) < maxListed {
		w := WriteEvidence{Time: time.Now(), Verb: verb, URL: url, Changes: changes, Recovery: RecoveryNone}
		l.evidence.Writes = append(l.evidence.Writes, w)
	}
}

// Evidence returns a copy of what has been recorded.
func (l *Log) Evidence() *Evidence {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.evidence
	e.Reads, e.Notes, e.Incidents = slices.Clone(e.Reads), slices.Clone(e.Notes), slices.Clone(e.Incidents)
	e.Writes, e.Refusals, e.Stops = slices.Clone(e.Writes), slices.Clone(e.Refusals), slices.Clone(e.Stops)
	e.Notices = slices.Clone(e.Notices)
	return &e
}

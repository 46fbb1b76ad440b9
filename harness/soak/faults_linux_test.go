package soak

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/soak/internal/job"
)

// A step is a request that reaches the site between a test's start and its end: a page,
// an identity check, a snapshot, a write, an undo or a verification. A kill has a timing against it.
type timing string

const (
	lost       timing = "before the site handles"
	unanswered timing = "after the site handles, before it answers"
	answered   timing = "just after the site answers" // while the journal is being written
)

type fault struct {
	edits  []string
	step   int
	timing timing
}

func (f fault) String() string { return fmt.Sprintf("%v, %s step %d", f.edits, f.timing, f.step) }

var scenarios = [][]string{{job.Profile}, {job.Customer}, {job.Create}, {job.Workspace, job.Status}}

func TestKilledAtEveryStep(t *testing.T) {
	managed := newRig(t)
	paired, _, _ := managed.paired(t)
	random := rand.New(rand.NewPCG(*seed, 0))

	var all, atWrites []fault
	tried := [][]string{{job.Profile, job.Create}}
	if *full {
		tried = scenarios
	}
	for _, edits := range tried {
		steps, p := paired.runWith(t, fault{edits: edits, step: -1}, 0)
		require.NoError(t, p.err, p.output())
		paired.requireRestored(t, "without a kill")
		for i, step := range steps {
			for _, timing := range []timing{lost, unanswered, answered} {
				all = append(all, fault{edits, i, timing})
			}
			if !strings.HasPrefix(step, "GET") {
				atWrites = append(atWrites, fault{edits, i, unanswered})
			}
		}
	}
	faults := atWrites // the hardest, for the few runs of a plain go test
	if *full {
		faults = all
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })

	runs, kills, dirty := max(size(4, 200), size(0, len(all))), 0, 0
	for i := range runs {
		f, r, byCLI := faults[i%len(faults)], paired, i%2 == 0
		if i%7 == 3 {
			r = managed // whose recovery has another login, and so other CSRF tokens
		}
		steps, p := r.runWith(t, f, time.Duration(random.IntN(4000))*time.Microsecond)
		if p.killed() {
			kills++
		} else {
			assert.Equal(t, answered, f.timing, "run %d (%s) ended before its kill, after %q:\n%s", i, f, steps, p.output())
		}
		if r.Dump() != r.before {
			dirty++
		}
		context := fmt.Sprintf("run %d (%s), after %q", i, f, steps)
		// A write that has been journaled and has not arrived may yet do so, for all that a recovery can tell.
		if awaited := f.timing != unanswered && len(r.journals(t)) > 0; byCLI && !awaited {
			context += "\n" + r.loaner(t, "recover")
		} else if r.recoverByNextRun(t, context); len(r.journals(t)) > 0 && awaited {
			out := r.loanerExits(t, exitUnrestored, "recover")
			require.Contains(t, out, "may still", context)
			r.loaner(t, "recover", "--discard", strings.Fields(r.loaner(t, "recover", "--list"))[0])
		}
		r.requireRestored(t, context)
		if done := i + 1; done%20 == 0 {
			t.Logf("%d of %d runs done", done, runs)
		}
	}
	require.NotZero(t, dirty, "no kill left anything to recover")
	t.Logf("%d runs over %d kill points; %d were killed, %d of them with data changed; all were restored", runs, len(faults), kills, dirty)
}

// runWith runs one job, kills it as f says, and returns the steps that it took.
func (r *rig) runWith(t *testing.T, f fault, delay time.Duration) ([]string, *process) {
	var (
		victim atomic.Pointer[process]
		mu     sync.Mutex
		steps  []string
	)
	r.Intercept(func(w http.ResponseWriter, req *http.Request, app http.Handler) {
		p := victim.Load()
		if p == nil || strings.HasPrefix(req.URL.Path, "/static/") {
			app.ServeHTTP(w, req)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		steps = append(steps, req.Method+" "+req.URL.Path)
		switch {
		case len(steps)-1 != f.step:
			app.ServeHTTP(w, req)
		case f.timing == answered:
			app.ServeHTTP(w, req)
			time.AfterFunc(delay, p.kill)
		default:
			if f.timing == unanswered {
				app.ServeHTTP(httptest.NewRecorder(), req)
			}
			p.kill()
			w.WriteHeader(http.StatusBadGateway) // a browser would send the request again after a dropped connection
		}
	})
	defer r.Intercept(nil)
	p := r.start(t, script{
		next:  only(job.Job{N: 1, Edits: f.edits}),
		point: func(p *process, _ job.Point) job.Order { victim.Store(p); return job.Order{} },
	})
	_ = p.wait(t) // the caller judges how it ended
	victim.Store(nil)
	mu.Lock()
	defer mu.Unlock()
	return steps, p
}

// recoverByNextRun runs a reading test, which must already find the data as it was.
func (r *rig) recoverByNextRun(t *testing.T, context string) {
	seen := make(chan string, 2)
	p := r.start(t, script{
		next:  only(job.Job{N: 2}),
		point: func(*process, job.Point) job.Order { seen <- r.Dump(); return job.Order{} },
	})
	require.NoError(t, p.wait(t), "%s\n%s", context, p.output())
	require.Equal(t, r.before, <-seen, "%s\n%s", context, p.output())
}

// Package report renders the evidence of one run as a self-contained HTML page.
package report

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

const maxScreenshot = 10 << 20

var (
	//go:embed report.html
	markup string
	//go:embed report.css
	styles string

	page = template.Must(template.New("report").Funcs(template.FuncMap{
		"styles":     func() template.CSS { return template.CSS(styles) }, // our own file
		"screenshot": screenshot,
		"recovery":   describeRecovery,
		"took":       func(from, to time.Time) time.Duration { return to.Sub(from).Round(10 * time.Millisecond) },
		"join":       strings.Join,
		"within":     within,
		"leftovers":  leftoversWithin,
	}).Parse(markup))
)

// run is what the page shows.
type run struct {
	ID                                string
	Started, Ended                    time.Time
	Environments, People              []string
	Passed, Failed, Skipped, Restored int
	Tests, Unrestored, Incidents      []test
	// Unseen has the tests whose accepted writes left no watched row changed.
	Unseen []test
	// NotWatched has each notice of kept tables, once.
	NotWatched []string
	// Pending has the journals that no test of the run accounts for.
	Pending []guard.PendingJournal
}

type test struct {
	*sandbox.Evidence
	Index int
}

// Badge describes the recovery of the test, or of one of its writes.
func (t test) Badge(state string) badge {
	switch {
	case state != sandbox.RecoveryNone:
	case hasNotice(t.Evidence, guard.NoRowChanged):
		return badge{"no watched row changed", "warn"}
	case hasNotice(t.Evidence, guard.UndoneLater):
		return badge{"left to the first session", "plain"}
	case hasNotice(t.Evidence, guard.Deferred):
		return badge{"left to a running test", "plain"}
	}
	return describeRecovery(state)
}

// Write renders the tests of one run. Data that is not back comes first, then the tests that failed.
// pending has the journals that remain, from this run or another.
func Write(w io.Writer, evidence []*sandbox.Evidence, pending ...guard.PendingJournal) error {
	if len(evidence)+len(pending) == 0 {
		return errors.New("the run has no tests to report")
	}
	evidence = slices.SortedStableFunc(slices.Values(evidence), func(a, b *sandbox.Evidence) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), a.Started.Compare(b.Started))
	})
	var r run
	if len(evidence) > 0 {
		r.ID, r.Started = evidence[0].Run, evidence[0].Started
	}
	for _, j := range pending {
		told := func(e *sandbox.Evidence) bool { return Unrestored(e) && j.ID != "" && e.Recovery.Journal == j.ID }
		if !slices.ContainsFunc(evidence, told) {
			r.Pending = append(r.Pending, j)
		}
	}
	for i, e := range evidence {
		r.add(test{e, i})
	}
	return page.Execute(w, r)
}

// Unrestored reports whether a test left data that is not known to be back.
func Unrestored(e *sandbox.Evidence) bool {
	return len(e.Recovery.Leftovers) > 0 ||
		!slices.Contains([]string{"", sandbox.RecoveryNone, sandbox.RecoveryRestored}, e.Recovery.State)
}

func urgency(e *sandbox.Evidence) int {
	switch {
	case Unrestored(e):
		return 2
	case e.Result == sandbox.ResultFailed:
		return 1
	default:
		return 0
	}
}

func (r *run) add(t test) {
	r.Tests = append(r.Tests, t)
	if Unrestored(t.Evidence) {
		r.Unrestored = append(r.Unrestored, t)
	}
	if len(t.Incidents) > 0 {
		r.Incidents = append(r.Incidents, t)
	}
	if hasNotice(t.Evidence, guard.NoRowChanged) {
		r.Unseen = append(r.Unseen, t)
	}
	for _, notice := range t.Notices {
		if strings.HasPrefix(notice, guard.NotWatched) && !slices.Contains(r.NotWatched, notice) {
			r.NotWatched = append(r.NotWatched, notice)
		}
	}
	switch t.Result {
	case sandbox.ResultPassed:
		r.Passed++
	case sandbox.ResultSkipped:
		r.Skipped++
	default:
		r.Failed++
	}
	for _, write := range t.Writes {
		if write.Sent && write.Recovery == sandbox.RecoveryRestored {
			r.Restored++
		}
	}
	if t.Started.Before(r.Started) {
		r.Started = t.Started
	}
	if t.Ended.After(r.Ended) {
		r.Ended = t.Ended
	}
	if environment := cmp.Or(t.Environment, t.App); !slices.Contains(r.Environments, environment) {
		r.Environments = append(r.Environments, environment)
	}
	if person := t.User + "@" + t.Host; !slices.Contains(r.People, person) {
		r.People = append(r.People, person)
	}
}

// within shortens the application's own URL, which may follow a verb, to its path.
func within(request, app string) string {
	before, path, found := strings.Cut(request, app+"/")
	if !found || before != "" && !strings.HasSuffix(before, " ") {
		return request
	}
	return before + "/" + path
}

func leftoversWithin(leftovers []sandbox.Leftover, app string) []sandbox.Leftover {
	leftovers = slices.Clone(leftovers)
	for i, l := range leftovers {
		leftovers[i].Object = within(l.Object, app)
	}
	return leftovers
}

// badge is a short text with a tone: good, bad, warn or plain.
type badge struct{ Text, Tone string }

func describeRecovery(state string) badge {
	switch state {
	case "", sandbox.RecoveryNone:
		return badge{"nothing to undo", "plain"}
	case sandbox.RecoveryRestored:
		return badge{"restored and verified", "good"}
	case sandbox.RecoveryPending:
		return badge{"rollback pending", "bad"}
	case sandbox.RecoveryKept:
		return badge{"kept for inspection", "warn"}
	case "left alone":
		return badge{"not the test's, left alone", "warn"}
	case sandbox.RecoveryIrreversible:
		return badge{"approved, no undo", "warn"}
	default:
		return badge{"not restored", "bad"}
	}
}

// screenshot returns an image file as a data URL, or "" if it is gone, too large or no image.
func screenshot(path string) template.URL {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxScreenshot {
		return ""
	}
	data, err := os.ReadFile(path)
	kind := http.DetectContentType(data)
	if err != nil || kind != "image/png" && kind != "image/jpeg" {
		return ""
	}
	// A checked type and base64.
	return template.URL("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(data))
}

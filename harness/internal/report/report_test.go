package report_test

import (
	"bytes"
	"image"
	"image/png"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

const markup = `"></td></pre></title><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

// open shows the report of a run as a person would: from a file.
func open(t *testing.T, person *harnesstest.Person, run ...*sandbox.Evidence) *harnesstest.Tab {
	t.Helper()
	var page bytes.Buffer
	require.NoError(t, report.Write(&page, run))
	path := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(path, page.Bytes(), 0o600))
	return person.Open((&url.URL{Scheme: "file", Path: path}).String())
}

func texts(tab *harnesstest.Tab, selector string) string {
	return tab.Eval(`[...document.querySelectorAll("` + selector + `")].map(e => e.textContent).join("|")`).Str
}

func evidence(test, result, recovery string, minute int) *sandbox.Evidence {
	started := time.Date(2030, 1, 2, 3, minute, 0, 0, time.UTC)
	return &sandbox.Evidence{
		Run: "nightly", Test: test, Result: result, Account: "qa-alice", App: "https://app.test", Level: "controlled write",
		Started: started, Ended: started.Add(time.Second), Recovery: sandbox.Recovery{State: recovery},
	}
}

func TestReportInABrowser(t *testing.T) {
	person := harnesstest.NewPerson(t)

	restored := evidence("TestRename", sandbox.ResultPassed, sandbox.RecoveryRestored, 1)
	restored.Writes = []sandbox.WriteEvidence{{
		Verb: "POST", URL: "https://app.test/profile", Sent: true, Status: 303, Recovery: sandbox.RecoveryRestored,
		Changes: []sandbox.Change{{Field: "name", Old: "Alice", New: "Edited"}},
	}}
	refused := evidence("TestSend", sandbox.ResultFailed, sandbox.RecoveryNone, 2)
	refused.Refusals = []sandbox.Refusal{{Request: "POST https://app.test/send", Rule: "the test is read-only"}}
	refused.Screenshot = filepath.Join(t.TempDir(), "page.png")
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1280, 720))))
	require.NoError(t, os.WriteFile(refused.Screenshot, picture.Bytes(), 0o600))
	pending := evidence("TestNote", sandbox.ResultFailed, sandbox.RecoveryPending, 3)
	pending.Recovery.Journal = "j-1"
	pending.Recovery.Leftovers = []sandbox.Leftover{{Field: "note", Old: "Pays by card", Now: "Edited", Reason: "the login expired"}}

	t.Run("unrestored data comes first, then failures", func(t *testing.T) {
		tab := open(t, person, restored, refused, pending)
		assert.Regexp(t, `(?s)^Data that is not back.*TestNote.*Pays by card.*loaner recover j-1`, tab.Eval(`document.querySelector("main > *").innerText`).Str)
		assert.Equal(t, "TestNote|TestSend|TestRename", texts(tab, ".test .name"))
		assert.Equal(t, "1 passed|2 failed|1 write undone", texts(tab, ".totals li"))
		assert.Equal(t, "name|Alice|Edited", texts(tab, ".changes td"))
		assert.Regexp(t, `Refused: POST /send\s+the test is read-only`, tab.Text())
		assert.NotContains(t, tab.Text(), "Every write was undone")
		tab.Screenshot("report")
	})

	t.Run("the screenshot is in the page, and grows on a click", func(t *testing.T) {
		tab := open(t, person, restored, refused)
		assert.Contains(t, tab.Text(), "Every write was undone")
		assert.Equal(t, "[1280,true]", tab.Eval(`[document.images[0].naturalWidth, document.images[0].src.startsWith("data:")]`).Raw)
		tab.Click(".shot img")
		tab.Await(`document.images[0].width > 600`)
	})

	t.Run("a write past the gate is no all-clear", func(t *testing.T) {
		escaped := evidence("TestBeacon", sandbox.ResultFailed, sandbox.RecoveryNone, 4)
		escaped.Incidents = []string{"POST /beacon"}
		assert.Regexp(t, `(?s)^\s*Writes that went past the gate.*POST /beacon\s*$`, texts(open(t, person, restored, escaped), ".banner"))
	})

	t.Run("text from the app stays text", func(t *testing.T) {
		const m = markup
		changes := []sandbox.Change{{Field: m, Old: m, New: m}}
		tab := open(t, person, &sandbox.Evidence{
			Run: m, Package: m, Test: m, User: m, Account: m, Environment: m, Level: m, Result: m, Screenshot: m, Trace: m,
			Records: []string{m}, Reads: []string{m}, Notes: []string{m}, Incidents: []string{m},
			Writes:    []sandbox.WriteEvidence{{Verb: m, URL: m, Records: []string{m}, Sent: true, Changes: changes}},
			Approvals: []sandbox.Approval{{Proposal: sandbox.Proposal{Object: m, Control: m, Effect: m, Undo: m, Unknown: []string{m}, Changes: changes}}},
			Refusals:  []sandbox.Refusal{{Request: m, Rule: m, Remedy: m}},
			Stops:     []sandbox.Stop{{Kind: m, Detail: m}},
			Recovery: sandbox.Recovery{
				State: sandbox.RecoveryPending, Journal: m, Leftovers: []sandbox.Leftover{{Record: m, Object: m, Field: m, Old: m, Now: m, Reason: m}},
			},
		})
		assert.Equal(t, "Loaner run "+m, tab.Eval("document.title").Str)
		assert.Empty(t, texts(tab, "script")+tab.Eval(`document.images[0]?.outerHTML`).Str)
		assert.Equal(t, strings.Repeat("|"+m, 6), "|"+texts(tab, ".changes td"))
	})
}

func TestOnlyAnImageIsEmbedded(t *testing.T) {
	e := evidence("TestSend", sandbox.ResultFailed, sandbox.RecoveryNone, 0)
	e.Screenshot = filepath.Join(t.TempDir(), "page.png")
	require.NoError(t, os.WriteFile(e.Screenshot, []byte("a private file"), 0o600))
	var page strings.Builder
	require.NoError(t, report.Write(&page, []*sandbox.Evidence{e}))
	assert.NotContains(t, page.String(), "base64")
	assert.Contains(t, page.String(), "The screenshot cannot be shown")
	require.ErrorContains(t, report.Write(io.Discard, nil), "no tests")
}

func TestKeptTablesAreNoAllClear(t *testing.T) {
	const kept = guard.NotWatched + "options"
	for _, c := range []struct {
		state, want, summary string
		notices              []string
	}{
		{sandbox.RecoveryRestored, "Every write to a watched table was undone", "in the watched tables", nil},
		{sandbox.RecoveryNone, "Nothing in the watched tables needed undoing", "in the watched tables", nil},
		{sandbox.RecoveryNone, "Writes that left no watched row", "no watched row", []string{guard.NoRowChanged}},
	} {
		e := evidence("TestTagline", sandbox.ResultPassed, c.state, 0)
		e.Writes = []sandbox.WriteEvidence{{Verb: "POST", Sent: true, Recovery: c.state}}
		e.Notices = append(c.notices, kept)
		var page strings.Builder
		require.NoError(t, report.Write(&page, []*sandbox.Evidence{e}))
		assert.Contains(t, page.String(), c.want)
		assert.Contains(t, page.String(), "Tables that are "+kept)
		assert.Equal(t, c.notices == nil, strings.Contains(page.String(), `"banner good"`))
		assert.Equal(t, c.notices != nil, strings.Contains(page.String(), ">no watched row changed<"))

		lines := report.Summary(e, "the writes")
		require.Len(t, lines, 1)
		assert.Contains(t, lines[0], c.summary)
		assert.Contains(t, lines[0], "; "+kept)
	}
}

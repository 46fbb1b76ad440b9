//go:build unix && apps

package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

var (
	needsTeaching = regexp.MustCompile("run `loaner teach ")
	// Django's form has no room for microseconds, and a cleared upload stays on the server's disk.
	beyondReach = regexp.MustCompile(`(?m)\.\d{6}|^file .*\n`)
)

// TestRulesWriteThemselves makes a policy in an empty folder with init, learn and teach alone. It then makes each edit
// of testdata/rules with another object and other values, and counts those that the dump shows as undone.
// RULES_EDITS names the edits to try, in place of all.
func TestRulesWriteThemselves(t *testing.T) {
	app := os.Getenv("APP")
	start, known := map[string]string{
		"django": "/admin/", "gitea": "/", "nextjs": "/tasks", "redmine": "/my/page", "pocketbase": "/_/",
		"dokuwiki": "/doku.php?id=start",
	}[app]
	account := "qa-alice"
	if app == "pocketbase" {
		account += "@example.test"
	}
	require.True(t, known, "start this test with `make rules`")
	dump := func() string {
		rows, err := exec.Command("../../../examples/apps/"+app+".sh", "dump", os.Getenv("APP_DIR")).Output()
		require.NoError(t, err)
		return beyondReach.ReplaceAllString(string(rows), "")
	}
	p, script := withPlaywright(t, emptyProject(t)), absolute(t, "testdata/rules/edit.js")
	edits := strings.Fields(os.Getenv("RULES_EDITS"))
	if len(edits) == 0 && app == "nextjs" && testing.Short() {
		edits = []string{"task-done", "new-task", "project-order", "contact"}
	} else if len(edits) == 0 {
		edits = strings.Fields(p.startProgram(t, "node", script, app).finish(0).out)
	}
	// A step may fail: the count is what is judged.
	try := func(edit, round string, args ...string) *process {
		r := p.start(t, append(args, "--", "node", script, app, edit, round)...)
		_ = r.in.Close() // it may have exited
		<-r.exited
		return r
	}

	p.run(t, 0, "init", os.Getenv("APP_URL")+start, "--account", account)
	policy := func() *sandbox.Policy {
		policy, err := sandbox.LoadPolicy(filepath.Join(p.dir, "loaner.yaml"))
		require.NoError(t, err)
		return policy
	}
	lendPerson(t, p, policy())
	var taught, undone []string
	for _, edit := range edits {
		before := dump()
		learning := try(edit, "0", "learn", "--write", "--all", "--wide")
		require.Equal(t, before, dump(), "learn sends nothing: %s", learning)
		t.Logf("learning %s:%s", edit, &learning.out)
		if !needsTeaching.MatchString(learning.out.String()) {
			continue
		}
		taught = append(taught, edit)
		if teaching := try(edit, "0", "teach", edit, "--yes", "--all"); teaching.cmd.ProcessState.Success() {
			require.Empty(t, cmp.Diff(before, dump()), "a rule was saved that left data behind: %s", teaching)
		} else {
			t.Logf("not taught: %s", teaching)
			discardPending(t, p)
		}
	}
	_, records, _ := strings.Cut(p.read(t, "loaner.yaml"), "\npass:")
	t.Logf("pass:%s", records)

	all := strings.Join(slices.Collect(maps.Keys(policy().Records)), ",")
	for _, edit := range edits {
		before := dump()
		r := p.start(t, "exec", "--writes", all, "--", "node", script, app, edit, "1", "wait")
		r.awaitOrExit("edited")
		edited := dump() != before
		_ = r.in.Close() // it may have exited
		<-r.exited
		left := cmp.Diff(before, dump())
		if r.cmd.ProcessState.Success() {
			require.True(t, edited, "the edit changed nothing: %s", r)
			require.Empty(t, left, "it was called restored: %s", r)
			undone = append(undone, edit)
		} else {
			t.Logf("not undone: %s\n%s", r, left)
			discardPending(t, p)
		}
	}
	t.Logf("%s: %d of %d edits undone; %d needed teach: %s",
		app, len(undone), len(edits), len(taught), strings.Join(taught, ", "))
	require.GreaterOrEqual(t, 10*len(undone), 9*len(edits), "undone: %s", undone)
}

// lendPerson pairs a browser that is logged in, which spares each command a launch and a login.
func lendPerson(t *testing.T, p project, policy *sandbox.Policy) {
	person := harnesstest.NewPerson(t)
	tab := person.Open(policy.BaseURL + policy.Login.Page)
	tab.Await(`!!document.querySelector("input[type=password]")`)
	tab.Fill(policy.Login.Fill[0].Selector, policy.Accounts[0].Name)
	tab.Fill(policy.Login.Fill[1].Selector, os.Getenv("QA_PASSWORD"))
	tab.Click(policy.Login.Click)
	tab.Await(`!document.querySelector("input[type=password]")`)
	person.Pair(p.home, "default", policy.BaseURL)
	tab.Close()
}

// discardPending keeps one edit's journal from holding up the next.
func discardPending(t *testing.T, p project) {
	for line := range strings.Lines(p.run(t, 0, "recover", "--list").out) {
		if !strings.HasPrefix(line, "No rollback") {
			p.run(t, 0, "recover", "--discard", strings.Fields(line)[0])
		}
	}
}

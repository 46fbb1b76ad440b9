//go:build unix

package guard_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// disk is an application that keeps everything in a folder. Each POST to /do runs edit.
type disk struct {
	*site
	root string
	edit func()
}

func newDisk(t *testing.T) *disk {
	d := &disk{root: filepath.Join(t.TempDir(), "data")}
	d.site = newSite(t, fmt.Sprintf("files: [%q]", d.root))
	d.HandleFunc("POST /do", func(http.ResponseWriter, *http.Request) { d.edit() })
	d.write("a.txt", "first")
	d.write("deep/er/b.bin", "\x00\xff")
	d.write("odd \xff name", "not UTF-8")
	d.must(os.Chmod(d.at("a.txt"), 0o640), os.Symlink("a.txt", d.at("link")), os.Mkdir(d.at("empty"), 0o750))
	return d
}

func (d *disk) at(path string) string { return filepath.Join(d.root, path) }

func (d *disk) must(errs ...error) { assert.NoError(d.t, errors.Join(errs...)) }

func (d *disk) write(path, text string) {
	d.must(os.MkdirAll(filepath.Dir(d.at(path)), 0o755), os.WriteFile(d.at(path), []byte(text), 0o644))
}

func tree(t testing.TB, root string) map[string]string {
	all := map[string]string{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		all[path[len(root):]] = info.Mode().String() + " " + content
		return nil
	})
	require.True(t, err == nil || errors.Is(err, fs.ErrNotExist), err)
	return all
}

func (d *disk) do(r *run, edit func()) {
	d.edit = edit
	r.sent(r.post("/do", "a=b"))
}

func TestAFolderComesBack(t *testing.T) {
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "b.bin"), []byte("not the application's"), 0o600))
	untouched := tree(t, outside)
	endings(t, func(t *testing.T, restore func(*run)) {
		d := newDisk(t)
		before := tree(t, d.root)
		for _, edit := range []func(){
			func() {
				d.write("new/c.txt", "made")
				d.must(os.Rename(d.at("odd \xff name"), d.at("empty/moved")), os.Chmod(d.at("deep"), 0o500))
				// Its size and its time stay as they were.
				info, _ := os.Stat(d.at("a.txt"))
				d.write("a.txt", "other")
				d.must(os.Chtimes(d.at("a.txt"), info.ModTime(), info.ModTime()))
			},
			func() { // each becomes another kind of thing
				d.must(os.RemoveAll(d.at("deep/er")), os.Symlink(outside, d.at("deep/er")), os.Remove(d.at("a.txt")))
				d.write("a.txt/inside", "x")
				d.must(os.Remove(d.at("link")), os.Link(filepath.Join(outside, "b.bin"), d.at("link")))
			},
			func() { d.must(os.RemoveAll(d.root)) },
		} {
			r := d.begin(writes("database"))
			d.do(r, edit)
			require.NotEqual(t, before, tree(t, d.root))
			restore(r)
			require.Equal(t, before, tree(t, d.root))
			require.Equal(t, untouched, tree(t, outside))
		}
	})
}

func TestAFileThatTheApplicationHoldsOpenStaysTheSameFile(t *testing.T) {
	d := newDisk(t)
	held, err := os.OpenFile(d.at("a.txt"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer held.Close()
	r := d.begin(writes("database"))
	d.do(r, func() { _, _ = held.WriteString(", the test's") })
	r.restored()
	_, err = held.WriteString(", the developer's")
	require.NoError(t, err)
	require.Equal(t, "-rw-r----- first, the developer's", tree(t, d.root)["/a.txt"])
}

func TestWhatAnApplicationHasReadFromItsFilesIsAskedAbout(t *testing.T) {
	d := newDisk(t)
	listed := "<li>Shopping<li>Holidays"
	d.HandleFunc("GET /list", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, listed)
	})
	r := d.begin(writes("database"))
	r.open("/list")
	d.do(r, func() { d.must(os.Remove(d.at("a.txt"))); listed = "<li>Holidays" })
	_, err := r.end()
	require.ErrorContains(t, err, "a cache is the likely cause")
	require.FileExists(t, d.at("a.txt"))
}

func TestAFolderThatDidNotExistGoesAgain(t *testing.T) {
	d := newDisk(t)
	d.must(os.RemoveAll(d.root))
	r := d.begin(writes("database"))
	d.do(r, func() { d.write("up/load.png", "x") })
	require.Contains(t, r.restored().Files, sandbox.FileEvidence{Path: d.at("up/load.png"), Change: "created", Recovery: "restored"})
	require.NoDirExists(t, d.root)
}

func TestWhatChangesBetweenTestsStaysAndTheCopyKeepsNoMore(t *testing.T) {
	d := newDisk(t)
	for _, text := range []string{"the developer's first", "the developer's second"} {
		d.write("a.txt", text)
		before := tree(t, d.root)
		r := d.begin(writes("database"))
		d.do(r, func() { d.write("a.txt", "the test's") })
		r.restored()
		require.Equal(t, before, tree(t, d.root))
	}
	require.NotRegexp(t, "first|the test's", d.stored("files"))
}

func TestALateFileIsWaitedFor(t *testing.T) {
	d := newDisk(t)
	before, written := tree(t, d.root), make(chan struct{})
	r := d.begin(writes("database"))
	d.do(r, func() {
		time.AfterFunc(100*time.Millisecond, func() { d.write("thumbnail.png", "x"); close(written) })
	})
	_, err := r.end()
	<-written
	require.NoError(t, err)
	require.Equal(t, before, tree(t, d.root))
}

func TestFilesGoBackToAMark(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		d := newDisk(t)
		before, r := tree(t, d.root), d.begin(writes("database"))
		d.do(r, func() { d.write("a.txt", "set up") })
		mark, err := r.Mark(t.Context())
		require.NoError(t, err)
		marked := tree(t, d.root)
		d.do(r, func() { d.write("a.txt", "test"); d.write("c.txt", "test") })
		_, err = r.RollBack(t.Context(), mark)
		require.NoError(t, err)
		require.Equal(t, marked, tree(t, d.root))
		restore(r)
		require.Equal(t, before, tree(t, d.root))
	})
}

func TestRedoGivesBackAFileThatNoWriteMade(t *testing.T) {
	d := newDisk(t)
	r := d.begin(writes("database"))
	d.do(r, func() { d.must(os.Remove(d.at("deep/er/b.bin"))) })
	time.Sleep(clock.FileTick) // the file system's clock may lag by so much
	d.write("a.txt", "the developer's edit")
	d.write("drafts/mine.txt", "the developer's draft")
	d.write("changed again.txt", "first")
	require.Regexp(t, "drafts/mine.txt.*loaner redo", strings.Join(r.restored().Notices, "\n"))
	require.NotContains(t, d.stored(""), "the developer's")
	d.write("changed again.txt", "second")

	taken, err := d.sandbox.Taken()
	require.NoError(t, err)
	require.Len(t, taken, 1)
	require.ErrorContains(t, d.sandbox.Redo(t.Context(), taken[0]), "changed again.txt: it has been changed since")
	now := tree(t, d.root)
	require.Equal(t, "-rw-r----- the developer's edit", now["/a.txt"])
	require.Contains(t, now["/drafts/mine.txt"], "the developer's draft")
	require.Contains(t, now["/changed again.txt"], "second")
	require.Contains(t, now, "/deep/er/b.bin")
}

func TestARenamedFolderNeedsNoRedo(t *testing.T) {
	d := newDisk(t)
	time.Sleep(2 * clock.FileTick) // so that its files are older than the write
	r := d.begin(writes("database"))
	d.do(r, func() { d.must(os.Rename(d.at("deep"), d.at("shallow"))) })
	require.NotContains(t, strings.Join(r.restored().Notices, "\n"), "redo")
}

func TestKeptFilesWaitForRecover(t *testing.T) {
	d := newDisk(t)
	before, scope := tree(t, d.root), writes("database")
	scope.KeepOnFailure = true
	r := d.begin(scope)
	d.do(r, func() { d.write("a.txt", "kept") })
	e, err := r.End(t.Context(), guard.Outcome{Failed: true})
	require.ErrorContains(t, err, "kept for inspection")
	r.lease.Release()
	kept := tree(t, d.root)

	r = d.begin(writes("database"))
	d.do(r, func() { d.write("a.txt", "later") })
	_, err = r.end()
	require.NoError(t, err)
	require.Equal(t, kept, tree(t, d.root))
	require.Len(t, d.pending(), 1)
	_, err = d.sandbox.Recover(t.Context(), e.Recovery.Journal, r.browser)
	require.NoError(t, err)
	require.Equal(t, before, tree(t, d.root))
	require.Empty(t, d.pending())
}

func TestAFileThatCannotComeBackStaysListed(t *testing.T) {
	d := newDisk(t)
	r := d.begin(writes("database"))
	d.do(r, func() {
		d.write("a.txt", "test")
		d.write("c.txt", "test")
		copies, _ := filepath.Glob(filepath.Join(d.home, "files", "*", "??", "*"))
		for _, path := range copies {
			d.must(os.WriteFile(path, []byte("rotten"), 0o600))
		}
	})
	r.reported("a.txt", "did not come back")
	require.NoFileExists(t, d.at("c.txt"))
}

func TestADatabaseInAFolderIsLeftAlone(t *testing.T) {
	d := newDisk(t)
	d.write("app.db", "SQLite format 3\x00old")
	r := d.begin(writes("database"))
	d.do(r, func() { d.write("app.db", "SQLite format 3\x00newer"); d.write("app.db-wal", "pages") })
	_, err := r.end()
	require.ErrorContains(t, err, "name it under database.url")
	require.Contains(t, tree(t, d.root)["/app.db"], "newer")
	require.FileExists(t, d.at("app.db-wal"))
}

func TestAFolderPastTheLimitIsRefusedBeforeAWrite(t *testing.T) {
	d := newDisk(t)
	d.must(os.Truncate(d.at("a.txt"), 5<<30))
	r := d.begin(writes("database"))
	r.refused(r.post("/do", "a=b"), "more than the limit")
}

// BenchmarkFolder reports what a test that changes one file costs, in walks over the folder.
func BenchmarkFolder(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			d := &disk{root: b.TempDir()}
			d.site = newSite(b, fmt.Sprintf("files: [%q]", d.root))
			d.HandleFunc("POST /do", func(http.ResponseWriter, *http.Request) { d.edit() })
			for i := range n {
				d.write(fmt.Sprint(i/100, "/", i), fmt.Sprint(i))
			}
			test := func() (before, after time.Duration) {
				started := time.Now()
				r := d.begin(writes("database"))
				d.do(r, func() { d.write("0/0", "changed") })
				before, started = time.Since(started), time.Now()
				_, err := r.End(b.Context(), guard.Outcome{})
				after = time.Since(started) - clock.Quiet
				require.NoError(b, err)
				r.restored() // which reads the copy's whole log, as no test does
				return before, after
			}
			first, _ := test()
			var walk, before, after time.Duration
			for b.Loop() {
				started := time.Now()
				d.must(filepath.Walk(d.root, func(string, fs.FileInfo, error) error { return nil }))
				walk += time.Since(started)
				start, end := test()
				before, after = before+start, after+end
			}
			b.ReportMetric(first.Seconds(), "s-first-copy")
			b.ReportMetric(walk.Seconds()*1000/float64(b.N), "ms/walk")
			b.ReportMetric(float64(before)/float64(walk), "walks-before")
			b.ReportMetric(float64(after)/float64(walk), "walks-after")
		})
	}
}

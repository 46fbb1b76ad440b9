package evidence

import "cmp"

// File is a path in one of the policy's folders that changed during a test.
type File struct {
	Path string `json:"path"`
	// Change is "created", "changed" or "deleted".
	Change   string `json:"change"`
	Recovery string `json:"recovery"`
}

// Add adds what a rollback found to a test's evidence.
func (e *Evidence) Add(found *Evidence) {
	e.Writes, e.Rows = append(e.Writes, found.Writes...), append(e.Rows, found.Rows...)
	e.Files = union(e.Files, found.Files)
	e.Notes, e.Notices = union(e.Notes, found.Notes), union(e.Notices, found.Notices)
	e.Approvals, e.Suggestions = append(e.Approvals, found.Approvals...), append(e.Suggestions, found.Suggestions...)
	e.Screenshot, e.Trace = cmp.Or(e.Screenshot, found.Screenshot), cmp.Or(e.Trace, found.Trace)
	e.Recovery.Add(found.Recovery)
}

// union appends what a list lacks, since what is not back is reported by each rollback that meets it.
func union[T comparable](list, more []T) []T {
	has := map[T]bool{}
	for _, item := range list {
		has[item] = true
	}
	for _, item := range more {
		if !has[item] {
			list, has[item] = append(list, item), true
		}
	}
	return list
}

// Add makes r the state of its own data and of another's.
func (r *Recovery) Add(other Recovery) {
	r.State, r.Journal = cmp.Or(Worse(r.State, other.State), RecoveryNone), cmp.Or(r.Journal, other.Journal)
	r.Leftovers, r.Excuses = union(r.Leftovers, other.Leftovers), append(r.Excuses, other.Excuses...)
	r.ReadBack, r.Unverified = append(r.ReadBack, other.ReadBack...), append(r.Unverified, other.Unverified...)
}

// These begin the lines by which a summary, a report and teach know that an undo is no all-clear.
const (
	// NotWatched is followed by the policy's kept tables.
	NotWatched = "not watched, so any write to them stays (database.keep): "
	// NoRowChanged tells of accepted writes that the capture saw nothing of.
	NoRowChanged = "no watched row was left changed, so nothing was undone"
	// UndoneLater tells of a session whose rows another one puts back.
	UndoneLater = "this session's rows are put back when the test's first session ends"
	// NotAsked tells of an undo behind the application's back that no answer of its own confirmed.
	NotAsked = "the application was not asked what it serves now: the test loaded no URL that could show its writes"
	// LeftOver begins each note of what a demonstration did not leave as it was.
	LeftOver = "left over: "
)

package evidence

import "cmp"

// Add adds what a rollback found to a test's evidence.
func (e *Evidence) Add(found *Evidence) {
	e.Writes, e.Rows = append(e.Writes, found.Writes...), append(e.Rows, found.Rows...)
	e.Notes, e.Notices = append(e.Notes, found.Notes...), append(e.Notices, found.Notices...)
	e.Approvals, e.Suggestions = append(e.Approvals, found.Approvals...), append(e.Suggestions, found.Suggestions...)
	e.Screenshot, e.Trace = cmp.Or(e.Screenshot, found.Screenshot), cmp.Or(e.Trace, found.Trace)
	e.Recovery.Add(found.Recovery)
}

// Add makes r the state of its own data and of another's.
func (r *Recovery) Add(other Recovery) {
	r.State, r.Journal = cmp.Or(Worse(r.State, other.State), RecoveryNone), cmp.Or(r.Journal, other.Journal)
	r.Leftovers, r.Excuses = append(r.Leftovers, other.Leftovers...), append(r.Excuses, other.Excuses...)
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
	// LeftOver begins each note of what a demonstration did not leave as it was.
	LeftOver = "left over: "
)

package backstage

// These begin the notices by which a summary and a report know that an undo in the database is no all-clear.
const (
	// NotWatched is followed by the policy's kept tables.
	NotWatched = "not watched, so any write to them stays (database.keep): "
	// NoRowChanged tells of accepted writes that the capture saw nothing of.
	NoRowChanged = "no watched row was left changed, so nothing was undone"
	// UndoneLater tells of a session whose rows another one puts back.
	UndoneLater = "this session's rows are put back when the test's first session ends"
)

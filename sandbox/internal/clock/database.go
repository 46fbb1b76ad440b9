package clock

import "time"

// Waits for what a write has set off in the application's database.
const (
	// LateRow is how long after a write, or a late row, more rows are waited for. DoubtfulRow takes its place when the
	// answer leaves the outcome open. Rows that keep coming prolong the wait by at most Grace.
	LateRow     = 500 * time.Millisecond
	DoubtfulRow = 2 * time.Second
	// JobPickup is how long a due job is left for a worker. Job bounds the wait for one that a worker has, and
	// LikelyJob that for work which only looks unfinished.
	JobPickup = 2 * time.Second
	Job       = 30 * time.Second
	LikelyJob = 10 * time.Second
)

// Times that tell whose a changed row is.
const (
	// Burst is the longest pause between two changes that are taken for one piece of work.
	Burst = 100 * time.Millisecond
	// Seeding is how soon after its last seed a test asks for its turn, and Cleanup how old a seed may be that the
	// test is taken to have removed.
	Seeding = time.Second
	Cleanup = 10 * time.Second
	// SoleWrite is how long a write keeps those of other tests back, and SoleWriteTurn bounds the wait for that.
	SoleWrite     = 250 * time.Millisecond
	SoleWriteTurn = 2 * time.Second
	// SignOfLife is how often a test says that it runs. What changes Afterlife later is not a dead test's.
	SignOfLife = 10 * time.Second
	Afterlife  = 3 * SignOfLife
)

// Waits for the application's database.
const (
	// Query bounds a small query, and Undo the start of a capture or a recovery.
	Query = 30 * time.Second
	Undo  = 5 * time.Minute
	// TableLock is how long a change of triggers waits for a table, while the application's queries queue behind it.
	// LockRetry is the longest pause before another try.
	TableLock = 20 * time.Millisecond
	LockRetry = 500 * time.Millisecond
	// Transaction is how long the application's transactions may be in the way. A test that can do without waits for
	// BriefTransaction.
	Transaction      = 30 * time.Second
	BriefTransaction = 2 * time.Second
	// IdleCapture is how long the triggers outlast the last test, and CatalogAge how long a read schema is trusted.
	IdleCapture = 3 * time.Second
	CatalogAge  = time.Minute
	// Redo is how long what an undo took is kept.
	Redo = 7 * 24 * time.Hour
)

package guess

import (
	"regexp"
	"slices"
	"strings"
)

// Queue is how sure it is that a table holds background jobs.
type Queue int

// The degrees. A table that is a queue by its name alone may as well list vacancies.
const (
	NoQueue Queue = iota
	QueueByName
	QueueByColumns
)

// What the tables and columns of a queue are called.
const (
	queueTables  Words = "job queue outbox"
	workTables   Words = "task work item message event"
	queueColumns Words = "payload args arguments handler attempt attempts retries queue locked claimed reserved lease run"
	stateColumns Words = "status state stage phase"
	doneColumns  Words = "finished completed done failed processed discarded cancelled canceled ended finalized " +
		"ran executed handled"
	claimColumns Words = "locked claimed reserved started leased picked performed running processing flight"
)

// JobQueue tells from its name and its columns whether a table holds jobs.
func JobQueue(table string, columns []string) Queue {
	words := Split(table[strings.LastIndex(table, ".")+1:])
	last := strings.Join(words[max(0, len(words)-1):], "")
	switch technical := slices.ContainsFunc(columns, queueColumns.In); {
	case queueTables.NounIn(last) && technical:
		return QueueByColumns
	case queueTables.NounIn(last), workTables.NounIn(last) && technical && slices.ContainsFunc(columns, JobProgress):
		return QueueByName
	}
	return NoQueue
}

// JobPart reports whether a table that refers to a queue has the workers' own rows about its jobs.
func JobPart(table string) bool { return Words("execution attempt claim").NounIn(table) }

// JobProgress reports whether a column is one that a worker sets.
func JobProgress(column string) bool { return JobClaim(column) || doneColumns.In(column) }

// JobClaim reports whether a column can say that a worker has the job.
func JobClaim(column string) bool { return stateColumns.In(column) || claimColumns.In(column) }

// Stage is how far a job has got.
type Stage int

// The stages. Active is said of much besides a job that a worker has, and Working is not.
const (
	UnknownStage Stage = iota
	Waiting
	Active
	Working
	Finished
)

var stages = map[Stage]Words{
	Waiting: "new created queued enqueued pending waiting ready available scheduled todo open retry retryable",
	Active:  "active started progress inprogress locked reserved taken picked assigned busy",
	Working: "running processing executing working claimed leased",
	Finished: "done finished complete completed succeeded success successful ok sent processed failed error errored " +
		"dead discarded cancelled canceled expired",
}

// JobStage reads a job's row, in which NULL is an empty text.
func JobStage(table string, columns, values []string) Stage {
	if slices.Contains(Split(table), "claimed") {
		return Working
	}
	stage, unknown := Waiting, false
	for i, column := range columns {
		switch set := !slices.Contains([]string{"", "0", "f", "false"}, values[i]); {
		case stateColumns.In(column):
			for _, known := range []Stage{Finished, Working, Active, Waiting} {
				if stages[known].In(values[i]) {
					return known
				}
			}
			unknown = true
		case set && doneColumns.In(column):
			stage = Finished
		case set && claimColumns.In(column):
			stage = max(stage, Active)
		}
	}
	if unknown && stage == Waiting {
		return UnknownStage
	}
	return stage
}

// libraries has the common queues' tables, by a name and some columns, with SQL for a job that is due or running.
// A job that is due later is left out, since its row can go before a worker sees it.
var libraries = []struct {
	table               *regexp.Regexp
	columns, unfinished string
}{
	{regexp.MustCompile(`river_job$`), "state", "state IN ('available', 'running')"},
	{regexp.MustCompile(`oban_jobs$`), "state", "state IN ('available', 'executing')"},
	{regexp.MustCompile(`\.job$`), "state start_after", "state = 'active' OR state < 'active' AND start_after <= now()"},
	{regexp.MustCompile(`\.job$`), "state startafter", "state = 'active' OR state < 'active' AND startafter <= now()"},
	{
		regexp.MustCompile(`\.(_private_)?jobs$`), "locked_at run_at attempts max_attempts revision",
		"locked_at IS NOT NULL OR run_at <= now() AND attempts < max_attempts",
	},
	{
		regexp.MustCompile(`good_jobs$`), "performed_at finished_at scheduled_at",
		"finished_at IS NULL AND (performed_at IS NOT NULL OR coalesce(scheduled_at, now()) <= now())",
	},
	{regexp.MustCompile(`solid_queue_(ready|claimed)_executions$`), "job_id", "job_id IS NOT NULL"},
	{
		regexp.MustCompile(`delayed_jobs$`), "locked_at failed_at attempts",
		"failed_at IS NULL AND (locked_at IS NOT NULL OR attempts = 0)",
	},
	{ // Laravel
		regexp.MustCompile(`jobs$`), "reserved_at available_at created_at attempts",
		"reserved_at IS NOT NULL OR attempts = 0 AND available_at <= created_at",
	},
}

// UnfinishedJobs returns SQL for the unfinished jobs in a table of a common queue library, or "".
func UnfinishedJobs(table string, columns []string) string {
	for _, library := range libraries {
		lacking := func(column string) bool { return !slices.Contains(columns, column) }
		if library.table.MatchString(table) && !slices.ContainsFunc(strings.Fields(library.columns), lacking) {
			return library.unfinished
		}
	}
	return ""
}

var housekeeping = regexp.MustCompile(`(river_(leader|queue|client|client_queue|migration)|oban_(peers|producers)|` +
	`good_job_processes|solid_queue_processes|boss\.version|graphile_worker\.(_private_)?known_crontabs)$`)

// WorkersTable reports whether a queue library's workers keep their own affairs in a table, such as signs of life.
func WorkersTable(table string) bool { return housekeeping.MatchString(table) }

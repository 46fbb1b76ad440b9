package guess

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQueuesAreRecognised(t *testing.T) {
	for table, columns := range map[string]string{
		"solid_queue_claimed_executions": "id job_id process_id",
		"good_jobs":                      "id scheduled_at performed_at finished_at",
		"pgboss.job":                     "id state start_after",
		"graphile_worker._private_jobs":  "id run_at attempts max_attempts locked_at revision",
		"river_job":                      "id state",
		"oban_jobs":                      "id state",
		"jobs":                           "id queue payload attempts reserved_at available_at created_at",
		"delayed_jobs":                   "id attempts handler locked_at failed_at",
	} {
		assert.NotEmpty(t, UnfinishedJobs(table, strings.Fields(columns)), table)
		assert.Empty(t, UnfinishedJobs(table, []string{"id", "title"}), table)
	}
	for text, want := range map[string]Queue{
		"jobs id title": QueueByName, "mail_queue id payload": QueueByColumns, "tasks id status attempts": QueueByName,
		"tasks id title status": NoQueue, "job_applications id status": NoQueue, "events id payload": NoQueue,
	} {
		words := strings.Fields(text)
		assert.Equal(t, want, JobQueue(words[0], words[1:]), text)
	}
}

func TestAJobsStage(t *testing.T) {
	for row, want := range map[string]Stage{
		"status=IN_PROGRESS": Active, "state=executing done=0": Working, "locked_at=5 finished_at=": Active,
		"locked_at=5 finished_at=6": Finished, "done=f": Waiting, "status=1": UnknownStage, "state=retryable locked_by=x": Waiting,
	} {
		var columns, values []string
		for cell := range strings.FieldsSeq(row) {
			column, value, _ := strings.Cut(cell, "=")
			columns, values = append(columns, column), append(values, value)
		}
		assert.Equal(t, want, JobStage("jobs", columns, values), row)
	}
}

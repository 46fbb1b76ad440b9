package guard_test

import (
	"fmt"
	"net/http"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/guard"
)

func TestSecretLookingValuesAreSealedAndComeBackAfterAKill(t *testing.T) {
	const doc = `{"cookie_banner_text":"%[1]s-1","APIToken":"%[1]s-2","db":"postgres://app:%[1]s-3@db/app",
		"link":"https://files.test/a?sig=%[1]s-4","env":[{"key":"DB_PASSWORD","value":"%[1]s-5"}]}`
	s := newSite(t, "records: {config: {match: PUT /config}}")
	config := s.resource("/config", fmt.Sprintf(doc, "hush-old"))
	r := s.begin(writes("config"))
	r.sent(r.json("PUT", "/config", fmt.Sprintf(doc, "hush-mid")))
	r.sent(r.json("PUT", "/config", fmt.Sprintf(doc, "hush-new")))
	require.NotContains(t, s.stored("."), "hush")
	require.NoError(t, r.recovered())
	require.JSONEq(t, fmt.Sprintf(doc, "hush-old"), text(config))
	require.NotContains(t, s.stored("."), "hush")
}

func TestShortJournalKeyIsRefusedBeforeAWrite(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c}}")
	s.resource("/c", `{"note":"old"}`)
	t.Setenv("LOANER_JOURNAL_KEY", "short")
	r := s.begin(writes("c"))
	r.refused(r.json("PATCH", "/c", `{"note":"new"}`), "openssl rand")
}

// grown returns the bytes of journal and of memory that a test holds after its writes, which it then undoes.
func grown(t *testing.T, s *site, write func(*run)) (journal, memory float64) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	r := s.begin(guard.Scope{Level: guard.ControlledWrite, Records: []string{"c"}, Objects: 1000, Writes: 1000})
	before := heap()
	write(r)
	memory, journal = heap()-before, float64(len(s.stored("journals")))
	r.restored()
	return journal, memory
}

func TestJournalAndMemoryGrowInProportion(t *testing.T) {
	appended := func(n int) (float64, float64) {
		s := newSite(t, "records: {c: {match: PUT /c}}")
		c := s.resource("/c", `{"id":1,"rows":[]}`)
		defer func() { require.Empty(t, c["rows"]) }()
		return grown(t, s, func(r *run) {
			var rows []object
			for i := range n {
				rows = append(rows, object{"id": i + 1, "text": fmt.Sprint("row ", i)})
				r.sent(r.json("PUT", "/c", text(object{"id": 1, "rows": rows})))
			}
		})
	}
	inOneWrite := func(n int) (float64, float64) {
		s := newSite(t, "records: {c: {match: PUT /c}}")
		var rows []object
		for i := range 2 * n {
			rows = append(rows, object{"id": i + 1, "text": fmt.Sprint("row ", i)})
		}
		c := s.resource("/c", text(object{"id": 1, "rows": rows[:n]}))
		defer func() { require.Len(t, c["rows"], n) }()
		return grown(t, s, func(r *run) { r.sent(r.json("PUT", "/c", text(object{"id": 1, "rows": rows}))) })
	}
	created := func(n int) (float64, float64) {
		s := newSite(t, "records: {c: {match: POST /notes}}")
		notes := s.collection("/notes")
		defer func() { require.Empty(t, notes) }()
		return grown(t, s, func(r *run) {
			for i := range n {
				r.sent(r.json(http.MethodPost, "/notes", text(object{"text": fmt.Sprint("note ", i)})))
			}
		})
	}
	const slack = 200 << 10 // of memory, for what the runtime and the connections keep
	for name, measure := range map[string]func(int) (float64, float64){"appended": appended, "in one write": inOneWrite, "created": created} {
		journal, memory := measure(25)
		largeJournal, largeMemory := measure(100)
		t.Logf("%s, 4 times as much: %.1f times the journal, %.1f times the memory", name, largeJournal/journal, largeMemory/memory)
		require.Less(t, largeJournal, 5*journal, name)
		require.Less(t, largeMemory, 5*max(memory, 0)+slack, name)
	}
}

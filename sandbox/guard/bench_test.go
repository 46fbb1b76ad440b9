package guard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// BenchmarkGate times one decision under a policy of 1,000 patterns.
func BenchmarkGate(b *testing.B) {
	var lists [4]strings.Builder
	for i := range 250 {
		fmt.Fprintf(&lists[0], "  - POST /api/pass%d/{id}\n", i)
		fmt.Fprintf(&lists[1], "  - POST /api/drop%d/{id}\n", i)
		fmt.Fprintf(&lists[2], "  - GET /api/risky%d/{id}\n", i)
		fmt.Fprintf(&lists[3], "  r%d: {match: 'POST /api/record%[1]d/{id}'}\n", i)
	}
	r := newSite(b, fmt.Sprintf("pass:\n%sdrop:\n%srisky:\n%srecords:\n%s", &lists[0], &lists[1], &lists[2], &lists[3])).begin(guard.Scope{})
	for name, req := range map[string]*gate.Request{
		"read": r.request("GET", "/api/items/7?page=2", "", ""),
		"pass": r.request("POST", "/api/pass249/7", "application/json", `{"q":"x"}`),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if v := r.Judge(b.Context(), req); v.Action != gate.Send {
					b.Fatal(v.Reason)
				}
			}
		})
	}
}

// BenchmarkScale runs a whole test at one size and at ten times that, in turn, and reports the ratio.
func BenchmarkScale(b *testing.B) {
	for name, work := range map[string]func(s *site, n int) func(r *run){
		"writes": func(s *site, n int) func(r *run) {
			s.resource(fmt.Sprint("/x/", n), customer)
			return func(r *run) {
				for i := range n / 20 {
					r.sent(r.json("PATCH", fmt.Sprint("/x/", n), fmt.Sprintf(`{"note":"%d"}`, i)))
				}
			}
		},
		"form fields": func(s *site, n int) func(r *run) {
			path, form := fmt.Sprint("/x/", n), url.Values{}
			for i := range n {
				form.Set(fmt.Sprint("field", i), "new")
			}
			value := "old"
			s.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					value = r.FormValue("field0")
					return
				}
				page(w, "<form method=post>")
				for name := range form {
					page(w, "<input name=%s value=%s>", name, value)
				}
			})
			return func(r *run) { r.sent(r.open(path).post(path, form.Encode())) }
		},
		"JSON size": func(s *site, n int) func(r *run) {
			doc := func(name string) string {
				items := make([]object, n)
				for i := range items {
					items[i] = object{"id": i, "name": name, "tags": []int{1, 2}}
				}
				return text(object{"items": items})
			}
			s.resource(fmt.Sprint("/x/", n), doc("old"))
			edited := doc("new")
			return func(r *run) { r.sent(r.json("PUT", fmt.Sprint("/x/", n), edited)) }
		},
	} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, "records: {x: {match: '* /x/{n}'}}")
			sizes := []func(*run){work(s, 200), work(s, 2000)}
			var spent [2]time.Duration
			for b.Loop() {
				for i, act := range sizes {
					started := time.Now()
					r := s.begin(guard.Scope{Level: guard.ControlledWrite, Records: []string{"x"}, Writes: 100})
					act(r)
					r.restored()
					spent[i] += time.Since(started)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "x-for-10x")
		})
	}
}

// Package suite_test is the suite that the soak tests run, kill and interrupt. It takes its jobs from them.
package suite_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/soak/internal/job"
	_ "github.com/loaner/loaner/sandbox/postgres"
)

func TestJobs(t *testing.T) {
	for {
		var next *job.Job
		if call(t, "next", nil, &next); next == nil {
			return
		}
		passed := t.Run(fmt.Sprint("job-", next.N), func(t *testing.T) { run(t, *next) })
		call(t, "result", measure(t, job.Result{N: next.N, Passed: passed}), new(any))
	}
}

func run(t *testing.T, j job.Job) {
	var opts []harness.Option
	if len(j.Edits) > 0 {
		opts = append(opts, harness.Writes(j.Edits...))
	}
	s := harness.New(t, opts...)
	reach(t, j, job.Began)
	if len(j.Edits) == 0 {
		visit(t, s.Page, "/invoices")
		who, err := s.Page.Locator("#whoami").TextContent()
		require.NoError(t, err)
		require.Equal(t, s.Account, who)
	}
	if j.Chatter {
		_, err := s.Page.Evaluate(`void setInterval(() => console.log("x".repeat(10_000)), 10)`)
		require.NoError(t, err)
	}
	for _, name := range j.Edits {
		edit(t, s.Page, name, j.N)
	}
	reach(t, j, job.Edited)
}

func edit(t *testing.T, page playwright.Page, name string, n int) {
	mark := fmt.Sprint("job-", n)
	submit := func(field, then string) {
		require.NoError(t, page.Locator(field).Fill(mark))
		require.NoError(t, page.Keyboard().Press("Enter"))
		require.NoError(t, page.Locator(then).WaitFor())
	}
	switch name {
	case job.Profile:
		visit(t, page, "/settings/profile")
		submit("#display_name", "text=Profile updated.")
	case job.Status:
		visit(t, page, "/status")
		submit("#status", "[value="+mark+"]")
	case job.Workspace:
		visit(t, page, "/settings/workspace")
		require.NoError(t, page.GetByLabel("Payment reminders").Uncheck())
		submit("#name", "text=Workspace updated.")
	case job.Customer:
		visit(t, page, "/customers")
		row := page.Locator([]string{"#customer-101", "#customer-103"}[n%2])
		require.NoError(t, row.GetByText("Edit").Click())
		submit("#note", "text=Customer updated.")
		// The page may have read another job's tier and saved it with the note. Every write must change something.
		tier, err := row.Locator("select").InputValue()
		require.NoError(t, err)
		other := map[string]string{"free": "pro", "pro": "free"}[tier]
		_, err = row.Locator("select").SelectOption(playwright.SelectOptionValues{Values: &[]string{other}})
		require.NoError(t, err)
		require.NoError(t, page.GetByText("Tier changed.").WaitFor())
	case job.Create:
		visit(t, page, "/customers")
		require.NoError(t, page.GetByText("Test Bakery").WaitFor())
		require.NoError(t, page.Locator("#new").Click())
		submit("#name", "text=Customer created.")
	default:
		t.Fatalf("unknown edit %q", name)
	}
}

func visit(t *testing.T, page playwright.Page, path string) {
	_, err := page.Goto(path)
	require.NoError(t, err)
}

func reach(t *testing.T, j job.Job, point string) {
	var order job.Order
	call(t, "point", job.Point{N: j.N, Name: point}, &order)
	if order.CutPort != 0 {
		cutConnections(t, order.CutPort)
	}
	if order.Fail {
		t.Fatal("failed as ordered")
	}
}

func cutConnections(t *testing.T, port int) {
	cut := 0
	for _, fd := range descriptors(t) {
		local, _ := syscall.Getsockname(fd)
		if address, ok := local.(*syscall.SockaddrInet4); ok && address.Port == port {
			require.NoError(t, syscall.Shutdown(fd, syscall.SHUT_RDWR))
			cut++
		}
	}
	if cut == 0 {
		panic("this process has no link to cut") // a failure would pass for the cut's effect
	}
}

func descriptors(t *testing.T) (fds []int) {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		require.NoError(t, err)
		fds = append(fds, fd)
	}
	return fds
}

func measure(t *testing.T, r job.Result) job.Result {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	require.NoError(t, err)
	r.Goroutines, r.Descriptors = runtime.NumGoroutine(), len(descriptors(t))
	r.HeapMB, r.ResidentMB = float64(memory.HeapAlloc)/1e6, float64(resident*os.Getpagesize())/1e6
	return r
}

func call(t *testing.T, verb string, question, answer any) {
	body, err := json.Marshal(question)
	require.NoError(t, err)
	response, err := http.Post(os.Getenv(job.Variable)+"/"+verb, "application/json", bytes.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.NewDecoder(response.Body).Decode(answer))
}

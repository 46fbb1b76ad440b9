package served

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/webapp"
)

// repair sends the old values of each edit, newest first, through the form or the resource that took the new ones.
// It reports whether it sent any. It makes and deletes nothing, and the check that follows says whether it worked.
func (c *Check) repair(ctx context.Context, transport http.RoundTripper) (sent bool) {
	if c.Identify(ctx) != nil {
		return false
	}
	earlier := earlierAnswers{}
	var reads []undo.Source
	for _, s := range c.asked {
		if s.before != nil && s.untouched {
			earlier[s.url.String()] = s.before
			if reads = append(reads, undo.Source{URL: s.url.String()}); !s.page {
				reads[len(reads)-1].Header = s.header
			}
		}
	}
	past := &undo.Client{App: c.Rules, Transport: earlier, Clock: c.Clock}
	present := &undo.Client{App: c.Rules, Transport: transport, Clock: c.Clock}
	for _, w := range slices.Backward(c.writes) {
		if !w.repairable || w.Status >= http.StatusBadRequest || len(w.uploads) > 0 {
			continue
		}
		snapshot, err := snapshotOf(ctx, past, w.request, reads)
		if err == nil && snapshot.Step(undo.Form, undo.Document) != nil {
			snapshot.Result = &undo.Result{Time: w.Time, Status: w.Status}
			var tried bool
			tried, err = resave(ctx, &undo.Job{Client: present, Write: snapshot, Step: snapshot.Steps[0]})
			sent = sent || tried
		}
		if err != nil {
			c.Log.Note(w.request.String() + " could not be undone through the application: " + err.Error())
		}
	}
	return sent
}

// snapshotOf goes past the fields that the application does not serve, since their rows go back after the repair.
// A secret is not sent again.
func snapshotOf(ctx context.Context, past *undo.Client, req *payload.Request, reads []undo.Source) (*undo.Write, error) {
	for record := (undo.Record{Request: req}); ; {
		snapshot, err := webapp.Snapshot(ctx, past, req, []undo.Record{record}, webapp.History{Reads: reads})
		lack, ok := errors.AsType[*undo.Unreadable](err)
		if !ok || lack.Unserved == "" || guess.IsSecret(lack.Unserved) || slices.Contains(record.Ignore, lack.Unserved) {
			return snapshot, err
		}
		record.Ignore = append(record.Ignore, lack.Unserved)
	}
}

// resave takes back the values that are the write's. Where none is served, it saves the object as it is.
func resave(ctx context.Context, j *undo.Job) (sent bool, _ error) {
	now, err := j.Step.Read(ctx, j)
	if err != nil {
		return false, err
	}
	attempt, differences := undo.Attempt{Now: now}, jsondoc.Diff(j.Step.Before, now.State)
	for i, relation := range j.Step.Relate(j, now.State, differences) {
		if relation == undo.Own || relation == undo.Likely {
			attempt.Back = append(attempt.Back, differences[i])
		}
	}
	plan, err := j.Step.Plan(ctx, j, attempt)
	if err != nil || plan == nil {
		return false, err
	}
	answer, err := plan.Send(ctx) // one that failed may have worked
	if err == nil && answer.Status >= http.StatusBadRequest {
		err = fmt.Errorf("it answered %d", answer.Status)
	}
	return true, err
}

// earlierAnswers serves what the application did before the writes, by URL.
type earlierAnswers map[string]*undo.Answer

func (e earlierAnswers) RoundTrip(r *http.Request) (*http.Response, error) {
	a := e[r.URL.String()]
	if a == nil || r.Method != http.MethodGet {
		a = &undo.Answer{Status: http.StatusMethodNotAllowed, Header: http.Header{}}
	}
	header := a.Header.Clone()
	if a.Charset != "" {
		header.Set("Content-Type", "text/html; charset=utf-8") // as it has been decoded
	}
	return &http.Response{StatusCode: a.Status, Header: header, Body: io.NopCloser(bytes.NewReader(a.Body))}, nil
}

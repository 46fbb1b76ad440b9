package undo

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

const maxMentions = 20

// Result is what the application's answer told about a write. It decides how long
// a rollback waits for the write to show, and never whether data is as it was.
type Result struct {
	Time time.Time `json:"time"`
	// Status is 0 when there was no answer.
	Status   int    `json:"status"`
	Location string `json:"location,omitempty"`
	// Rejected says that the answer was an error, whatever its status.
	Rejected bool `json:"rejected,omitempty"`
	// Remarked says that its page had a message that is neither an error nor a confirmation by its looks.
	Remarked bool `json:"remarked,omitempty"`
	// Mentions holds the ids and URLs in the answer.
	Mentions []string `json:"mentions,omitempty"`
	// ID is the id of the object in the answer.
	ID string `json:"id,omitempty"`
	// Echoed says that the answer held what was written: the new object, or the form filled in.
	Echoed bool `json:"echoed,omitempty"`
	// Existed is what the collection had under ID before a create.
	Existed any `json:"existed,omitempty"`
	// Gained has the ids of the objects like the one sent that the collection had gained by the time of the answer.
	// Grew says that its total had risen, or that the object was made just then, and Older that it looks older.
	Gained []string `json:"gained,omitempty"`
	Grew   bool     `json:"grew,omitempty"`
	Older  bool     `json:"older,omitempty"`
	// Edited and Deleted say what the test went on to do to the object that this
	// write made, and Made is that object's place.
	Edited  bool   `json:"edited,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Made    string `json:"made,omitempty"`
}

// Unsettled reports whether the write may yet take effect.
func (w *Write) Unsettled() bool {
	r := w.Result
	return r == nil || r.Status == 0 || r.Status == http.StatusAccepted || r.Status >= 500 && !r.Rejected
}

// Accepted reports whether the application gave a final answer that is no refusal.
func (w *Write) Accepted() bool { return !w.Unsettled() && !w.Result.Rejected }

// Rejected reports whether the application turned the write down.
func (w *Write) Rejected() bool { return w.Result != nil && w.Result.Rejected && !w.Unsettled() }

// Answered takes note of the answer, which is nil when there was none. It reads
// no page of the application: that could use up a message meant for the next one.
func (w *Write) Answered(ctx context.Context, c *Client, a *Answer) {
	r := &Result{Time: c.Clock.Now()}
	if w.Result = r; a == nil {
		return
	}
	a.Decode().URL = w.Target()
	r.Status, r.Rejected = a.Status, a.Status/100 == 4 || a.Status == http.StatusNotImplemented || repeats(a.Status)
	location := a.Header.Get("Location") + a.Header.Get("Hx-Redirect")
	doc, isJSON := a.JSON()
	if isJSON {
		if redirect := r.note(doc); location == "" {
			location = redirect
		}
	} else if a.OK() && location == "" {
		w.Weigh(a)
	}
	if u, err := a.URL.Parse(location); err == nil && location != "" {
		r.Location, r.Rejected = u.String(), r.Rejected || c.App.IsLogin(u)
	}
	for _, s := range w.Steps {
		echoer, ok := s.Undoer.(Echoer)
		if !ok {
			continue
		}
		if state, ok := echoer.Echo(ctx, &Job{Client: c, Write: w, Step: s}, a); ok && !w.Unsettled() {
			s.Shown = &Sighting{In: InAnswer, Changes: jsondoc.Diff(s.Before, state)}
		}
	}
	// An answer that holds the record is no complaint, whatever the record's fields are called.
	if document := w.Step(Document); isJSON && a.OK() && !r.Echoed && (document == nil || document.Shown == nil) {
		r.Rejected = r.Rejected || isError(doc)
	}
}

// note takes the ids and URLs from an answer, and returns where it sends the page.
func (r *Result) note(doc any) (redirect string) {
	r.ID = ObjectID(doc)
	jsondoc.Leaves("", doc, func(name string, value any) {
		text := jsondoc.Text(value)
		link := guess.Links.In(guess.Leaf(name))
		names := link || guess.IsID(name) || name == "number"
		if names && text != "" && len(r.Mentions) < maxMentions && !guess.IsSecret(name) {
			r.Mentions = append(r.Mentions, text)
		}
		if redirect == "" && name == guess.Leaf(name) && guess.Redirects.In(name) {
			redirect = text
		}
	})
	return redirect
}

// isError recognises the usual ways of refusing a write in JSON with status 200.
func isError(doc any) bool {
	o, _ := doc.(jsondoc.Object)
	if o["id"] != nil && o["jsonrpc"] == nil {
		return false // the object itself, whose fields may be called anything
	}
	if data, ok := o["data"].(jsondoc.Object); ok && len(data) == 1 {
		// A GraphQL mutation answers under its own name.
		result := data[jsondoc.Keys(data)[0]]
		inner, _ := result.(jsondoc.Object)
		if result == nil && !jsondoc.Empty(o["errors"]) || !jsondoc.Empty(inner["userErrors"]) || isError(inner) {
			return true
		}
	}
	code, _ := strconv.Atoi(jsondoc.Text(o["code"]))
	return o["ok"] == false || o["success"] == false || o["valid"] == false || code/100 == 4 && o["message"] != nil ||
		guess.Failures.Has(jsondoc.Text(o["status"])) ||
		!jsondoc.Empty(o["error"]) || !jsondoc.Empty(o["errors"]) && jsondoc.Empty(o["data"])
}

package undo

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Result is what the application's answer told about a write.
type Result struct {
	Time time.Time `json:"time"`
	// Status is 0 when there was no answer.
	Status   int    `json:"status"`
	Location string `json:"location,omitempty"`
	// Rejected says that the answer was an error, whatever its status.
	Rejected bool `json:"rejected,omitempty"`
	// Mentions holds the ids and URLs in the answer.
	Mentions []string `json:"mentions,omitempty"`
	// ID is the id of the object in the answer.
	ID string `json:"id,omitempty"`
	// Effects are the changes to the document that the answer showed.
	Effects []jsondoc.Change `json:"effects,omitempty"`
	// Echoed says that the answer held what was written: the document, so that
	// Effects is complete, the new object, or the form filled in.
	Echoed bool `json:"echoed,omitempty"`
	// Custom has the changes to each record defined in Go.
	Custom map[string][]jsondoc.Change `json:"custom,omitempty"`
	// Edited and Deleted say what the test went on to do to the object that this
	// write made, and Made is that object's path.
	Edited  bool   `json:"edited,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Made    string `json:"made,omitempty"`
}

// unsettled reports whether the write may yet take effect.
func (w *Write) unsettled() bool {
	return w.Result == nil || slices.Contains([]int{0, http.StatusAccepted, http.StatusBadGateway, http.StatusGatewayTimeout}, w.Result.Status)
}

// Accepted reports whether the application gave a final answer that is no refusal.
func (w *Write) Accepted() bool { return !w.unsettled() && !w.Result.Rejected && w.Result.Status < 400 }

func (w *Write) rejected() bool { return w.Result != nil && w.Result.Rejected }

// Answered takes note of the answer, which is nil when there was none. It reads
// nothing from the application: that could use up a message meant for the next page.
func (w *Write) Answered(ctx context.Context, app App, a *Answer) {
	r := &Result{Time: time.Now()}
	w.Result = r
	if a == nil {
		return
	}
	a.decode().URL = w.url()
	r.Status, r.Rejected = a.Status, a.Status/100 == 4 || repeats(a.Status)
	location := a.Header.Get("Location") + a.Header.Get("Hx-Redirect")
	if doc, ok := a.json(); ok {
		r.Rejected = r.Rejected || isError(doc)
		r.ID = objectID(doc)
		jsondoc.Leaves("", doc, func(name string, value any) {
			text := jsondoc.Text(value)
			link := field.HasWord(field.Leaf(name), "url location redirect href self link")
			if (link || field.IsID(name) || name == "number") && text != "" && len(r.Mentions) < 20 && !field.IsSecret(name) {
				r.Mentions = append(r.Mentions, text)
			}
			if location == "" && link && name == field.Leaf(name) && field.HasWord(name, "location redirect") {
				location = text
			}
		})
		if w.Doc != nil && a.ok() && !r.Rejected {
			r.Effects, r.Echoed = w.Doc.effects(doc)
		} else if w.Create != nil {
			shown, same := w.Create.compare(doc)
			r.Echoed = shown && same
		}
	} else if a.ok() && location == "" {
		r.Rejected, r.Echoed = showsErrors(a.Body, w.page), w.Form != nil && w.Form.shownAgain(w, a)
	}
	if u, err := a.URL.Parse(location); err == nil && location != "" {
		r.Location, r.Rejected = u.String(), r.Rejected || app.IsLogin(u)
	}
	for _, s := range w.Custom {
		s.observe(ctx, r)
	}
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
		isOneOf(jsondoc.Text(o["status"]), "error fail failed failure invalid") ||
		!jsondoc.Empty(o["error"]) || !jsondoc.Empty(o["errors"]) && jsondoc.Empty(o["data"])
}

var errorMarkup = regexp.MustCompile(`(?i)<[a-z][^<>]*(?:aria-invalid=["']?true|(?:class|id)=(?:["'][^"'<>]*\b)?(?:error\w*|is-invalid|invalid|alert-danger|text-danger|field_with_errors)\b[^<>]*>\s*(?:<[^/][^<>]*>\s*)*[^<\s])`)

// showsErrors reports whether a page that came with status 200 has more complaints than the form had before.
func showsErrors(page, before []byte) bool {
	n := len(errorMarkup.FindAllIndex(page, -1))
	return n > 0 && n > len(errorMarkup.FindAllIndex(before, n))
}

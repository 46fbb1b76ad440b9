package permit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"mime"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/printable"
)

// Facts is what is known of a risky write.
type Facts struct {
	policy.Finding
	Account, Environment string
	// Plan says how the write is undone, or else Irreversible why it is not.
	Plan, Irreversible string
	// Changes is what the write changes, where Compared says that its object could be read.
	Changes  []payload.Change
	Compared bool
	// State is the object as it is now, and nil if it cannot be read.
	State []payload.Change
}

// Propose describes a write to the person, and pins the description to that write and to its object's state.
func Propose(f Facts, m *secret.Masker) *evidence.Proposal {
	req, changes := f.Request, f.Changes
	text := func(text string) string { return printable.Text(m.Text(text)) }
	p := &evidence.Proposal{
		Account: f.Account, Environment: f.Environment,
		Page: text(req.Page), Object: text(payload.ObjectAt(req.URL).String()),
		Effect: text("sends " + f.Parts[0].Request.String()), Undo: "Undone after the test: " + f.Plan + ".",
		Unknown: []string{"what else the application does in consequence, such as sending mail"},
	}
	if f.Irreversible != "" {
		p.Undo = "Cannot be undone: " + text(f.Irreversible) + "."
	}
	if !f.Compared {
		if changes = payload.SentChanges(req); len(changes) > 0 {
			p.Unknown = append(p.Unknown, "the old values of the fields that are sent")
		}
	}
	if f.State == nil {
		p.Unknown = append(p.Unknown,
			"the object's present state, which cannot be read, so a change to it will not void this approval")
	}
	if f.Raw.Partial {
		p.Unknown = append(p.Unknown, "the bytes of the files that are sent")
	}
	if payload.Deletes(req.Verb, req.URL) {
		if p.Effect = text("deletes the object with " + req.String()); len(changes) == 0 {
			changes = slices.DeleteFunc(slices.Clone(f.State), func(c payload.Change) bool { return c.Field == "" })
		}
	}
	p.Changes = evidence.Changes(m, changes, req.Fields()...)
	state := sha256.Sum256(fmt.Appendf(nil, "%#v %#v", f.State, changes))
	evidence.Pin(p, evidence.Digest{Request: requestDigest(req, f.Raw), Object: state})
	return p
}

// requestDigest covers all of a request but its tokens and its multipart boundary.
func requestDigest(req *payload.Request, held *gate.Request) [sha256.Size]byte {
	var fields []payload.Field
	var raw []byte
	uploads := slices.ContainsFunc(req.Body.Fields, func(f payload.Field) bool { return f.File })
	if uploads || !req.Body.IsForm() && req.Body.Encoding != payload.JSON {
		raw = held.Body
		if _, params, _ := mime.ParseMediaType(held.Header.Get("Content-Type")); params["boundary"] != "" {
			raw = bytes.ReplaceAll(raw, []byte(params["boundary"]), nil)
		}
	}
	for _, f := range req.Fields() {
		if !guess.IsCSRF(f.Name) {
			fields = append(fields, f)
		} else if f.Value != "" {
			raw = bytes.ReplaceAll(raw, []byte(f.Value), nil)
		}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%s %q %#v %q", req.Verb, pattern.Path(req.URL), fields, raw))
}

package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// digest pins down one exact change: the request, and the object that it meets.
type digest struct{ request, object [sha256.Size]byte }

// approval is where a test stands with its one risky write at a time.
type approval struct {
	rehearsal chan *Proposal // set while the next risky write is to be described
	granted   *digest        // set while that change may be sent
	closed    chan struct{}
	index     int // in the evidence
}

// Rehearse arms the guard: the next risky write is not sent but described on
// the channel, for a person to decide on. It needs the HighRisk level.
func (g *Guard) Rehearse() <-chan *Proposal {
	g.closeApproval()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.approval.rehearsal = make(chan *Proposal, 1)
	return g.approval.rehearsal
}

// Approve records the person's answer. After a yes, that exact change may be
// sent once; it is void if a value or the object is different by then. The
// channel closes when the write has been answered or the approval is void.
// Approve(nil, false) ends a rehearsal and voids an approval that was not used.
func (g *Guard) Approve(p *Proposal, approved bool) <-chan struct{} {
	g.closeApproval()
	g.mu.Lock()
	defer g.mu.Unlock()
	closed := make(chan struct{})
	if p != nil {
		g.evidence.Approvals = append(g.evidence.Approvals, Approval{Time: time.Now(), Proposal: *p, Approved: approved})
	}
	if p != nil && approved {
		g.approval = approval{granted: new(p.digest), closed: closed, index: len(g.evidence.Approvals) - 1}
	} else {
		close(closed)
	}
	return closed
}

func (g *Guard) closeApproval() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.approval.closed != nil {
		close(g.approval.closed)
	}
	g.approval = approval{}
}

// approvalOpen reports whether a risky write is expected.
func (g *Guard) approvalOpen() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.scope.Level == HighRisk && (g.approval.rehearsal != nil || g.approval.granted != nil)
}

// seekApproval returns Send only for the change that was approved.
func (a *admission) seekApproval(ctx context.Context) (Verdict, error) {
	p, err := a.propose(ctx)
	if err != nil {
		return Verdict{}, err
	}
	a.mu.Lock()
	now := a.approval
	a.approval.rehearsal, a.approval.granted = nil, nil
	if now.granted != nil && *now.granted == p.digest {
		a.evidence.Approvals[now.index].Used = true
	} else if now.granted != nil {
		defer a.closeApproval()
	}
	a.mu.Unlock()
	switch {
	case now.rehearsal != nil:
		now.rehearsal <- p
		return Verdict{Action: Swallow, Reason: "held for a person's approval"}, nil
	case now.granted == nil:
		return Verdict{}, a.highRisk()
	case now.granted.request != p.digest.request:
		return Verdict{}, refusal{"the approval is void: it was for another request, or for other values", "ask for approval again"}
	case now.granted.object != p.digest.object:
		return Verdict{}, refusal{"the approval is void: the object has changed since the person saw it", "ask for approval again"}
	}
	return Verdict{Action: Send}, nil
}

func (a *admission) propose(ctx context.Context) (*Proposal, error) {
	object, _ := undo.ObjectPath(a.req.URL)
	p := &Proposal{
		Account: a.lease.Account, Environment: a.evidence.Environment, Page: a.secrets.text(a.req.Page), Object: a.secrets.text(object),
		Effect: a.secrets.text("sends " + describe(a.parts[0].req)), Undo: "Undone after the test: " + a.write.Plan() + ".",
		Unknown: []string{"what else the application does in consequence, such as sending mail"},
	}
	if undo.Deletes(a.req.Verb, a.req.URL) {
		p.Effect = a.secrets.text("deletes the object with " + describe(a.req))
	}
	client := a.cautiousClient(a.req, false)
	changes := a.write.Changes()
	if a.irreversible != "" {
		p.Undo, changes = "Cannot be undone: "+a.secrets.text(a.irreversible)+".", undo.SentChanges(a.req)
		if w, err := undo.Snapshot(ctx, client, a.req, nil, a.recentReads()); err == nil && w.Create == nil {
			changes = w.Changes()
		} else if len(changes) > 0 {
			p.Unknown = append(p.Unknown, "the old values of the fields that are sent")
		}
	}
	state, err := undo.ObjectState(ctx, a.sandbox.client(a.browser), a.req)
	if err != nil {
		return nil, err
	}
	if state == nil {
		p.Unknown = append(p.Unknown, "the object's present state, which cannot be read, so a change to it will not void this approval")
	}
	if a.raw.Partial {
		p.Unknown = append(p.Unknown, "the bytes of the files that are sent")
	}
	if len(changes) == 0 && undo.Deletes(a.req.Verb, a.req.URL) {
		changes = slices.DeleteFunc(slices.Clone(state), func(c undo.Change) bool { return c.Field == "" })
	}
	p.Changes = a.secrets.changes(changes)
	p.digest = digest{a.requestDigest(), sha256.Sum256(fmt.Appendf(nil, "%q %q", state, changes))}
	return p, nil
}

// requestDigest covers all of a request but its tokens and its multipart boundary.
func (a *admission) requestDigest() [sha256.Size]byte {
	var fields []payload.Field
	var raw []byte
	if !a.req.Body.IsForm() && a.req.Body.Encoding != payload.JSON || slices.ContainsFunc(a.req.Body.Fields, func(f payload.Field) bool { return f.File }) {
		raw = a.raw.Body
		if _, params, _ := mime.ParseMediaType(a.raw.Header.Get("Content-Type")); params["boundary"] != "" {
			raw = bytes.ReplaceAll(raw, []byte(params["boundary"]), nil)
		}
	}
	for _, f := range a.req.Fields() {
		if !field.IsCSRF(f.Name) {
			fields = append(fields, f)
		} else if f.Value != "" {
			raw = bytes.ReplaceAll(raw, []byte(f.Value), nil)
		}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%s %q %#v %q", a.req.Verb, pattern.Path(a.req.URL), fields, raw))
}

// cautious reads only what the test itself has read, so that looking into a
// write that was not allowed cannot set it off.
type cautious struct {
	*app
	known []string
}

func (c cautious) MayRead(u *url.URL) bool {
	return slices.Contains(c.known, pattern.Path(u)) && c.app.MayRead(u)
}

// cautiousClient may also read the request's own URL if that is a resource's, or when learning.
func (g *Guard) cautiousClient(req *payload.Request, learning bool) *undo.Client {
	c := cautious{app: g.sandbox.app}
	for _, source := range g.recentReads() {
		if u, err := url.Parse(source.URL); err == nil {
			c.known = append(c.known, pattern.Path(u))
		}
	}
	if learning {
		return g.sandbox.client(g.browser)
	}
	if g.scope.Level == HighRisk && (req.Verb == http.MethodPut || req.Verb == http.MethodPatch) {
		c.known = append(c.known, pattern.Path(req.URL))
	}
	return &undo.Client{App: c, Transport: g.browser}
}

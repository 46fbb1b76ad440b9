package permit

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/remedy"
)

// Desk is where a test stands with its approvals. The zero Desk expects nothing. It is safe for concurrent use.
type Desk struct {
	mu        sync.Mutex
	rehearsal chan *evidence.Proposal // set while the next risky write is to be described
	granted   *evidence.Digest        // set while that change may be sent
	closed    chan struct{}
	answers   []evidence.Approval
}

// Rehearse has the next risky write described on the channel, and not sent.
func (d *Desk) Rehearse() <-chan *evidence.Proposal {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.close()
	d.rehearsal = make(chan *evidence.Proposal, 1)
	return d.rehearsal
}

// Answer records the person's answer. The channel closes when the write has been answered or the approval is void.
func (d *Desk) Answer(p *evidence.Proposal, approved bool) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.close()
	closed := make(chan struct{})
	if p != nil {
		answer := evidence.Approval{Time: time.Now(), Proposal: *p, Approved: approved}
		answer.Proposal.Changes = slices.Clone(p.Changes)
		d.answers = append(d.answers, answer)
	}
	if p != nil && approved {
		d.granted, d.closed = new(evidence.Pinned(p)), closed
	} else {
		close(closed)
	}
	return closed
}

// Close ends a rehearsal or an approval.
func (d *Desk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.close()
}

func (d *Desk) close() {
	if d.closed != nil {
		close(d.closed)
	}
	d.rehearsal, d.granted, d.closed = nil, nil, nil
}

// Sending notes that the approved write leaves.
func (d *Desk) Sending() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answers[len(d.answers)-1].Used = true
}

// IsOpen reports whether a risky write is expected.
func (d *Desk) IsOpen() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rehearsal != nil || d.granted != nil
}

// Answers returns the answers so far.
func (d *Desk) Answers() []evidence.Approval {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.answers)
}

// ErrNotApproved means that no risky write was expected.
var ErrNotApproved = errors.New("nobody has been asked to approve it")

// Present reports true only for the change that was approved, once. In a rehearsal it hands the proposal on.
func (d *Desk) Present(p *evidence.Proposal) (send bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rehearsal, granted, digest := d.rehearsal, d.granted, evidence.Pinned(p)
	d.rehearsal, d.granted = nil, nil
	why := "it was for another request, or for other values"
	switch {
	case rehearsal != nil:
		rehearsal <- p
		return false, nil
	case granted == nil:
		return false, ErrNotApproved
	case *granted == digest:
		return true, nil
	case granted.Request == digest.Request:
		why = "the object has changed since the person saw it"
	}
	d.close()
	return false, gate.Refusal{Rule: "the approval is void: " + why, Remedy: remedy.Say("ask for approval again")}
}

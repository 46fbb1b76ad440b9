package webapp

import (
	"context"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// ByHand is the place for a loan in which a person has agreed to make real writes, and to put them back themselves.
// It journals them, so that what an interrupted demonstration leaves stays listed.
type ByHand struct {
	*Place
	// Made reports whether a request is about an object that an earlier one has made.
	Made func(context.Context, *payload.Request) bool
	// PutBack reports whether the person was seen to undo what they did.
	PutBack func() bool
}

const reasonByHand = "it was sent for `loaner teach`, which has no undo, and was not seen to be put back"

func (p *ByHand) Cover(ctx context.Context, w *place.Write) (place.Cover, bool) {
	if w.Raw.Kind == gate.Socket {
		return place.Cover{}, false
	}
	p.Traffic.AwaitAnswers(ctx)
	return place.Cover{Owns: p.Made(ctx, w.Parts[0].Request)}, true
}

func (p *ByHand) Snapshot(context.Context, *place.Write) (place.Snapshot, error) {
	return place.Snapshot{Plan: "by hand"}, nil
}

// Note journals a write as a leftover from the start, since no later test could undo it.
func (p *ByHand) Note(ctx context.Context, w *place.Write) (place.Listener, error) {
	if w.By != place.Place(p) {
		return place.Listener{}, nil
	}
	u := p.bare(w.Request)
	p.count++
	u.N, u.Records, u.Asked, u.Blind = p.count, p.Log.Evidence().Records, payload.SentChanges(w.Request), reasonByHand
	if err := p.append(ctx, journal.Entry{Write: u}); err != nil {
		return place.Listener{}, err
	}
	u.Finished = &undo.Finished{Leftovers: u.Leftovers(reasonByHand)}
	p.writes, w.Sent.Recovery = append(p.writes, &write{undo: u, sent: w.Sent}), evidence.RecoveryNone
	return place.Listener{Withdrawn: func(ctx context.Context) error {
		p.writes = p.writes[:len(p.writes)-1]
		return p.append(ctx, journal.Entry{N: u.N, Finished: &undo.Finished{}})
	}}, p.append(ctx, journal.Entry{N: u.N, Finished: u.Finished})
}

func (p *ByHand) Close(ctx context.Context, _ bool, e *place.Result) error {
	if p.journal != nil && p.PutBack() {
		return p.journal.Remove(ctx)
	}
	return p.Place.Close(ctx, false, e)
}

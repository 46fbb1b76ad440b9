package webapp

import (
	"context"
	"errors"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Mark is the number of the last write.
func (p *Place) Mark(context.Context) (place.Mark, error) { return place.Mark(p.count), nil }

// RollBack forgets the writes that are back. The others stay for Close.
func (p *Place) RollBack(ctx context.Context, to place.Mark, e *place.Result) {
	p.unsighted.Store(nil)
	var older, since []*write
	for _, w := range p.writes {
		if w.undo.N <= int(to) {
			older = append(older, w)
		} else {
			since = append(since, w)
		}
	}
	r := p.reversal(since)
	e.Recovery.Add(p.tell(since, r, r.run(ctx)))
	r.save(ctx)
	p.writes = append(older, slices.DeleteFunc(since, func(w *write) bool {
		return w.sent.Recovery == evidence.RecoveryRestored
	})...)
	p.earlier, p.creators, p.renames = undo.Earlier{}, nil, map[string]string{}
	for _, w := range p.writes {
		p.index(w)
	}
}

// Close removes the journal if all is restored, and frees the objects.
func (p *Place) Close(ctx context.Context, keep bool, e *place.Result) error {
	defer p.objects.Release()
	r := p.reversal(p.writes)
	recovery := r.finish(ctx, keep)
	e.Recovery.Add(p.tell(p.writes, r, recovery))
	return r.closeErr
}

func (p *Place) reversal(writes []*write) *reversal {
	r := &reversal{Loan: p.Loan, client: p.reader.Client(), objects: p.objects, journal: p.journal}
	for _, w := range writes {
		if w.irreversible == "" {
			r.writes = append(r.writes, w.undo)
		}
	}
	return r
}

// tell gives each write its state, and returns that of them all.
func (p *Place) tell(writes []*write, r *reversal, all evidence.Recovery) evidence.Recovery {
	if mismatch, ok := errors.AsType[*permit.Mismatch](r.cause); ok {
		p.Log.Stop(gate.StopIdentity, "the identity changed before the rollback: "+mismatch.Error())
	}
	kept := all.State == evidence.RecoveryKept
	for _, w := range writes {
		u, state := w.undo, stateOf(w.undo)
		switch {
		case w.irreversible == "":
		case w.owner == nil:
			state = evidence.RecoveryIrreversible
			all.State = evidence.Worse(all.State, state)
		case w.owner.undo.N >= writes[0].undo.N:
			state = stateOf(w.owner.undo)
		default:
			state = evidence.RecoveryUnrestored
			all.Add(evidence.Recovery{State: state, Leftovers: leftovers(u, &undo.Finished{
				Leftovers: u.Leftovers("it has no undo, and its object was made before the mark"),
			})})
		}
		if state == evidence.RecoveryPending && kept {
			state = evidence.RecoveryKept
		}
		if w.sent.Recovery = state; !u.Restored() || len(u.Finished.Excuses) > 0 {
			p.Masker.Learn(u.Values)
		}
		w.sent.Undos = undosOf(u, p.Masker)
	}
	return all
}

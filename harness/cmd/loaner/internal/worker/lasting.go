package worker

import (
	"context"

	"github.com/loaner/loaner/harness/internal/timeout"
)

// The data of a worker fixture lasts for its worker, and that of a setup project for the run.
const forWorker, forRun = "worker", "run"

// end rolls a loan back, or leaves its data if that is to last and nothing has failed.
func (s *server) end(l *held, p params) ending {
	if l.lasts == "" || p.Failed || p.Depth > 0 || !p.Leave {
		return describeEnd(l.End(p.Failed, p.Skipped))
	}
	s.left, s.due = s.left || l.lasts == forWorker, s.due || l.lasts == forRun
	return describeEnd(l.Leave())
}

func (s *server) undoLeft(chosen func(test string) bool) error {
	return s.lender.UndoLeft(context.WithoutCancel(s.ctx), timeout.Group, chosen)
}

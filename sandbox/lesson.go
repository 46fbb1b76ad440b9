package sandbox

import (
	"cmp"
	"context"
	"time"

	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/suggest"
	"github.com/loaner/loaner/sandbox/internal/teach"
)

// lesson is the author of a loan in which a person has agreed to make real writes, and to put them back by hand.
type lesson struct {
	*teach.Lesson
	// others has the requests that go elsewhere.
	others *suggest.Box
	// answered is closed once the last write has been answered. The guard's turn guards it.
	answered chan struct{}
}

func (g *Guard) newLesson(record string) *lesson {
	l := &lesson{others: g.newBox(), answered: make(chan struct{})}
	l.Lesson = &teach.Lesson{Record: record, App: g.sandbox.app.App, Trail: g.trail, Read: g.readSource, Note: g.Note}
	close(l.answered)
	return l
}

func (l *lesson) Add(m suggest.Missed) { l.others.Add(m) }

func (l *lesson) Suggestions(ctx context.Context) []Suggestion {
	l.awaitAnswer(ctx)
	return append(l.Lesson.Suggestions(ctx), l.others.Suggestions(ctx)...)
}

func (l *lesson) awaitAnswer(ctx context.Context) {
	select {
	case <-l.answered:
	case <-ctx.Done():
	case <-time.After(answerWait):
	}
}

// judgeTaught lets a write of a lesson go with no undo. The identity, the budget and the risky patterns still hold.
func (g *Guard) judgeTaught(ctx context.Context, l *lesson, f classify.Finding) Verdict {
	a := &admission{g: g, Finding: f}
	if f.Malformed != nil || f.Raw.Kind == Socket {
		return g.judgeWrite(ctx, f)
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return a.holdBack(ctx, ctx.Err())
	}
	req := f.Parts[0].Request
	if aside, reads := l.Aside(req); aside && !f.Risky && len(f.Parts) == 1 {
		if reads {
			return Verdict{Action: Send}
		}
		return Verdict{Action: Swallow, Reason: "the page sent it by itself"}
	}
	if len(f.Parts) > 1 {
		return a.holdBack(ctx, gate.Refusal{Rule: "it holds several operations, and a lesson is about one"})
	}
	l.awaitAnswer(ctx)
	if err := cmp.Or(a.halted(), g.budget.CheckWrite(), g.checkIdentity(ctx)); err != nil {
		return a.holdBack(ctx, err)
	}
	step := &teach.Step{Request: req}
	if l.Sent() == 0 {
		step.Trial, _ = g.reads.trial(req, g.scope)(ctx) // without one, it needs a rule
	}
	// The policy may call a delete risky, but that of the lesson's own object harms nothing.
	if l.Enter(ctx, step); f.Risky && (!req.IsFinal() || !l.Removes(req)) {
		l.Forget()
		return a.holdBack(ctx, permit.HighRisk(f.Rule))
	}
	g.budget.Spend(nil)
	g.log.Taught(req.Verb, f.Raw.URL.String(), evidence.Changes(g.masker, change.Sent(req)))
	answered := make(chan struct{})
	l.answered = answered
	return Verdict{Action: Send, Done: func(resp *Response) {
		step.Answer.Store(resp)
		close(answered)
	}}
}

package session

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/lending"
)

var errNoExtension = errors.New("this browser has no Loaner extension")

// Attended reports whether this is a person's browser.
func (b *Browser) Attended() bool { return b.Link.Extension != nil && b.Link.Extension.Attended }

// Ask reports whether the person agreed in time.
func (b *Browser) Ask(ctx context.Context, q lending.Question) (bool, error) {
	if !b.Attended() {
		return false, errors.New("nobody is at this browser")
	}
	return b.ask(ctx, "ask", q)
}

// AskToPair asks the person to lend this profile from now on.
func (b *Browser) AskToPair(ctx context.Context, q lending.Question) (bool, error) {
	return b.ask(ctx, "pair", q)
}

func (b *Browser) ask(ctx context.Context, method string, q lending.Question) (bool, error) {
	params := struct {
		lending.Question
		ID       string `json:"id"`
		Deadline int64  `json:"deadline"`
	}{q, rand.Text(), time.Now().Add(q.Timeout).UnixMilli()}
	var answer struct{ Yes bool }
	err := b.callExtension(ctx, method, params, &answer)
	if e := b.Link.Extension; err != nil && e != nil {
		e.Post("withdraw", cdp.Object{"id": params.ID})
	}
	return answer.Yes, err
}

// Status asks the extension what is going on.
func (b *Browser) Status(ctx context.Context) (status lending.Status, err error) {
	err = b.callExtension(ctx, "status", nil, &status)
	return status, err
}

// Installation describes the extension. It is zero for a browser without one.
func (b *Browser) Installation() lending.Installation {
	if e := b.Link.Extension; e != nil {
		return e.Installation
	}
	return lending.Installation{}
}

// ReloadExtension makes Chrome read the extension's files again, which ends this connection.
// It is refused while tests are running.
func (b *Browser) ReloadExtension(ctx context.Context) error {
	if err := b.callExtension(ctx, "reload", nil, nil); err != nil {
		return err
	}
	select {
	case <-b.Link.Done():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *Browser) callExtension(ctx context.Context, method string, params, result any) error {
	if b.Link.Extension == nil {
		return errNoExtension
	}
	return b.Link.Extension.Call(ctx, method, params, result)
}

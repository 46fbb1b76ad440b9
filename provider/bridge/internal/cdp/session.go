package cdp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/internal/timeout"
)

// Background returns a context for commands that must go on after their loan has ended.
func Background() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), timeout.Command)
}

// Command is one that the bridge sends on its own account.
type Command struct {
	Method string
	Params any
}

// Do returns a command. params may be nil.
func Do(method string, params any) Command { return Command{method, params} }

// Session is an attachment to a tab, frame or worker. With no id, it stands for the browser itself.
type Session struct {
	Conn      *Conn
	SessionID string
}

// Send queues a command. See [Conn.Send].
func (s Session) Send(method string, params any, reply Reply) {
	s.Conn.Send(s.SessionID, method, params, reply)
}

// Post queues a command whose answer does not matter.
func (s Session) Post(c Command) { s.Send(c.Method, c.Params, nil) }

// Call sends a command and decodes its answer into result, which may be nil.
func (s Session) Call(ctx context.Context, method string, params, result any) error {
	return s.Conn.Call(ctx, s.SessionID, method, params, result)
}

// Holds reports whether an expression, or its promise, is true in the page.
func (s Session) Holds(ctx context.Context, expression string) (bool, error) {
	var answer struct{ Result struct{ Value any } }
	err := s.Call(ctx, "Runtime.evaluate", Object{"expression": expression, "awaitPromise": true}, &answer)
	return answer.Result.Value == true, err
}

// betweenPages is how Chrome turns some commands down while a new document takes over a tab.
const betweenPages = "Not attached to an active page"

// CallAll sends commands without waiting in between, and returns the first error.
func (s Session) CallAll(ctx context.Context, commands ...Command) error {
	answers := make(chan error, len(commands))
	var send func(Command)
	send = func(c Command) {
		s.Send(c.Method, c.Params, func(_ json.RawMessage, err error) {
			switch {
			case err == nil:
				answers <- nil
			case ctx.Err() == nil && strings.Contains(err.Error(), betweenPages):
				send(c)
			default:
				answers <- fmt.Errorf("%s: %w", c.Method, err)
			}
		})
	}
	for _, c := range commands {
		send(c)
	}
	for range commands {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the browser did not answer: %w", context.Cause(ctx))
		case err := <-answers:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// TargetGone reports whether a command failed only because its target has ended.
func TargetGone(err error) bool {
	return errors.Is(err, ErrClosed) || slices.ContainsFunc(
		[]string{"not found", "Detached", "closed", "not attached", "No tab", "destroyed"},
		func(words string) bool { return strings.Contains(err.Error(), words) })
}

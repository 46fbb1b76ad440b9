package bridge

import (
	"context"
	"io"

	"github.com/loaner/loaner/provider/bridge/internal/link"
	"github.com/loaner/loaner/provider/extension"
)

// ErrPortBusy means that another program holds the port that the extension dials.
var ErrPortBusy = link.ErrPortBusy

// Listener is a port on 127.0.0.1 that the extension dials. Connections outlive the listener, so processes that share a
// browser take turns: each opens the listener, accepts one connection and closes it again.
type Listener struct{ listener *link.Listener }

// Listen listens on config's port, waiting while another process has it. Port 0 takes a free one.
func Listen(ctx context.Context, config extension.Config) (*Listener, error) {
	listener, err := link.Listen(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Listener{listener}, nil
}

// Port is the port that the listener listens on.
func (l *Listener) Port() int { return l.listener.Port() }

// Accept waits for an extension that has proved the secret. With a pipe, the browser's tabs are reached through that
// debugging pipe. Chrome sends the requests that it holds when it sees the pipe close, so closing it, and the end of
// this process, must kill the browser first.
func (l *Listener) Accept(ctx context.Context, pipe io.ReadWriteCloser) (*Browser, error) {
	e, err := l.listener.Accept(ctx)
	if err != nil {
		return nil, err
	}
	if pipe != nil {
		return serve(e.OverPipe(pipe))
	}
	return serve(e.Relay())
}

// Close frees the port. Call it once.
func (l *Listener) Close() { l.listener.Close() }

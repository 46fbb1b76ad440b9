package bridge

import (
	"context"

	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge/internal/link"
	"github.com/loaner/loaner/provider/extension"
)

// ErrPortBusy means that another program holds the port that the extension dials.
var ErrPortBusy = link.ErrPortBusy

// Door is a port on 127.0.0.1 that the extension dials. Connections outlive the door, so processes that share a
// browser take turns: each opens the door, accepts one connection and closes it again.
type Door struct{ door *link.Door }

// OpenDoor listens on config's port, waiting while another process has it. Port 0 takes a free one.
func OpenDoor(ctx context.Context, config extension.Config) (*Door, error) {
	door, err := link.OpenDoor(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Door{door}, nil
}

// Port is the port that the door listens on.
func (d *Door) Port() int { return d.door.Port() }

// Accept waits for an extension that has proved the secret.
func (d *Door) Accept(ctx context.Context) (*Browser, error) {
	e, err := d.door.Accept(ctx)
	if err != nil {
		return nil, err
	}
	if pipe := lending.Pipe(ctx); pipe != nil {
		return serve(e.OverPipe(pipe))
	}
	return serve(e.Relay())
}

// Close frees the port. Call it once.
func (d *Door) Close() { d.door.Close() }

package bridge

import (
	"context"

	"github.com/loaner/loaner/provider/bridge/internal/link"
	"github.com/loaner/loaner/provider/bridge/internal/session"
	"github.com/loaner/loaner/provider/lending"
)

// App says which sites a browser is borrowed for. BaseURL is the app's home page, and Origins are all of its origins,
// that of BaseURL first. In an origin, "*" may stand for a port or a subdomain.
type App = lending.App

// Browser is a connection to one browser profile. Many tests can use it at once.
type Browser struct {
	lending.Browser
	shared *session.Browser
}

// Dial connects to the browser whose DevTools WebSocket is at url.
func Dial(ctx context.Context, url string) (*Browser, error) {
	l, err := link.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	return serve(l)
}

func serve(l *link.Link) (*Browser, error) {
	shared, err := session.Serve(l)
	if err != nil {
		return nil, err
	}
	return &Browser{shared, shared}, nil
}

// Name is the name of the pairing, or says what kind of browser this is.
func (b *Browser) Name() string { return b.shared.Link.Name }

// Version is the browser's product and version.
func (b *Browser) Version() string { return b.shared.Link.Product }

// Done is closed when the connection has ended.
func (b *Browser) Done() <-chan struct{} { return b.shared.Link.Done() }

// Close closes the tabs that were opened through this connection and hangs up. The browser keeps running.
func (b *Browser) Close() { b.shared.Close() }

package link

import (
	"context"
	"io"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// piped reaches a browser that this process started. Its tabs' commands and events take the debugging pipe, which
// costs half of what the extension's relay does. The extension keeps what only it can do: it blocks popups until they
// are guarded and tabs as they close, and it collects downloads.
type piped struct {
	*Extension
	link    *Link
	browser cdp.Session

	mu   sync.Mutex
	tabs map[string]Ref // by the extension's name for its own attachment
}

// OverPipe returns a link whose tabs are reached through pipe. Closing pipe must end the browser without letting it
// see that, as Chrome would then send the requests that it holds.
func (e *Extension) OverPipe(pipe io.ReadWriteCloser) *Link {
	conn := cdp.NewConn(cdp.ToPipe(pipe))
	l := e.describe(conn)
	p := &piped{Extension: e, link: l, browser: cdp.Session{Conn: conn}, tabs: map[string]Ref{}}
	l.Host, l.Grants = p, &Grants{browser: p.browser}
	go func() { conn.Close(e.conn.Run(e.listen(p.fromExtension))) }()
	go func() {
		l.run(p.fromPipe)
		e.conn.Close(cdp.ErrClosed)
	}()
	return l
}

func (p *piped) fromPipe(m *cdp.Message) {
	if m.Method == "Page.downloadWillBegin" {
		p.Post("expectDownload", m.Params)
	}
	p.link.dispatch(m)
}

// fromExtension passes on what the extension says about a tab, under the pipe's name for that tab.
func (p *piped) fromExtension(m *cdp.Message) {
	p.mu.Lock()
	tab, known := p.tabs[m.SessionID]
	p.mu.Unlock()
	switch m.Method {
	case PopupEvent:
		ctx, cancel := cdp.Background()
		defer cancel()
		popup := cdp.Read[Popup](m)
		var err error
		if popup.Ref, err = p.attach(ctx, popup.Ref); err != nil {
			return
		}
		if m.Params = cdp.Encode(popup); !known {
			go p.link.Discard(popup.Ref)
		}
	case DetachedEvent:
		p.forget(tab)
	case HeldEvent, StopEvent:
	default:
		return
	}
	if known {
		m.SessionID = tab.SessionID
	}
	p.link.dispatch(m)
}

// attach attaches the pipe to a tab of the extension's, and closes the tab if it cannot.
func (p *piped) attach(ctx context.Context, theirs Ref) (Ref, error) {
	tab, err := attach(ctx, p.browser, theirs.TargetID)
	if err != nil {
		go p.link.Discard(theirs)
		return tab, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tabs[theirs.SessionID] = tab
	return tab, nil
}

// forget drops a tab, and returns the extension's name for it.
func (p *piped) forget(tab Ref) (theirs Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, other := range p.tabs {
		if other.TargetID == tab.TargetID {
			theirs = Ref{tab.TargetID, id}
			delete(p.tabs, id)
		}
	}
	return theirs
}

func (p *piped) OpenTab(ctx context.Context, quiet bool) (Ref, error) {
	tab, err := p.Extension.OpenTab(ctx, quiet)
	if err != nil {
		return tab, err
	}
	return p.attach(ctx, tab)
}

func (p *piped) ResetTab(ctx context.Context, tab Ref) (Ref, error) {
	p.browser.Send("Target.detachFromTarget", cdp.Object{"sessionId": tab.SessionID}, nil)
	return p.attach(ctx, p.forget(tab))
}

func (p *piped) CloseTab(ctx context.Context, tab Ref) error {
	defer p.forget(tab)
	// The answer shows that Chrome has read what came before on the pipe, the failing of held requests above all.
	if err := p.browser.Call(ctx, "Browser.getVersion", nil, nil); err != nil {
		return err
	}
	return p.Extension.CloseTab(ctx, tab)
}

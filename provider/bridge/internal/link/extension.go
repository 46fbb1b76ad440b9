package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/extension"
	"github.com/loaner/loaner/provider/internal/timeout"
	"github.com/loaner/loaner/provider/lending"
)

// Extension is a connection to Loaner's extension, which has proved the secret.
type Extension struct {
	Installation lending.Installation
	// Attended is set in a person's browser.
	Attended bool

	name     string
	greeting greeting
	conn     *cdp.Conn
	relays   bool
}

// Relay returns a link whose tabs are reached through the extension.
func (e *Extension) Relay() *Link {
	l := e.describe(e.conn)
	l.Diverts, e.relays = true, true
	go l.run(e.listen(l.dispatch))
	return l
}

func (e *Extension) describe(conn *cdp.Conn) *Link {
	l := newLink(e.name, conn)
	l.Host, l.Extension, l.Product, l.UserAgent = e, e, e.greeting.Product, e.greeting.UserAgent
	return l
}

// listen returns a handler of events that answers heartbeats, and hangs up when they stop.
func (e *Extension) listen(handle func(*cdp.Message)) func(*cdp.Message) {
	silence := time.AfterFunc(timeout.Silence, func() { e.conn.Close(errors.New("the extension fell silent")) })
	return func(m *cdp.Message) {
		switch m.Method {
		case "Loaner.heartbeat":
			silence.Reset(timeout.Silence)
			e.Post("ping", nil)
		case StopEvent:
			m.SessionID = cdp.Read[struct{ ID string }](m).ID
			handle(m)
		default:
			handle(m)
		}
	}
}

// Call runs one of the extension's own commands.
func (e *Extension) Call(ctx context.Context, method string, params, result any) error {
	return e.conn.Call(ctx, "", "Loaner."+method, params, result)
}

// Post is Call without the wait.
func (e *Extension) Post(method string, params any) { e.conn.Send("", "Loaner."+method, params, nil) }

func (e *Extension) Begin(ctx context.Context, id string, terms lending.Terms) error {
	loan := cdp.Object{
		"id": id, "test": terms.Test, "account": terms.Account, "level": terms.Level,
		"app": terms.App.BaseURL, "sites": extension.Sites(terms.App.Origins),
	}
	if e.relays {
		loan["divert"] = cdp.Object{"path": weburl.HeldPath, "words": append([]string{}, terms.App.RiskyWords...)}
	}
	err := e.Call(ctx, "begin", loan, nil)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the browser runs at most 16 tests at once, and none ended; "+
			"lower `go test -parallel` or `-p`: %w", err)
	}
	return err
}

func (e *Extension) End(id string) {
	e.Post("end", cdp.Object{"id": id})
}

// Exempt keeps a tab's requests to one URL from being diverted, until revoke is called.
func (e *Extension) Exempt(ctx context.Context, targetID, method, address string) (revoke func()) {
	var exemption struct{ ID int }
	// Without the exemption, the request comes back diverted and is sent from there.
	_ = e.Call(ctx, "exempt", cdp.Object{"targetId": targetID, "method": method, "url": address}, &exemption)
	return func() { e.Post("revoke", cdp.Object{"id": exemption.ID}) }
}

func (e *Extension) OpenTab(ctx context.Context, quiet bool) (tab Ref, err error) {
	err = e.Call(ctx, "openTab", cdp.Object{"quiet": quiet}, &tab)
	return tab, err
}

func (e *Extension) AdmitTab(ctx context.Context, tab Ref) error {
	return e.Call(ctx, "admitTab", tab, nil)
}

func (e *Extension) ResetTab(ctx context.Context, tab Ref) (fresh Ref, err error) {
	err = e.Call(ctx, "resetTab", tab, &fresh)
	return fresh, err
}

func (e *Extension) CloseTab(ctx context.Context, tab Ref) error {
	return e.Call(ctx, "closeTab", tab, nil)
}

func (e *Extension) SaveDownload(ctx context.Context, guid, path string) error {
	var file struct{ Path string }
	if err := e.Call(ctx, "takeDownload", cdp.Object{"guid": guid}, &file); err != nil {
		return err
	}
	if file.Path == "" {
		return errors.New("the download was interrupted")
	}
	return copyFile(file.Path, path)
}

func (e *Extension) DropDownload(ctx context.Context, guid string) error {
	return e.Call(ctx, "dropDownload", cdp.Object{"guid": guid}, nil)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

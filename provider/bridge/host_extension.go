package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/extension"
)

// silenceLimit is three of the extension's heartbeats.
const silenceLimit = 65 * time.Second

// extensionHost reaches a browser through the Loaner.* commands of the extension.
type extensionHost struct {
	browser      *Browser
	installation Installation
	silence      *time.Timer
}

func newExtensionBrowser(config extension.Config, socket *cdp.Socket, g greeting) (*Browser, error) {
	b := newBrowser(config.Name, socket)
	b.product, b.userAgent, b.attended = g.Product, g.UserAgent, !config.Throwaway
	silence := time.AfterFunc(silenceLimit, func() { socket.Close(errors.New("the extension fell silent")) })
	return b, b.start(&extensionHost{browser: b, installation: g.Installation, silence: silence})
}

func (h *extensionHost) call(ctx context.Context, method string, params, result any) error {
	return h.browser.conn.Call(ctx, "", "Loaner."+method, params, result)
}

func (h *extensionHost) event(m *cdp.Message) {
	switch m.Method {
	case "Loaner.heartbeat":
		h.silence.Reset(silenceLimit)
		h.browser.conn.Send("", "Loaner.ping", nil, nil)
	case "Loaner.stop":
		if s := h.browser.session(gjson.GetBytes(m.Params, "id").Str); s != nil {
			s.gate.Notice(Stopped, "Stop was pressed in the extension")
		}
	}
}

func (h *extensionHost) begin(ctx context.Context, id string, terms Terms) error {
	err := h.call(ctx, "begin", cdp.Object{
		"id": id, "test": terms.Test, "account": terms.Account, "level": terms.Level,
		"app": terms.App.BaseURL, "sites": extension.Sites(terms.App.Origins),
	}, nil)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the browser runs at most 16 tests at once, and none ended; lower `go test -parallel` or `-p`: %w", err)
	}
	return err
}

func (h *extensionHost) end(id string) {
	h.browser.conn.Send("", "Loaner.end", cdp.Object{"id": id}, nil)
}

func (h *extensionHost) openTab(ctx context.Context, quiet bool) (tab tabRef, err error) {
	err = h.call(ctx, "openTab", cdp.Object{"quiet": quiet}, &tab)
	return tab, err
}

func (h *extensionHost) admitTab(ctx context.Context, tab tabRef) error {
	return h.call(ctx, "admitTab", tab, nil)
}

func (h *extensionHost) resetTab(ctx context.Context, tab tabRef) (fresh tabRef, err error) {
	err = h.call(ctx, "resetTab", tab, &fresh)
	return fresh, err
}

func (h *extensionHost) closeTab(ctx context.Context, tab tabRef) error {
	return h.call(ctx, "closeTab", tab, nil)
}

func (h *extensionHost) saveDownload(ctx context.Context, guid, path string) error {
	var file struct{ Path string }
	if err := h.call(ctx, "takeDownload", cdp.Object{"guid": guid}, &file); err != nil {
		return err
	}
	if file.Path == "" {
		return errors.New("the download was interrupted")
	}
	return copyFile(file.Path, path)
}

func (h *extensionHost) dropDownload(ctx context.Context, guid string) error {
	return h.call(ctx, "dropDownload", cdp.Object{"guid": guid}, nil)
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

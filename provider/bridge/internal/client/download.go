package client

import (
	"context"
	"path/filepath"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/tabs"
	"github.com/loaner/loaner/provider/lending"
)

// downloadBehavior is a client's Browser.setDownloadBehavior.
type downloadBehavior struct{ Behavior, DownloadPath string }

// download moves a tab's download from the browser's folder to the client's, and reports it as Chrome would.
func (c *client) download(t *tabs.Target, m *cdp.Message) {
	h, e := c.hub, cdp.Read[cdp.DownloadWillBegin](m)
	wanted, retired, host, keeper := c.groups[t.Group], t.Retired, h.tabs.Link, h.tabs.Gate
	path := filepath.Join(wanted.DownloadPath, filepath.Base(e.GUID))
	if wanted.Behavior == "allow" {
		path = filepath.Join(wanted.DownloadPath, filepath.Base(e.SuggestedFilename))
	}
	ctx, cancel := context.WithCancel(h.ctx)
	h.downloads[e.GUID] = cancel
	move := func() {
		defer cancel()
		state := "canceled"
		allowed := !retired && keeper.AllowsDownload(e.URL)
		c.emit("", "Browser.downloadWillBegin", m.Params)
		if allowed && wanted.DownloadPath != "" && wanted.Behavior != "deny" {
			if err := host.SaveDownload(ctx, e.GUID, path); err == nil {
				state = "completed"
			} else if ctx.Err() == nil {
				keeper.Notice(lending.Note, "a download failed: "+err.Error())
			}
		}
		dropCtx, cancelDrop := cdp.Background()
		defer cancelDrop()
		_ = host.DropDownload(dropCtx, e.GUID) // the extension also drops what a bridge leaves
		progress := cdp.Object{"guid": e.GUID, "state": state, "totalBytes": 0, "receivedBytes": 0}
		c.emit("", "Browser.downloadProgress", progress)
		h.monitor.Do(func() { delete(h.downloads, e.GUID) })
	}
	if h.ctx.Err() == nil {
		h.saving.Go(move)
	} else {
		go move()
	}
}

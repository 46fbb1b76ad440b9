package bridge

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// downloadBehavior is a client's Browser.setDownloadBehavior.
type downloadBehavior struct{ behavior, dir string }

// download moves a tab's download from the browser's folder to the client's, and reports it as Chrome would.
func (t *target) download(m *cdp.Message) {
	s, c := t.session, t.client
	guid, wanted, retired := param(m, "guid"), c.contexts[t.context], t.retired
	path := filepath.Join(wanted.dir, filepath.Base(guid))
	if wanted.behavior == "allow" {
		path = filepath.Join(wanted.dir, filepath.Base(param(m, "suggestedFilename")))
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.downloads[guid] = cancel
	if !s.ended {
		s.work.Add(1)
	}
	counted := !s.ended
	go func() {
		if counted {
			defer s.work.Done()
		}
		defer cancel()
		err := errors.New("not allowed")
		allowed := !retired && s.gate.AllowsDownload(param(m, "url"))
		c.emit("", "Browser.downloadWillBegin", m.Params)
		if allowed && wanted.dir != "" && wanted.behavior != "deny" {
			err = s.browser.host.saveDownload(ctx, guid, path)
			if err != nil && ctx.Err() == nil {
				s.gate.Notice(Note, "a download failed: "+err.Error())
			}
		}
		dropCtx, cancelDrop := background()
		defer cancelDrop()
		_ = s.browser.host.dropDownload(dropCtx, guid) // the extension also drops what a bridge leaves
		state := "completed"
		if err != nil {
			state = "canceled"
		}
		c.emit("", "Browser.downloadProgress", cdp.Object{"guid": guid, "state": state, "totalBytes": 0, "receivedBytes": 0})
		s.locked(func() { delete(s.downloads, guid) })
	}()
}

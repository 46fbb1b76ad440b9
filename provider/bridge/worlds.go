package bridge

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// A tab keeps every isolated world that it ever had, and builds them all again for each document. Playwright names
// its world anew for each page, which would slow a reused tab with every test, so Chrome gets one name for them all.
const utilityWorld = "__playwright_utility_world"

// prepareWorld readies the isolated world that m is about, if any. One has its own WebSocket and the like, so it gets
// the guard; but not Playwright's, which runs only Playwright's own code.
func (v *view) prepareWorld(m *cdp.Message) {
	t, name := v.target, param(m, "worldName")
	if strings.HasPrefix(name, utilityWorld) {
		v.utilityName, m.Params = name, rename(m.Params, name, utilityWorld)
		v.announceWorlds()
		return
	}
	if name != "" || m.Method == "Page.createIsolatedWorld" {
		t.spent = true
	}
	if name != "" && !t.worlds[name] {
		t.worlds[name] = true
		t.send("Page.addScriptToEvaluateOnNewDocument", cdp.Object{"source": t.session.guard, "worldName": name, "runImmediately": true}, nil)
	}
}

// announceWorlds tells the client of the contexts of Playwright's world, once it has said what it calls that.
func (v *view) announceWorlds(created ...json.RawMessage) {
	if v.unannounced = append(v.unannounced, created...); v.utilityName == "" {
		return
	}
	for _, params := range v.unannounced {
		v.client.emit(v.id, "Runtime.executionContextCreated", rename(params, utilityWorld, v.utilityName))
	}
	v.unannounced = nil
}

func rename(params json.RawMessage, from, to string) json.RawMessage {
	return bytes.Replace(params, []byte(strconv.Quote(from)), []byte(strconv.Quote(to)), 1)
}

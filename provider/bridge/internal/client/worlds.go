package client

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/tabs"
)

// prepareWorld readies the isolated world that m is about, if any. One has its own WebSocket and the like, so it gets
// the guard; but not Playwright's, which runs only Playwright's own code.
func (v *view) prepareWorld(m *cdp.Message, name string) {
	if strings.HasPrefix(name, tabs.UtilityWorld) {
		v.utilityName, m.Params = name, rename(m.Params, name, tabs.UtilityWorld)
		v.announceWorlds()
		return
	}
	if name != "" || m.Method == "Page.createIsolatedWorld" {
		v.target.Spend()
	}
	if name != "" {
		v.target.GuardWorld(name)
	}
}

// guardStorage gives Playwright's world the guard after all, ahead of a call that reads or replaces the storage.
func (v *view) guardStorage(m *cdp.Message) {
	if m.Method != "Runtime.callFunctionOn" ||
		!bytes.Contains(m.Params, []byte("localStorage")) && !bytes.Contains(m.Params, []byte("sessionStorage")) {
		return
	}
	v.target.Send(m.Method, cdp.Object{
		"objectId":            gjson.GetBytes(m.Params, "objectId").Str,
		"functionDeclaration": `() => { if (!globalThis[Symbol.for("loaner")]) ` + v.client.hub.tabs.Guard + "}",
	}, nil)
}

// announceWorlds tells the client of the contexts of Playwright's world, once it has said what it calls that.
func (v *view) announceWorlds(created ...json.RawMessage) {
	if v.unannounced = append(v.unannounced, created...); v.utilityName == "" {
		return
	}
	for _, params := range v.unannounced {
		v.client.emit(v.id, "Runtime.executionContextCreated", rename(params, tabs.UtilityWorld, v.utilityName))
	}
	v.unannounced = nil
}

func rename(params json.RawMessage, from, to string) json.RawMessage {
	return bytes.Replace(params, []byte(strconv.Quote(from)), []byte(strconv.Quote(to)), 1)
}

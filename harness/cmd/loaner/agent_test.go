//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/harness/internal/harnesstest"
)

type object = map[string]any

// agent speaks to Playwright's MCP server as a coding agent does.
type agent struct {
	*process
	lastID int
}

func startAgent(t *testing.T, p project, flags ...string) *agent {
	args := append(append([]string{"exec"}, flags...), "--", filepath.Join(p.dir, "node_modules/.bin/playwright-mcp"))
	a := &agent{process: p.start(t, args...)}
	a.call("initialize", object{
		"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"},
	})
	a.send(object{"method": "notifications/initialized"})
	return a
}

func (a *agent) send(message object) {
	message["jsonrpc"] = "2.0"
	require.NoError(a.t, json.NewEncoder(a.in).Encode(message))
}

func (a *agent) call(method string, params object) gjson.Result {
	a.t.Helper()
	a.lastID++
	id := fmt.Sprintf("call-%d.", a.lastID)
	a.send(object{"id": id, "method": method, "params": params})
	a.await(id + "\"}\n") // the id ends its line
	for line := range strings.Lines(a.out.String()) {
		if gjson.Get(line, "id").Str == id {
			return gjson.Get(line, "result")
		}
	}
	return gjson.Result{}
}

// use calls a tool, and returns what the agent reads.
func (a *agent) use(tool string, arguments object) string {
	a.t.Helper()
	return a.call("tools/call", object{"name": "browser_" + tool, "arguments": arguments}).Get("content.0.text").Str
}

func TestAnAgentGoesOnAfterARefusal(t *testing.T) {
	p := siteProject(t)
	harnesstest.NPM(t, p.dir, "install", "--prefix", ".", "@playwright/mcp@0.0.86")
	a := startAgent(t, p, "--continue", "--writes", "profile", "--max-writes", "1")
	open := func(path string) string { return a.use("navigate", object{"url": p.site.URL + path}) }

	// A form's refusal is the page that it leads to.
	open("/invoices/1")
	assert.Contains(t, a.use("click", object{"target": "text=Send invoice"}), "403")
	assert.Contains(t, a.use("snapshot", object{}), "refused POST "+p.site.URL+"/invoices/1/send")

	// A script's refusal is in the console, whatever the page makes of it.
	open("/customers")
	a.use("select_option", object{"target": "#customer-101 select", "values": []string{"enterprise"}})
	console := a.use("console_messages", object{"level": "error"})
	assert.Contains(t, console, "refused PATCH "+p.site.URL+"/api/customers/101")
	assert.Contains(t, console, "; to allow it, use --writes customer")
	assert.Contains(t, a.err.String(), "refused PATCH", "the person reads it at once too")
	assert.Contains(t, a.use("evaluate", object{
		"function": `() => fetch("/api/customers/102?why=€", { method: "DELETE", body: '{"a":"<b>€\\n"}' }).then((r) => r.text())`,
	}), "refused DELETE")

	// So is an address outside the application.
	a.use("navigate", object{"url": strings.Replace(p.site.URL, "127.0.0.1", "localhost", 1)})
	assert.Contains(t, a.use("snapshot", object{}), "is not one of the application's origins")
	assert.Contains(t, a.use("evaluate", object{"function": `() => "origin " + origin`}), "origin null")
	require.Empty(t, p.site.Requests())

	open("/settings/profile")
	a.use("type", object{"target": "#display_name", "text": "Edited", "submit": true})
	require.Equal(t, "Edited", p.displayName(t))

	// A stop ends the loan, while the server still runs.
	a.use("type", object{"target": "#display_name", "text": "Over the budget", "submit": true})
	a.await(undone)
	p.requireRestored(t)
	assert.Contains(t, open("/me"), "Error")
	assert.Contains(t, a.finish(3).err, "stopped (budget)")
	assert.Len(t, p.site.Requests(), 2, "the edit and its undo")
}

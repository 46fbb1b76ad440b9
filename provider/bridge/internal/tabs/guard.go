package tabs

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
)

// maxReportedBody bounds the body in a Network event. The gate reads bodies from the Fetch domain, which has no bound.
const maxReportedBody = 8 << 20

var (
	enableNetwork = cdp.Do("Network.enable", cdp.Object{"maxPostDataSize": maxReportedBody})
	bypassWorkers = cdp.Do("Network.setBypassServiceWorker", cdp.Object{"bypass": true})
)

// attachTo has Chrome attach to t's new children of these kinds, and keep each paused.
func attachTo(kinds ...string) cdp.Command {
	var filter []cdp.Object
	for _, kind := range kinds {
		filter = append(filter, cdp.Object{"type": kind})
	}
	return cdp.Do("Target.setAutoAttach", cdp.Object{
		"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter,
	})
}

// networkCommands keep a target's requests from service workers, which serve the person's tabs too and so are not
// behind the gate.
//
// A page that bypasses them gets nothing from Chrome's memory cache. But Network.disable lifts the bypass only in the
// page, and leaves it on the browser's navigations. No document then begins under a worker, of whatever origin, and
// one can only take it over later. For that it has to start, and [Target.holdServiceWorker] comes first.
func networkCommands(cached bool) []cdp.Command {
	if !cached {
		return []cdp.Command{enableNetwork, bypassWorkers, attachTo("iframe", worker)}
	}
	return []cdp.Command{
		bypassWorkers, cdp.Do("Network.disable", nil), enableNetwork, attachTo("iframe", worker, "service_worker"),
	}
}

// holdServiceWorker lets a service worker of one of the tab's origins run, once the page bypasses it.
func (t *Target) holdServiceWorker(sessionID string) {
	t.Send(bypassWorkers.Method, bypassWorkers.Params, func(_ json.RawMessage, err error) {
		t.checkGuarded(bypassWorkers, err)
		// A worker that is let go before it has answered stays paused, and the person's tab waits for it.
		t.Conn.Send(sessionID, "Runtime.runIfWaitingForDebugger", nil, func(json.RawMessage, error) {
			t.Send("Target.detachFromTarget", cdp.Object{"sessionId": sessionID}, nil)
		})
	})
}

// guardCommands put a target behind the gate. They go first, and Chrome runs a session's commands in order.
// Only a blank tab may ask to keep the memory cache.
func (t *Target) guardCommands(cached bool) []cdp.Command {
	binding := cdp.Do("Runtime.addBinding", cdp.Object{"name": scripts.Binding})
	if t.Kind == worker { // its requests are held on the session of its page
		runGuard := cdp.Do("Runtime.evaluate", cdp.Object{"expression": t.set.Guard})
		return append(networkCommands(false), binding, runGuard)
	}
	commands := []cdp.Command{
		cdp.Do("Fetch.enable", cdp.Object{"handleAuthRequests": true}), cdp.Do("Page.enable", nil),
	}
	// A new window has no context for the binding until the script has run in it.
	commands = slices.Concat(commands, networkCommands(cached), []cdp.Command{t.guardScript(""), binding})
	if !t.owner.Listens() {
		commands = append(commands, cdp.Do("Runtime.enable", nil))
	}
	if t.Kind == Page {
		commands = append(commands, cdp.Do("Page.setPrerenderingAllowed", cdp.Object{"isAllowed": false}),
			// A background tab gets no animation frames otherwise, and clicks wait for them.
			cdp.Do("Emulation.setFocusEmulationEnabled", cdp.Object{"enabled": true}))
	}
	return commands
}

func (t *Target) guardScript(world string) cdp.Command {
	params := cdp.Object{"source": t.set.Guard, "runImmediately": true}
	if world != "" {
		params["worldName"] = world
	}
	return cdp.Do("Page.addScriptToEvaluateOnNewDocument", params)
}

// GuardWorld gives an isolated world the guard, as it has its own WebSocket and the like.
func (t *Target) GuardWorld(name string) {
	if !t.worlds[name] {
		t.worlds[name] = true
		t.Post(t.guardScript(name))
	}
}

// guard sends the guard commands to a paused target.
func (t *Target) guard() {
	for _, c := range t.guardCommands(false) {
		t.Send(c.Method, c.Params, func(_ json.RawMessage, err error) { t.checkGuarded(c, err) })
	}
}

// checkGuarded closes the tab if a guard command has failed. It takes the lock.
func (t *Target) checkGuarded(c cdp.Command, err error) {
	if err != nil && !cdp.TargetGone(err) {
		t.set.Monitor.Do(func() { t.lose(fmt.Sprintf("a %s could not be guarded (%s: %v)", t.Kind, c.Method, err)) })
	}
}

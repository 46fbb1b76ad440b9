package bridge

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// view is a client's protocol session on a target. The extension has one attachment to a tab, so all views share it.
type view struct {
	id     string
	client *client
	target *target
	// parent is the session that announced this one.
	parent string
	// domains are the ones that a second view of a target has enabled. The first view has nil, and hears all.
	domains    map[string]bool
	autoAttach bool
	resumes    bool     // whether the client resumes the children that it is given
	routing    *routing // set while the view has Fetch enabled
	// utilityName is the client's name for Playwright's world, and unannounced its contexts from before that was known.
	utilityName string
	unannounced []json.RawMessage
}

// attach gives the client a new view of t, and announces it on the session parent.
func (c *client) attach(t *target, parent string) *view {
	v := &view{id: c.session.newID("view"), client: c, target: t, parent: parent}
	if len(t.views) > 0 {
		v.domains = map[string]bool{}
	}
	c.views[v.id] = v
	t.views = append(t.views, v)
	c.emit(parent, "Target.attachedToTarget", cdp.Object{"sessionId": v.id, "targetInfo": t.info(), "waitingForDebugger": t.waiting})
	return v
}

func (c *client) detach(id string) {
	v := c.views[id]
	if v == nil {
		return
	}
	for _, child := range c.views {
		if child.parent == id {
			c.detach(child.id)
		}
	}
	delete(c.views, id)
	v.target.views = slices.DeleteFunc(v.target.views, func(other *view) bool { return other == v })
	v.stopRouting()
	c.emit(v.parent, "Target.detachedFromTarget", cdp.Object{"sessionId": id, "targetId": v.target.TargetID})
}

func (v *view) hears(method string) bool {
	domain, _, _ := strings.Cut(method, ".")
	return v.domains == nil || v.domains[domain]
}

// command answers, refuses or forwards a command to a page, frame or worker.
func (v *view) command(m *cdp.Message) {
	c, t, s := v.client, v.target, v.client.session
	domain, name, _ := strings.Cut(m.Method, ".")
	if v.domains != nil && (name == "enable" || name == "disable") {
		v.domains[domain] = name == "enable"
	}
	switch {
	case domain == "Fetch":
		v.routeCommand(m)
	case domain == "Target" || domain == "Browser":
		v.targetCommand(m)
	case cookieCommands[m.Method]:
		c.replyLater(m, func() (any, error) { return s.cookies.command(s.ctx, m) })
	case ignoredCommands[m.Method], name == "disable" && v.domains != nil && sharedDomains[domain]:
		c.reply(m, nil, nil)
	case t.kind == "page" && guardHas[m.Method] && len(m.Params) <= len("{}"):
		c.reply(m, nil, nil)
	case m.Method == "Runtime.runIfWaitingForDebugger" && t == t.tab:
		t.resume()
		c.reply(m, nil, nil)
	case m.Method == "Page.close":
		t.tab.closeAfterAsking()
		c.reply(m, nil, nil)
	default:
		if err := t.check(m); err != nil {
			c.reply(m, nil, err)
			return
		}
		v.forward(m)
	}
}

func (v *view) forward(m *cdp.Message) {
	t, s := v.target, v.client.session
	v.prepareWorld(m)
	if m.Method == "Runtime.runIfWaitingForDebugger" {
		t.waiting = false
	}
	awaitsReplay := m.Method == "Page.getFrameTree" && t.replay
	reply := func(result json.RawMessage, err error) {
		if awaitsReplay && err == nil {
			result = beforeFirstDocument(result)
		}
		if strings.HasPrefix(m.Method, "Page.addScriptToEvaluateOn") && param(m, "source")+param(m, "scriptSource") != "" {
			s.locked(func() { t.clientScripts[gjson.GetBytes(result, "identifier").Str] = true })
		}
		if err != nil && m.Method == "Security.setIgnoreCertificateErrors" { // extensions may not
			s.gate.Notice(Note, "IgnoreHttpsErrors has no effect: trust the certificate in the browser, or for a managed one set LOANER_BROWSER_ARGS=--ignore-certificate-errors")
			err = nil
		}
		v.client.reply(m, result, err)
	}
	send := func() { t.send(m.Method, m.Params, reply) }
	if m.Method == "Page.navigate" {
		send = func() { t.navigate(m, reply) }
	}
	if !leavingCommands[m.Method] || !s.busy(t.tab) {
		send()
		return
	}
	go func() {
		s.awaitWrites(t.tab)
		s.locked(send)
	}()
}

// beforeFirstDocument rewrites a held popup's frame tree to that of a tab which has loaded nothing yet.
func beforeFirstDocument(tree json.RawMessage) json.RawMessage {
	frame, _ := gjson.GetBytes(tree, "frameTree.frame").Value().(map[string]any)
	if frame == nil {
		return tree
	}
	frame["url"] = ":"
	delete(frame, "unreachableUrl")
	return cdp.Encode(cdp.Object{"frameTree": cdp.Object{"frame": frame}})
}

func (v *view) targetCommand(m *cdp.Message) {
	c := v.client
	switch {
	case m.Method == "Target.setAutoAttach":
		v.resumes = flag(m, "waitForDebuggerOnStart")
		if on := flag(m, "autoAttach"); on != v.autoAttach {
			v.autoAttach = on
			for _, child := range v.target.children {
				if on {
					c.attach(child, v.id)
				}
			}
		}
		c.reply(m, nil, nil)
	case m.Method == "Target.getTargetInfo" && param(m, "targetId") == "":
		c.reply(m, cdp.Object{"targetInfo": v.target.info()}, nil)
	default:
		c.browserCommand(m)
	}
}

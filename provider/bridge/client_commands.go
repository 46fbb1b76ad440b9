package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// browserCommand answers a command to the browser itself. None of them reaches the real one.
func (c *client) browserCommand(m *cdp.Message) {
	s := c.session
	switch m.Method {
	case "Target.createTarget":
		c.createTarget(m)
	case "Target.setAutoAttach":
		c.setAutoAttach(m)
	case "Target.closeTarget":
		if t := c.find(param(m, "targetId")); t == nil || t != t.tab {
			c.reply(m, nil, errNoTarget)
		} else {
			c.closeTabs(m, cdp.Object{"success": true}, t)
		}
	case "Target.disposeBrowserContext":
		id := param(m, "browserContextId")
		delete(c.contexts, id)
		c.closeTabs(m, nil, slices.DeleteFunc(c.tabs(), func(t *target) bool { return t.context != id })...)
	case "Browser.close":
		c.reply(m, nil, nil)
		c.socket.Close(errors.New("closed by the client"))
	case "Storage.getCookies", "Storage.setCookies", "Storage.clearCookies":
		c.replyLater(m, func() (any, error) { return s.cookies.command(s.ctx, m) })
	default:
		result, err := c.answer(m)
		c.reply(m, result, err)
	}
}

// answer handles the browser commands that need no waiting.
func (c *client) answer(m *cdp.Message) (any, error) {
	s := c.session
	switch m.Method {
	case "Browser.getVersion":
		// The driver's hook for API requests finds the session in the revision.
		return cdp.Object{
			"protocolVersion": "1.3", "product": s.browser.product, "userAgent": s.browser.userAgent,
			"revision": s.URL(), "jsVersion": "",
		}, nil
	case "Target.setDiscoverTargets":
		c.discover = flag(m, "discover")
	case "Target.getTargets":
		infos := []cdp.Object{}
		for _, tab := range c.tabs() {
			infos = append(infos, tab.info())
		}
		return cdp.Object{"targetInfos": infos}, nil
	case "Target.getTargetInfo":
		return c.targetInfo(param(m, "targetId"))
	case "Target.attachToBrowserTarget":
		id := s.newID("browser")
		c.aliases[id] = true
		return cdp.Object{"sessionId": id}, nil
	case "Target.attachToTarget":
		t := c.find(param(m, "targetId"))
		if t == nil {
			return nil, errNoTarget
		}
		return cdp.Object{"sessionId": c.attach(t, m.SessionID).id}, nil
	case "Target.detachFromTarget":
		c.detach(param(m, "sessionId"))
	case "Target.createBrowserContext":
		if param(m, "proxyServer") != "" {
			return nil, errors.New("Loaner: a context cannot have its own proxy, as it is a group of tabs in one profile; set the proxy in the browser") //nolint:staticcheck // starts with a name
		}
		id := s.newID("context")
		c.contexts[id] = downloadBehavior{}
		return cdp.Object{"browserContextId": id}, nil
	case "Target.getBrowserContexts":
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(c.contexts)), func(id string) bool { return id == defaultContext })
		return cdp.Object{"browserContextIds": ids}, nil
	case "Browser.setDownloadBehavior":
		c.contexts[cmp.Or(param(m, "browserContextId"), defaultContext)] = downloadBehavior{param(m, "behavior"), param(m, "downloadPath")}
	case "Browser.cancelDownload":
		if cancel := s.downloads[param(m, "guid")]; cancel != nil {
			cancel()
		}
	case "Browser.getWindowForTarget", "Browser.getWindowBounds":
		// Tests share a window, so its size stays. Emulation sets the viewport.
		bounds := cdp.Object{"left": 0, "top": 0, "width": 1300, "height": 900, "windowState": "normal"}
		return cdp.Object{"windowId": 1, "bounds": bounds}, nil
	case "Browser.setWindowBounds", "Browser.resetPermissions", "Target.activateTarget", "Runtime.runIfWaitingForDebugger":
	default:
		return nil, unavailable(m.Method)
	}
	return nil, nil
}

func (c *client) setAutoAttach(m *cdp.Message) {
	s, tabs := c.session, c.tabs()
	first := !c.autoAttach && len(tabs) == 0
	c.autoAttach = flag(m, "autoAttach")
	for _, tab := range tabs {
		if c.autoAttach && len(tab.views) == 0 {
			c.attach(tab, "")
		}
	}
	if !c.autoAttach || !first || !s.terms.FirstTab {
		c.reply(m, nil, nil)
		return
	}
	c.replyLater(m, func() (any, error) {
		_, err := s.openTab(c, defaultContext, blankURL)
		return nil, err
	})
}

func (c *client) targetInfo(id string) (any, error) {
	if id == "" {
		return cdp.Object{"targetInfo": cdp.Object{"targetId": "browser", "type": "browser", "title": "", "url": "", "attached": true}}, nil
	}
	if t := c.find(id); t != nil {
		return cdp.Object{"targetInfo": t.info()}, nil
	}
	return nil, errNoTarget
}

// find returns one of the client's tabs, or a frame or worker in one.
func (c *client) find(id string) *target {
	for _, tab := range c.tabs() {
		if t := tab.find(id); t != nil {
			return t
		}
	}
	return nil
}

func (c *client) createTarget(m *cdp.Message) {
	s := c.session
	context, address := cmp.Or(param(m, "browserContextId"), defaultContext), cmp.Or(param(m, "url"), blankURL)
	if _, ok := c.contexts[context]; !ok {
		c.reply(m, nil, fmt.Errorf("no browser context %q", context))
		return
	}
	if err := checkDestination(address); err != nil {
		c.reply(m, nil, err)
		return
	}
	c.replyLater(m, func() (any, error) {
		tab, err := s.openTab(c, context, address)
		if err != nil {
			return nil, err
		}
		return cdp.Object{"targetId": tab.TargetID}, nil
	})
}

// closeTabs closes tabs once their writes have been answered, then replies to m.
func (c *client) closeTabs(m *cdp.Message, result any, tabs ...*target) {
	s := c.session
	c.replyLater(m, func() (any, error) {
		s.settleTabs(tabs)
		s.locked(func() {
			for _, tab := range tabs {
				s.retire(tab)
			}
		})
		for _, tab := range tabs {
			<-tab.gone
		}
		return result, nil
	})
}

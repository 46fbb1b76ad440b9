package provider

import (
	"sync"

	"github.com/loaner/loaner/provider/bridge"
)

// connections holds the process's connection to each browser that it does not own.
var connections sync.Map

type connection struct {
	mu      sync.Mutex
	browser *bridge.Browser
}

// connected returns the live connection for key, and makes one with connect if there is none.
func connected(key string, connect func() (*bridge.Browser, error)) (*bridge.Browser, error) {
	entry, _ := connections.LoadOrStore(key, &connection{})
	c := entry.(*connection)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.browser != nil {
		select {
		case <-c.browser.Done():
		default:
			return c.browser, nil
		}
	}
	var err error
	c.browser, err = connect()
	return c.browser, err
}

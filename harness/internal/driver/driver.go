package driver

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/mxschmitt/playwright-go"
)

var (
	mu      sync.Mutex
	running *playwright.Playwright
)

// Start returns the process's driver, and starts it if need be. It exits when this process does.
func Start() (*playwright.Playwright, error) {
	mu.Lock()
	defer mu.Unlock()
	if running != nil {
		return running, nil
	}
	i, err := Install()
	if err != nil {
		return nil, err
	}
	pw, err := playwright.Run(options(i.dir))
	if err != nil {
		return nil, fmt.Errorf("start Playwright %s with %s: %w", i.Version, i.Node, err)
	}
	running = pw
	return pw, nil
}

// Connect attaches Playwright to a DevTools URL. A driver that has died is replaced.
func Connect(url string) (playwright.Browser, error) {
	browser, err := connect(url)
	if errors.Is(err, playwright.ErrTargetClosed) {
		browser, err = connect(url)
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), url, "the bridge"))
	}
	return browser, nil
}

func connect(url string) (playwright.Browser, error) {
	pw, err := Start()
	if err != nil {
		return nil, err
	}
	browser, err := pw.Chromium.ConnectOverCDP(url)
	if errors.Is(err, playwright.ErrTargetClosed) && !alive(pw) {
		mu.Lock()
		defer mu.Unlock()
		if running == pw {
			running = nil
			go pw.Stop() //nolint:errcheck // only reaps it
		}
	}
	return browser, err
}

func alive(pw *playwright.Playwright) bool {
	client, err := pw.Request.NewContext()
	return err == nil && client.Dispose() == nil
}

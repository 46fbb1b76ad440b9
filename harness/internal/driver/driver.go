package driver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mxschmitt/playwright-go"
)

const (
	startTimeout = 2 * time.Minute
	maxPrinted   = 2000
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
	running, err = i.run()
	return running, err
}

// run starts the driver. If that fails, the error has what Node printed.
func (i Installation) run() (*playwright.Playwright, error) {
	output, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	printed := make(chan []byte, 1)
	go func() {
		defer output.Close()
		text, _ := io.ReadAll(io.LimitReader(output, maxPrinted))
		printed <- text
		_, _ = io.Copy(io.Discard, output)
	}()
	settings := options(i.dir)
	settings.Stderr = stderr
	pw, err := within(startTimeout, func() (*playwright.Playwright, error) { return playwright.Run(settings) })
	_ = stderr.Close() // the driver has its own copy
	if err != nil {
		text, _ := within(time.Second, func() ([]byte, error) { return <-printed, nil })
		return nil, fmt.Errorf("start Playwright %s with %s: %w\n%s", i.Version, i.Node, err, text)
	}
	return pw, nil
}

// within gives up on work after limit. playwright-go offers no way to cancel it.
func within[T any](limit time.Duration, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-time.After(limit):
		return *new(T), fmt.Errorf("it did not finish within %s", limit)
	}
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

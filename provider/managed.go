package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path/filepath"

	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/extension"
	"github.com/loaner/loaner/provider/internal/chrome"
	"github.com/loaner/loaner/provider/internal/timeout"
)

// Managed starts browsers on throwaway profiles, with the same extension that a person loads.
// Each ends with this process, however that ends.
type Managed struct {
	// Executable is the browser to start. The default is that of [FindBrowser].
	Executable string
	// Headed shows the browser's windows.
	Headed bool
	// Args are further command-line flags.
	Args []string
}

// Browsers implements [Provider]. No managed browser is logged in to begin with.
func (Managed) Browsers(context.Context, bridge.App) ([]*bridge.Browser, error) { return nil, nil }

// Launch implements [Launcher]. Closing the result ends the browser.
func (m Managed) Launch(ctx context.Context, app bridge.App) (b *bridge.Browser, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout.Launch)
	defer cancel()
	if m.Executable == "" {
		if m.Executable, err = FindBrowser(); err != nil {
			return nil, err
		}
	}
	config := extension.Config{Name: "managed", Secret: rand.Text(), Origins: app.Origins, Throwaway: true}
	listener, err := bridge.Listen(ctx, config)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	config.Port = listener.Port()

	if app.IgnoreHTTPSErrors {
		m.Args = append([]string{"--ignore-certificate-errors"}, m.Args...)
	}
	process, err := chrome.Start(m.Executable, m.Headed, m.Args)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", m.Executable, err)
	}
	dir := filepath.Join(process.Dir, "extension")
	if err = config.Install(dir); err == nil {
		err = process.LoadExtension(ctx, dir)
	}
	var pipe io.ReadWriteCloser
	if chrome.Watched {
		pipe = process
	}
	if err == nil {
		b, err = listener.Accept(ctx, pipe)
	}
	if err != nil {
		process.Stop()
		return nil, fmt.Errorf("%s did not start with Loaner's extension (Chromium 126 or newer is needed): %w%s",
			m.Executable, err, process.Output())
	}
	go func() {
		<-b.Done()
		process.Stop()
	}()
	return b, nil
}

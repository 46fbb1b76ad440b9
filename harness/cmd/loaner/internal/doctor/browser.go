package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
)

func (e *exam) checkBrowser(ctx context.Context) (detail string, err error) {
	if e.lender, err = loan.NewLender(loan.Config{Policy: e.policy}); err != nil {
		return "", err
	}
	switch p := e.lender.Provider.(type) {
	case provider.Managed:
		path, err := provider.FindBrowser()
		return "managed: " + path, err
	case provider.Paired:
		if e.pairings, err = provider.Pairings(p.Home); err != nil {
			return "", err
		}
		e.pairings = slices.DeleteFunc(e.pairings, func(p provider.Pairing) bool { return !p.Complete() })
		if len(e.pairings) == 0 {
			return "", errors.New("no browser is paired")
		}
		return "paired: " + strings.Trim(fmt.Sprint(e.pairings), "[]"), nil
	default:
		e.browsers, err = p.Browsers(ctx, e.lender.App)
		return "remote", err
	}
}

// checkExtension connects, which also brings an old extension up to date.
func (e *exam) checkExtension(ctx context.Context) (detail string, err error) {
	switch p := e.lender.Provider.(type) {
	case provider.Managed:
		browser, err := p.Launch(ctx, e.lender.App)
		if err != nil {
			return "", err
		}
		e.browsers = append(e.browsers, browser)
	case provider.Paired:
		if e.browsers, err = p.Browsers(ctx, e.lender.App); errors.Is(err, bridge.ErrPortBusy) {
			e.portErr = err
			return "installed, but it cannot be asked without the port", nil
		} else if err != nil {
			return "", err
		}
	default:
		return "a remote browser has none", nil
	}
	var builds []string
	for _, b := range e.browsers {
		build := b.Installation().Build
		builds = append(builds, fmt.Sprintf("build %s, up to date, in %s (%s)", build, b.Name(), b.Version()))
	}
	return strings.Join(builds, "; "), nil
}

func (e *exam) checkBridge(ctx context.Context) (string, error) {
	if e.portErr != nil {
		return "", e.portErr
	}
	detail := "connected"
	for _, b := range e.browsers {
		i := slices.IndexFunc(e.pairings, func(p provider.Pairing) bool { return p.Name == b.Name() })
		if i < 0 {
			continue
		}
		status, err := b.Status(ctx)
		if err != nil {
			return "", err
		}
		detail += fmt.Sprintf("; %s on 127.0.0.1:%d, with %d tests running",
			b.Name(), e.pairings[i].Port, len(status.Tests))
	}
	return detail, nil
}

func (e *exam) closeBrowsers() {
	for _, b := range e.browsers {
		b.Close()
	}
	e.browsers = nil
}

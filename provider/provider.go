// Package provider says where a test's browser comes from: the person's own ([Paired]), one started for the run
// ([Managed]), or one behind a DevTools URL ([Remote]). All of them work through the same gate.
package provider

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge"
)

// Provider supplies browsers. It is called for every test, so it keeps its connections.
type Provider interface {
	// Browsers returns the browsers that may already be logged in to app.
	// A test gets one that is logged in as an account that it may use.
	Browsers(ctx context.Context, app bridge.App) ([]*bridge.Browser, error)
}

// Launcher is a Provider that can also supply a browser in which nobody is logged in.
// The harness logs it in as one account and keeps it for the rest of the process.
type Launcher interface {
	Provider
	Launch(ctx context.Context, app bridge.App) (*bridge.Browser, error)
}

// ManagedFromEnv returns the managed provider as LOANER_HEADED and LOANER_BROWSER_ARGS shape it.
func ManagedFromEnv() Managed {
	return Managed{Headed: os.Getenv("LOANER_HEADED") == "1", Args: strings.Fields(os.Getenv("LOANER_BROWSER_ARGS"))}
}

// Default returns the provider that LOANER_PROVIDER names. Without it, that is the paired browsers under home
// if there are any and CI is not set, and otherwise a managed one.
func Default(home string) (Provider, error) {
	managed := ManagedFromEnv()
	switch name := os.Getenv("LOANER_PROVIDER"); name {
	case "bridge":
		return Paired{Home: home}, nil
	case "managed":
		return managed, nil
	case "remote":
		return Remote{URL: os.Getenv("LOANER_REMOTE_URL")}, nil
	case "":
		if os.Getenv("CI") != "" {
			return managed, nil
		}
		pairings, err := Pairings(home)
		if slices.ContainsFunc(pairings, Pairing.Complete) {
			return Paired{Home: home}, err
		}
		return managed, err
	default:
		return nil, fmt.Errorf("LOANER_PROVIDER is %q; set it to bridge, managed or remote", name)
	}
}

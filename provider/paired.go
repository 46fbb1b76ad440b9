package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/extension"
	"github.com/loaner/loaner/provider/internal/timeout"
)

// ErrNotConnected means that a paired browser's extension did not answer.
var ErrNotConnected = errors.New("is not connected")

// absent holds when each pairing last failed to answer, so that a closed browser does not delay every test.
var absent sync.Map

// Paired provides the person's own browsers, as paired under Home. LOANER_PROVIDER calls it "bridge".
type Paired struct{ Home string }

// Browsers implements [Provider]. It fails only if none of the browsers paired for app is connected.
func (p Paired) Browsers(ctx context.Context, app bridge.App) ([]*bridge.Browser, error) {
	pairings, err := Pairings(p.Home)
	if err != nil {
		return nil, err
	}
	pairings = slices.DeleteFunc(pairings, func(p Pairing) bool { return !p.Complete() || !p.covers(app.Origins) })
	if len(pairings) == 0 {
		return nil, fmt.Errorf(
			"no browser is paired for %s; run `loaner pair` in this project, or set LOANER_PROVIDER=managed",
			app.BaseURL)
	}
	present := slices.DeleteFunc(slices.Clone(pairings), func(p Pairing) bool {
		since, ok := absent.Load(p.dir)
		return ok && time.Since(since.(time.Time)) < timeout.Absent
	})
	if len(present) > 0 {
		pairings = present
	}
	browsers, failures := make([]*bridge.Browser, len(pairings)), make([]error, len(pairings))
	var group sync.WaitGroup
	for i, pairing := range pairings {
		group.Go(func() {
			browsers[i], failures[i] = connected(pairing.dir+pairing.secret, func() (*bridge.Browser, error) {
				return pairing.Connect(ctx)
			})
			if absent.Delete(pairing.dir); failures[i] != nil {
				absent.Store(pairing.dir, time.Now())
			}
		})
	}
	group.Wait()
	if browsers = slices.DeleteFunc(browsers, func(b *bridge.Browser) bool { return b == nil }); len(browsers) == 0 {
		return nil, errors.Join(failures...)
	}
	return browsers, nil
}

func (p Pairing) covers(origins []string) bool {
	sites := extension.Sites(p.Origins)
	isMissing := func(site string) bool { return !slices.Contains(sites, site) }
	return !slices.ContainsFunc(extension.Sites(origins), isMissing)
}

// Connect waits briefly for the paired browser. An extension of another Loaner version is replaced and reloaded.
// The caller closes the connection.
func (p Pairing) Connect(ctx context.Context) (*bridge.Browser, error) {
	b, err := p.connect(ctx, timeout.Dial)
	if err == nil && !b.Installation().Trusted {
		b.Close()
		return nil, fmt.Errorf("browser %q has no record of the pairing; run `loaner pair` again", p.Name)
	}
	return b, err
}

// connect waits up to patience for the extension, or with 0 for as long as ctx lasts.
func (p Pairing) connect(ctx context.Context, patience time.Duration) (*bridge.Browser, error) {
	turnCtx, cancel := context.WithTimeout(ctx, timeout.Port)
	defer cancel()
	listener, err := bridge.Listen(turnCtx, p.config())
	if err != nil {
		return nil, fmt.Errorf("browser %q: %w; stop that program, or remove the pairing and pair again", p.Name, err)
	}
	defer listener.Close()
	b, err := p.accept(ctx, listener, patience)
	if err != nil || b.Installation().Build == p.config().Build() {
		return b, err
	}

	if err = p.config().Install(p.ExtensionDir()); err == nil {
		err = b.ReloadExtension(ctx)
	}
	b.Close()
	if err == nil {
		b, err = p.accept(ctx, listener, timeout.Reload)
	}
	if err == nil && b.Installation().Build != p.config().Build() {
		b.Close()
		err = errors.New("it still runs the old code")
	}
	if err != nil {
		return nil, fmt.Errorf("the extension in browser %q is from another version of Loaner, "+
			"and did not reload (%w); reload it at chrome://extensions",
			p.Name, err)
	}
	return b, nil
}

// accept takes the paired profile's connection. The same folder may have been loaded into another profile.
func (p Pairing) accept(ctx context.Context, listener *bridge.Listener, patience time.Duration) (*bridge.Browser, error) {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	for {
		b, err := listener.Accept(ctx, nil)
		if err != nil {
			return nil, fmt.Errorf("browser %q %w: "+
				"start it, and check at chrome://extensions that Loaner is loaded from %s and switched on; "+
				"or set LOANER_PROVIDER=managed",
				p.Name, ErrNotConnected, p.ExtensionDir())
		}
		if !p.Complete() || b.Installation().Profile == p.profile {
			return b, nil
		}
		b.Close()
	}
}

package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/credentials"
	"github.com/loaner/loaner/provider/bridge/internal/storage"
	"github.com/loaner/loaner/provider/lending"
)

// takeStock notes the cookies and service workers that the app has before the session's first tab.
func (s *Session) takeStock(ctx context.Context) error {
	helpers := s.browser.helpers
	home, err := helpers.For(ctx, s.tabs.Home)
	if err != nil {
		return err
	}
	var asking sync.WaitGroup
	var workerErr error
	asking.Go(func() { workerErr = home.Run(ctx, "hasServiceWorker", nil, &s.tabs.HasServiceWorker) })
	asking.Go(func() { s.prepareStorage(ctx) })
	s.tabs.Cookies, err = credentials.NewJar(ctx, helpers, s.terms.App)
	asking.Wait()
	return errors.Join(err, workerErr)
}

// prepareStorage readies the session for pages that store something, and for a login in sessionStorage.
func (s *Session) prepareStorage(ctx context.Context) {
	if s.terms.Login {
		return // all that it stores is to stay
	}
	// An origin's helper keeps track of its storage.
	s.gate.BeforeLoad = func(origin string) { _, _ = s.browser.helpers.For(s.ctx, origin) }
	s.gate.ReadAgain = func() { s.tabs.Storage.Changed(storage.Change{}, s.gate.Exchanges.Read()) }
	s.gate.HoldsAny = func(text string) (holds bool) {
		if home := s.browser.helpers.Existing(s.ctx, s.tabs.Home); home != nil {
			_ = home.Run(s.ctx, "holdsAny", []any{text, s.browser.lent.Entries(s.tabs.Home)}, &holds)
		}
		return holds
	}
	if s.browser.borrowSession(ctx, s.tabs.Home); len(s.browser.lent.Entries(s.tabs.Home)) > 0 {
		s.tabs.Guard, s.gate.Unspent = s.guard(s.tabs.Home), s.unspent
	}
}

// restore takes back what the tabs of a stopped session stored, but for renewed tokens.
func (s *Session) restore(ctx context.Context) (storage.Restored, error) {
	s.monitor.Do(func() {
		if lost := s.gate.Exchanges.Unfinished(); len(lost) > 0 {
			s.tabs.Storage.Changed(storage.Change{}, func(<-chan struct{}) []credentials.Exchange { return lost })
		}
	})
	return s.tabs.Storage.Restore(ctx, len(s.browser.all()) == 1)
}

// RestoreStorage puts back the storage and cookies that the tabs of a stopped session changed.
func (s *Session) RestoreStorage(ctx context.Context) error {
	restored, err := s.restore(ctx)
	for _, note := range restored.Notes {
		s.gate.Notice(lending.Kept, note)
	}
	if err = errors.Join(err, s.tabs.Cookies.Restore(ctx, restored.Cookies)); err != nil {
		return fmt.Errorf("the browser's storage was not put back: %w", err)
	}
	return nil
}

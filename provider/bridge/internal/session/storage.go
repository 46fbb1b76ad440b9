package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/credentials"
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
	s.tabs.Cookies, err = credentials.NewJar(ctx, helpers, s.terms.App)
	asking.Wait()
	// An origin's helper keeps the ledger of its storage.
	s.gate.BeforeLoad = func(origin string) { _, _ = helpers.For(s.ctx, origin) }
	return errors.Join(err, workerErr)
}

// RestoreStorage puts back the storage and cookies that the tabs of a stopped session changed.
func (s *Session) RestoreStorage(ctx context.Context) error {
	if err := errors.Join(s.restoreLedgers(ctx), s.tabs.Cookies.Restore(ctx)); err != nil {
		return fmt.Errorf("the browser's storage was not put back: %w", err)
	}
	return nil
}

// restoreLedgers puts back the localStorage and IndexedDB entries that the session's tabs changed.
func (s *Session) restoreLedgers(ctx context.Context) error {
	var origins, sent []string
	s.monitor.Do(func() { origins, sent = s.tabs.ChangedStorage(), s.gate.Sent() })
	var failures []error
	for _, origin := range origins {
		h := s.browser.helpers.Existing(ctx, origin)
		if h == nil {
			s.gate.Notice(lending.Note, "the storage of "+origin+" was changed in a frame, and was not put back")
			continue
		}
		var left []string
		request := cdp.Object{"loan": s.tabs.Loan, "sent": sent, "alone": len(s.browser.all()) == 1}
		failures = append(failures, h.Run(ctx, "restore", request, &left))
		for _, note := range left {
			s.gate.Notice(lending.Note, note)
		}
	}
	return errors.Join(failures...)
}

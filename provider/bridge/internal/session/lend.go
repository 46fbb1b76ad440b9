package session

import (
	"context"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
	"github.com/loaner/loaner/provider/bridge/internal/storage"
	"github.com/loaner/loaner/provider/bridge/internal/tabs"
	"github.com/loaner/loaner/provider/internal/timeout"
)

// borrowSession finds the sessionStorage that holds the login to origin, if one does: in the person's tabs, or in the
// tab that is logging a throwaway profile in. Without one, the last that was found is lent on.
func (b *Browser) borrowSession(ctx context.Context, origin string) {
	b.lent.Borrow(origin, func() map[string]string { return b.findSession(ctx, origin) })
}

func (b *Browser) findSession(ctx context.Context, origin string) (login map[string]string) {
	var found []map[string]string
	if b.Attended() {
		_ = b.Link.Extension.Call(ctx, "readSessions", cdp.Object{"origin": origin}, &found) // then none is lent
	}
	for _, tab := range b.tabsOf(func(s *Session) bool { return s.terms.Login }) {
		ctx, cancel := context.WithTimeout(ctx, timeout.Page)
		var answer struct {
			Result struct{ Value map[string]string }
		}
		read := cdp.Object{"expression": scripts.ReadSession(origin), "returnByValue": true}
		if tab.Call(ctx, "Runtime.evaluate", read, &answer) == nil && len(answer.Result.Value) > 0 {
			found = append(found, answer.Result.Value)
		}
		cancel()
	}
	if len(found) == 0 {
		return nil
	}
	if home, err := b.helpers.For(ctx, origin); err == nil {
		_ = home.Run(ctx, "findLogin", found, &login) // then none is lent
	}
	return login
}

// unspent swaps the tokens in body that have been renewed since they were lent: by the person's tab, or by a test in
// another process.
func (s *Session) unspent(body string, named bool) string {
	b, origin := s.browser, s.tabs.Home
	if named {
		b.borrowSession(s.ctx, origin)
	}
	if home := b.helpers.Existing(s.ctx, origin); home != nil {
		// After an error, it goes as the page made it.
		_ = home.Run(s.ctx, "unspent", []any{body, b.lent.History(origin), s.tabs.Loan}, &body)
	}
	return body
}

// spreadRenewal gives renewed tokens to the tabs whose sessionStorage has the spent ones.
func (b *Browser) spreadRenewal(ctx context.Context, origin string, renewed []storage.Renewal) {
	for _, tab := range b.tabsOf(func(s *Session) bool { return s.tabs.Home == origin }) {
		tab.Post(cdp.Do("Runtime.evaluate", cdp.Object{"expression": scripts.RenewSession(origin, renewed)}))
	}
	if b.Attended() {
		// A tab that cannot be reached has to log in again by itself.
		_ = b.Link.Extension.Call(ctx, "renewSessions", cdp.Object{"origin": origin, "renewed": renewed}, nil)
	}
}

func (b *Browser) tabsOf(wanted func(*Session) bool) (found []*tabs.Target) {
	for _, s := range b.all() {
		if wanted(s) {
			s.monitor.Do(func() { found = append(found, s.tabs.All()...) })
		}
	}
	return found
}

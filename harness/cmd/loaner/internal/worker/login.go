package worker

import (
	"fmt"
	"slices"

	"github.com/loaner/loaner/harness/internal/loan"
)

// asked is a storageState that a test or its config gives.
type asked struct {
	loan.State
	// Default says that the config gives it to every test. One with no login then leaves the lent login in place.
	Default bool
}

// accountOf returns the listed account that a test's loan should have for its state, or "".
func (s *server) accountOf(state *asked) (string, error) {
	if state == nil || !state.Default && !s.lender.Manages() {
		return "", nil
	}
	name, _, err := s.lender.Whose(s.ctx, state.State)
	if !slices.Contains(s.lender.Sandbox.Names(""), name) {
		name = ""
	}
	return name, err
}

// loginPage has the worker's Playwright carry out the policy's login steps, which spares starting a second one.
func (s *server) loginPage(url string) (loan.LoginPage, error) {
	page := func(action string, args ...string) (string, error) {
		answer, err := s.peer.call(s.ctx, "login", append([]string{url, action}, args...))
		text, _ := answer.(string)
		return text, err
	}
	_, err := page("open")
	return page, err
}

// venue says where a browser context or an API client is to be made.
type venue struct {
	// URL is that of a separate profile. Without it, a context is the lent browser's, and a client needs none.
	URL string `json:"url,omitempty"`
	// Own says that the state is used as it is. Otherwise there is a login, and Omit names what the state loses.
	Own  bool     `json:"own"`
	Omit []string `json:"omit"`
	// Guest says that the profile outlasts its loan.
	Guest bool `json:"guest"`
}

// venue finds the login that a state asks for.
func (s *server) venue(l *held, p params) (v venue, err error) {
	v.Guest = l.lasts == forWorker && l.MayTakeOver()
	// Two contexts that may each log in anew cannot share a profile.
	lendable := func(account string) bool {
		return p.Client && account == l.Account || l.Lends(account) && (!p.Crowded && !v.Guest || !l.MayTakeOver())
	}
	account := l.Account
	if p.State != nil && (!p.State.Default || !l.chosen) {
		name, live, err := s.lender.Whose(s.ctx, p.State.State)
		switch {
		case err != nil:
			return v, err
		case name == "" && p.State.Default, name == l.Account && lendable(name):
		case name == "" || live:
			v.Own = true
		case slices.Contains(l.Sandbox.Names(""), name):
			account = name
		default:
			return v, fmt.Errorf("the login of %q in storageState has ended, perhaps with the undo of the test that "+
				"made it; list that account in the policy, or add the table that holds logins to database.keep", name)
		}
	}
	// A test that has no state and logs in by itself expects a further context to be a visitor's.
	if v.Own = v.Own || p.Further && p.State == nil && !l.chosen && l.LoggedInItself(); v.Own {
		account = ""
	} else if p.State != nil {
		if v.Omit, err = l.LoginParts(s.ctx, p.State.State); err != nil {
			return v, err
		}
	}
	if v.Own && p.Client || lendable(account) {
		return v, nil
	}
	profile, err := l.Separate(s.ctx, account)
	if err != nil {
		return v, err
	}
	v.URL = profile.Session().URL()
	if s.profiles[v.URL] = profile; v.Guest {
		s.guests[v.URL] = profile
		l.Host(profile)
	}
	return v, nil
}

package link

import (
	"slices"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/lending"
)

// maxAttempts bounds the requests that are remembered. A second challenge follows the first at once.
const maxAttempts = 256

// Keyring holds the credentials for one browser. Its zero value has none. It is safe for concurrent use.
type Keyring struct {
	mu       sync.Mutex
	apps     map[string]lending.App // by base URL
	attempts []attempt
	refused  []string // logins
}

// attempt is a request that was given a login, which is an origin with its credentials.
type attempt struct{ request, login string }

// Add takes the credentials of app, if it has any.
func (k *Keyring) Add(app lending.App) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.apps == nil {
		k.apps = map[string]lending.App{}
	}
	if app.BasicAuth != nil {
		k.apps[app.BaseURL] = app
	}
}

// Answer returns the answer to a Fetch.authRequired event, and whether it gives credentials. Those that an origin has
// turned down are not given again, as that could lock the account.
func (k *Keyring) Answer(m *cdp.Message) (_ cdp.Command, given bool) {
	e := cdp.Read[cdp.AuthRequired](m)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, app := range k.apps {
		user := app.BasicAuth(e.AuthChallenge.Origin)
		if user == nil || e.AuthChallenge.Source == "Proxy" {
			continue
		}
		this := attempt{e.RequestID, e.AuthChallenge.Origin + " " + user.String()}
		if slices.Contains(k.refused, this.login) {
			continue
		}
		if slices.Contains(k.attempts, this) {
			k.refused = append(k.refused, this.login)
			continue
		}
		k.attempts = append(k.attempts[max(0, len(k.attempts)-maxAttempts):], this)
		password, _ := user.Password()
		answer := cdp.Object{"response": "ProvideCredentials", "username": user.Username(), "password": password}
		params := cdp.Object{"requestId": e.RequestID, "authChallengeResponse": answer}
		return cdp.Do("Fetch.continueWithAuth", params), true
	}
	return cdp.CancelAuth(e.RequestID), false
}

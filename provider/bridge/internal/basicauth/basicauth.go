// Package basicauth answers the HTTP challenges of apps whose credentials are known.
package basicauth

import (
	"slices"
	"sync"

	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// maxAnswered bounds the requests that are remembered. A second challenge follows the first at once.
const maxAnswered = 256

// Keyring holds the credentials for one browser. Its zero value has none. It is safe for concurrent use.
type Keyring struct {
	mu       sync.Mutex
	apps     map[string]lending.App // by base URL
	answered []string               // request ids
}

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

// Answer returns the answer to a Fetch.authRequired event, and whether it gives credentials. A request gets them once.
func (k *Keyring) Answer(m *cdp.Message) (_ cdp.Command, given bool) {
	e := cdp.Read[cdp.AuthRequired](m)
	k.mu.Lock()
	defer k.mu.Unlock()
	if e.AuthChallenge.Source == "Proxy" || slices.Contains(k.answered, e.RequestID) {
		return cdp.CancelAuth(e.RequestID), false
	}
	for _, app := range k.apps {
		if user := app.BasicAuth(e.AuthChallenge.Origin); user != nil {
			k.answered = append(k.answered[max(0, len(k.answered)-maxAnswered):], e.RequestID)
			password, _ := user.Password()
			answer := cdp.Object{"response": "ProvideCredentials", "username": user.Username(), "password": password}
			return cdp.Do("Fetch.continueWithAuth", cdp.Object{"requestId": e.RequestID, "authChallengeResponse": answer}), true
		}
	}
	return cdp.CancelAuth(e.RequestID), false
}

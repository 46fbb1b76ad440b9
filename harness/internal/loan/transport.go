package loan

import (
	"context"
	"net/http"
	"net/url"

	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// visitor is a transport by which the sandbox can also make the round trip to an identity provider.
type visitor struct {
	lending.Transport
	// stays keeps it from opening any page.
	stays bool
}

func (v visitor) Visit(
	ctx context.Context, pages []string, allows func(*gate.Request) bool, done func(context.Context) bool,
) {
	if v.stays {
		pages = nil
	}
	v.Transport.Visit(ctx, lending.Visit{
		Pages: pages, Allows: func(r *lending.Request) bool { return allows(toSandbox(r)) }, Done: done,
	})
}

// Reach returns the way for the sandbox to reach the app through b, outside any loan.
func (d *Lender) Reach(b *bridge.Browser) guard.Browser {
	return visitor{Transport: b.Transport(d.App)}
}

// basicAuth returns the answers to HTTP challenges: the test's credentials or else the policy's, and only for the
// app's origins. It returns nil if there are none.
func (d *Lender) basicAuth() func(origin string) *url.Userinfo {
	given := d.config.BasicAuth
	if given == nil {
		given = d.Policy.BasicAuth
	}
	if given == nil || given.Username == "" || given.Password == "" && given == d.Policy.BasicAuth {
		return nil // a variable is unset, as it may be where a person has typed the password
	}
	return func(origin string) *url.Userinfo {
		u, err := url.Parse(origin + "/")
		if err != nil ||
			!d.Sandbox.Harmless(&gate.Request{Method: http.MethodGet, URL: u, Kind: gate.Navigation}) {
			return nil
		}
		return url.UserPassword(given.Username, given.Password)
	}
}

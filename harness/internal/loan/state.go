package loan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/guard"
)

const (
	// stateMemory is how long Loaner remembers whose a saved login was.
	stateMemory = 30 * 24 * time.Hour
	// maxTokens bounds the stored values that are tried as a bearer token.
	maxTokens = 4
)

// State is a login as Playwright's storageState saves it.
type State struct {
	Cookies []struct{ Name, Value, Domain, Path string }
	Origins []struct {
		Origin       string
		LocalStorage []struct{ Name, Value string }
	}
}

// accountDomain has the cookie that names the account in the saved state of a lent browser, whose login stays hidden.
const accountDomain = "account.loaner.invalid"

// LoginParts returns the names of the state's cookies and stored values that could replace the lent login.
func (l *Loan) LoginParts(ctx context.Context, state State) ([]string, error) {
	header, err := l.session.Credentials(ctx, l.lender.probeURL())
	names := []string{}
	for _, c := range (&http.Request{Header: header}).Cookies() {
		names = append(names, c.Name)
	}
	for _, c := range state.Cookies {
		if c.Domain == accountDomain {
			names = append(names, c.Name)
		}
	}
	for _, stored := range state.Origins {
		for _, entry := range stored.LocalStorage {
			if token.MatchString(entry.Value) {
				names = append(names, entry.Name)
			}
		}
	}
	return names, err
}

// token matches a JSON Web Token anywhere, or a value that is one long word.
var token = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+|^"?[\w.~+/|-]{20,}=*"?$`)

// credentials returns the ways in which the state might log a request for the identity probe in.
func (d *Lender) credentials(state State) (ways []http.Header) {
	probe, _ := url.Parse(d.probeURL()) // the policy has been checked
	jar, _ := cookiejar.New(nil)        // which never fails
	for _, c := range state.Cookies {
		cookie := &http.Cookie{Name: c.Name, Value: c.Value, Path: c.Path}
		if strings.HasPrefix(c.Domain, ".") {
			cookie.Domain = c.Domain
		}
		jar.SetCookies(&url.URL{Scheme: probe.Scheme, Host: strings.TrimPrefix(c.Domain, ".")}, []*http.Cookie{cookie})
	}
	var pairs []string
	for _, c := range jar.Cookies(probe) {
		pairs = append(pairs, c.Name+"="+c.Value)
	}
	if len(pairs) > 0 {
		ways = append(ways, http.Header{"Cookie": {strings.Join(pairs, "; ")}})
	}
	for _, stored := range state.Origins {
		for _, entry := range stored.LocalStorage {
			found := strings.Trim(token.FindString(entry.Value), `"`)
			if found != "" && strings.HasPrefix(d.App.BaseURL+"/", stored.Origin+"/") && len(ways) < maxTokens {
				ways = append(ways, http.Header{"Authorization": {"Bearer " + found}})
			}
		}
	}
	return ways
}

// Whose returns who a saved state logs in, or "" for nobody. If the login has ended since Loaner last saw it, as it has
// when its row was undone, it returns who that was, and live is false.
func (d *Lender) Whose(ctx context.Context, state State) (name string, live bool, err error) {
	for _, c := range state.Cookies {
		if c.Domain == accountDomain {
			name, err = url.PathUnescape(c.Value)
			return name, false, err
		}
	}
	ways := d.credentials(state)
	folder := filepath.Join(d.home, "states")
	file := filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, d.App.BaseURL, ways))))
	known, _ := os.ReadFile(file) // then it is asked for
	for _, way := range ways {
		if name, err = d.Sandbox.Whose(ctx, d.direct(way)); errors.Is(err, guard.ErrLoggedOut) {
			continue
		} else if err != nil {
			return "", false, fmt.Errorf("storageState: %w", err)
		} else if len(known) > 0 {
			return string(known), true, nil // another worker's test may have renamed the account
		}
		forgetOld(folder)
		return name, true, errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(file, []byte(name), 0o600))
	}
	return string(known), false, nil
}

func forgetOld(folder string) {
	entries, _ := os.ReadDir(folder) // then there is nothing to forget
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > stateMemory {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // the next run tries again
		}
	}
}

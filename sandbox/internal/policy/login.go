package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/loaner/loaner/sandbox/gate"
)

// Names returns the listed accounts that have a role, or with "" all.
func (a *Rules) Names(role string) (names []string) {
	for _, account := range a.Policy.Accounts {
		if role == "" || account.Role == role {
			names = append(names, account.Name)
		}
	}
	return names
}

// Accounts returns the listed accounts that have this name and this role. "" stands for any.
func (a *Rules) Accounts(name, role string) ([]string, error) {
	names, where := a.Names(role), a.Source.Where("accounts")
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("no account in %s has the role %q", where, role)
	case name == "":
		return names, nil
	case slices.Contains(names, name):
		return []string{name}, nil
	case role != "" && slices.Contains(a.Names(""), name):
		return nil, fmt.Errorf("account %s does not have the role %q in %s", name, role, where)
	}
	return nil, fmt.Errorf("%q is not among the accounts in %s; %s", name, where, Nearest(name, names))
}

// LoginSteps returns the login page and the screens that log account in, with
// {account}, {password} and {totp} filled in. There are no steps where the
// policy gives none.
func (a *Rules) LoginSteps(account string) (page string, steps []LoginStep, err error) {
	i := slices.IndexFunc(a.Policy.Accounts, func(listed Account) bool { return listed.Name == account })
	if i < 0 {
		_, err := a.Accounts(account, "")
		return "", nil, errors.Join(err, fmt.Errorf("cannot log in as %q", account))
	}
	for _, key := range []string{"basic_auth.username", "basic_auth.password"} {
		if source := a.Source; source != nil && source.Unset[key] != nil {
			return "", nil, source.Unset[key]
		}
	}
	login := a.Policy.Login
	for n, step := range append([]LoginStep{{login.Fill, login.Click}}, login.Then...) {
		if len(step.Fill) == 0 && step.Click == "" {
			continue
		}
		path := "login.fill."
		if n > 0 {
			path = fmt.Sprintf("login.then.%d.fill.", n-1)
		}
		step.Fill = slices.Clone(step.Fill)
		for j := range step.Fill {
			if step.Fill[j].Value, err = a.loginValue(fmt.Sprint(path, j), step.Fill[j].Value, i); err != nil {
				return "", nil, err
			}
		}
		steps = append(steps, step)
	}
	return a.URL(login.Page), steps, nil
}

func (a *Rules) loginValue(path, template string, index int) (string, error) {
	source, account := a.Source, a.Policy.Accounts[index]
	if source != nil && source.Unset[path] != nil {
		return "", source.Unset[path]
	}
	values := []string{"{account}", cmp.Or(account.Login, account.Name)}
	for key, value := range map[string]string{"password": account.Password, "totp": account.TOTP} {
		at := fmt.Sprintf("accounts.%d.%s", index, key)
		switch {
		case !strings.Contains(template, "{"+key+"}"):
			continue
		case source != nil && source.Unset[at] != nil:
			return "", source.Unset[at]
		case value == "":
			return "", source.Errorf(at, "the login uses {%s}, and account %s has none", key, account.Name)
		case key == "totp":
			var err error
			if value, err = totp.GenerateCode(strings.ReplaceAll(value, " ", ""), time.Now()); err != nil {
				return "", source.Errorf(at, "the secret is not in base32")
			}
		}
		values = append(values, "{"+key+"}", value)
	}
	return strings.NewReplacer(values...).Replace(template), nil
}

// MayPost reports whether a probe may be read from "POST URL". Only the identity's may, unless that is risky.
func (a *Rules) MayPost(from string) bool {
	u, err := a.Resolve(strings.TrimPrefix(from, "POST "))
	return err == nil && from == a.Policy.Identity.From &&
		!a.Classify(&gate.Request{Method: http.MethodPost, URL: u, Kind: gate.Script}, nil).Risky
}

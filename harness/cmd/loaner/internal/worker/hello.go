package worker

import (
	"fmt"
	"os"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
)

// warm starts a browser for the policy that hello will probably find. It leaves any error to that.
func (s *server) warm(folder string) {
	path, _ := sandbox.FindPolicy(folder)
	if policy, err := sandbox.LoadPolicy(path); err == nil {
		if lender, err := loan.NewLender(loan.Config{Policy: policy}); err == nil {
			lender.Warm(s.ctx)
		}
	}
}

func (s *server) hello(p params) (any, error) {
	if p.Protocol != protocol {
		return nil, fmt.Errorf("loaner-playwright speaks version %d and the command version %d; update the older one",
			p.Protocol, protocol)
	}
	for name, value := range p.Env {
		_ = os.Setenv(name, value) // Windows has some that cannot be set
	}
	path, err := sandbox.FindPolicy(p.Folder)
	if err != nil {
		return nil, err
	}
	policy, err := sandbox.LoadPolicy(path)
	if err != nil {
		return nil, err
	}
	s.base = loan.Config{
		Policy: policy, BasicAuth: p.BasicAuth, IgnoreHTTPSErrors: p.IgnoreHTTPSErrors, LoginPage: s.loginPage,
	}
	if s.lender, err = loan.NewLender(s.base); err != nil {
		return nil, err
	}
	if s.roster, err = enrol(path); err != nil {
		return nil, err
	}
	if s.runner = p.Runner; s.runner != 0 {
		s.lender.Warm(s.ctx)
	}
	// What a killed run has left and cannot be undone now stays listed by `loaner status`.
	_ = s.undoLeft(func(test string) bool { return loan.Orphaned(test, 0) })
	hook, err := driver.Hook()
	return map[string]string{"baseURL": s.lender.App.BaseURL, "hook": hook, "policy": path}, err
}

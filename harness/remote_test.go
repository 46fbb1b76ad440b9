package harness_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

// remoteBrowser starts a browser, and returns the option that borrows it by its DevTools URL.
func remoteBrowser(t *testing.T) harness.Option {
	return harness.Provider(provider.Remote{URL: harnesstest.NewPerson(t).DevToolsURL})
}

// Chrome drops an order to close a tab that arrives during a navigation. It takes several tries to meet that moment.
func TestARemoteBrowserClosesEveryTab(t *testing.T) {
	l := sharedLab()
	s := l.open(t, "/", remoteBrowser(t))
	closing := l.serve("<script>close()</script>")
	for range 12 {
		eval(t, s.Page, `url => void (window.popup = open(url))`, closing)
		_, err := s.Page.WaitForFunction("popup.closed", nil)
		require.NoError(t, err)
	}
}

func TestDivertingIsNotSeenInARemoteBrowser(t *testing.T) {
	newLab().testDivertingIsNotSeen(t, nil, remoteBrowser(t))
}

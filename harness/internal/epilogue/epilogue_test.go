package epilogue

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestOnlyWhatIsStillLeftIsNamed(t *testing.T) {
	const app = "http://app"
	ended := func(test, state, journal string, left ...sandbox.Leftover) *sandbox.Evidence {
		return &sandbox.Evidence{App: app, Test: test, Recovery: sandbox.Recovery{State: state, Journal: journal, Leftovers: left}}
	}
	name := sandbox.Leftover{Object: "/profile", Field: "name", Old: "Alice"}
	run := []*sandbox.Evidence{
		ended("TestFine", sandbox.RecoveryRestored, ""),
		ended("TestFinishedLater", sandbox.RecoveryPending, "j1", name),
	}
	elsewhere := guard.PendingJournal{ID: "j9", App: "http://other", Test: "TestElsewhere"}
	assert.Empty(t, describe(app, run, []guard.PendingJournal{elsewhere}, nil))
	assert.Contains(t, describe(app, run, nil, errors.New("no store")), "TestFinishedLater")

	run = append(run,
		ended("TestConflict", sandbox.RecoveryUnrestored, "j2", name),
		ended("TestCache", sandbox.RecoveryUnrestored, "", sandbox.Leftover{Object: "GET /settings"}))
	pending := []guard.PendingJournal{{ID: "j2", App: app}, {ID: "j3", App: app, Test: "TestKilled"}}
	assert.Equal(t, "loaner: this data is still not back:\n"+
		"  TestConflict: name of /profile was \"Alice\" (`loaner recover j2`)\n"+
		"  TestCache: GET /settings\n"+
		"  TestKilled: its rollback is not finished (`loaner recover j3`)\n", describe(app, run, pending, nil))
}

package evidence

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
)

func TestResumeLiftsAStopAndNoRefusal(t *testing.T) {
	l := NewLog(Evidence{})
	l.Stop(gate.StopLogin, "expired")
	require.NoError(t, l.Resume(gate.StopLogin))
	require.Equal(t, State{}, l.State())
	require.NoError(t, Problems(l.Evidence()))

	l.Refuse(Refusal{Request: "POST /a", Rule: "the test is read-only"})
	require.NoError(t, l.Resume(gate.StopLogin))
	require.True(t, l.State().Failed)
	require.EqualError(t, Problems(l.Evidence()), "refused POST /a: the test is read-only")
}

func TestSeveralPlacesHaveTheWorstOfTheirStates(t *testing.T) {
	var all Recovery
	for _, step := range [][2]string{
		{"", RecoveryNone}, {RecoveryRestored, RecoveryRestored}, {RecoveryNone, RecoveryRestored},
		{RecoveryUnrestored, RecoveryUnrestored}, {RecoveryRestored, RecoveryUnrestored},
	} {
		all.Add(Recovery{State: step[0]})
		require.Equal(t, step[1], all.State)
	}
}

package place

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
)

func TestAnAnswerThatComesTooLateIsNotHeard(t *testing.T) {
	traffic, sent := newTraffic(), &Sent{}
	var heard []*gate.Response
	sent.Listen([]Listener{{}, {Answered: func(_ context.Context, r *gate.Response) { heard = append(heard, r) }}})
	traffic.Add(sent)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	traffic.AwaitAnswers(impatient)
	sent.Answer(t.Context(), &gate.Response{Status: http.StatusOK})
	require.Equal(t, []*gate.Response{nil}, heard)
	require.Zero(t, traffic.Since(0)[0].Status)
}

func TestOnlyAnAnsweredRedirectMakesAHop(t *testing.T) {
	traffic, sent := newTraffic(), &Sent{}
	sent.URL = "http://app.test/a"
	sent.Listen(nil)
	traffic.Add(sent)
	require.False(t, traffic.Redirected(sent.URL))
	sent.Answer(t.Context(), &gate.Response{Status: http.StatusTemporaryRedirect})
	require.True(t, traffic.Redirected(sent.URL))
	require.False(t, traffic.Redirected("http://app.test/b"))
}

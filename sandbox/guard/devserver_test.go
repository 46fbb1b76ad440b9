package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestWritesForADevelopmentServerAreDropped(t *testing.T) {
	s := newSite(t, `pass: [WS /passed/_next/hmr]
risky: [POST /__nextjs_restart_dev]
records: {mine: {match: POST /__nextjs_mine}}`)
	for _, c := range []struct {
		verb, path, protocol string
		want                 gate.Action
	}{
		{"WS", "/?token=1", "vite-hmr", gate.Swallow},
		{"WS", "/_next/hmr?id=1", "", gate.Swallow},
		{"WS", "/shop/_next/webpack-hmr", "", gate.Swallow},
		{"POST", "/__nextjs_original-stack-frames", "", gate.Swallow},
		{"GET", "/__nextjs_font/geist.woff2", "", gate.Send},
		// The application's own:
		{"WS", "/?token=1", "", gate.Refuse},
		{"WS", "/ws", "graphql-ws", gate.Refuse},
		{"WS", "/hmr", "", gate.Refuse},
		{"WS", "/chat?from=/_next/hmr", "", gate.Refuse},
		{"POST", "/_next/hmr", "vite-hmr", gate.Refuse},
		// The policy comes first:
		{"WS", "/passed/_next/hmr", "", gate.Send},
		{"POST", "/__nextjs_restart_dev", "", gate.Refuse},
		{"POST", "/__nextjs_mine", "", gate.Refuse},
	} {
		r := s.begin(guard.Scope{})
		request := r.request(c.verb, c.path, "", "")
		request.Header.Set("Sec-WebSocket-Protocol", c.protocol)
		if c.verb == "WS" {
			request.Kind, request.URL.Scheme = gate.Socket, "ws"
		}
		assert.Equal(t, c.want, r.Judge(t.Context(), request).Action, c)
		_, err := r.end()
		assert.Equal(t, c.want == gate.Refuse, err != nil, "whether %v fails its test", c)
	}
}

package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox"
)

func TestWritesForADevelopmentServerAreDropped(t *testing.T) {
	s := newSite(t, `pass: [WS /passed/_next/hmr]
risky: [POST /__nextjs_restart_dev]
records: {mine: {match: POST /__nextjs_mine}}`)
	for _, c := range []struct {
		verb, path, protocol string
		want                 sandbox.Action
	}{
		{"WS", "/?token=1", "vite-hmr", sandbox.Swallow},
		{"WS", "/_next/hmr?id=1", "", sandbox.Swallow},
		{"WS", "/shop/_next/webpack-hmr", "", sandbox.Swallow},
		{"POST", "/__nextjs_original-stack-frames", "", sandbox.Swallow},
		{"GET", "/__nextjs_font/geist.woff2", "", sandbox.Send},
		// The application's own:
		{"WS", "/?token=1", "", sandbox.Refuse},
		{"WS", "/ws", "graphql-ws", sandbox.Refuse},
		{"WS", "/hmr", "", sandbox.Refuse},
		{"WS", "/chat?from=/_next/hmr", "", sandbox.Refuse},
		{"POST", "/_next/hmr", "vite-hmr", sandbox.Refuse},
		// The policy comes first:
		{"WS", "/passed/_next/hmr", "", sandbox.Send},
		{"POST", "/__nextjs_restart_dev", "", sandbox.Refuse},
		{"POST", "/__nextjs_mine", "", sandbox.Refuse},
	} {
		r := s.begin(sandbox.Scope{})
		request := r.request(c.verb, c.path, "", "")
		request.Header.Set("Sec-WebSocket-Protocol", c.protocol)
		if c.verb == "WS" {
			request.Kind, request.URL.Scheme = sandbox.Socket, "ws"
		}
		assert.Equal(t, c.want, r.Judge(t.Context(), request).Action, c)
		_, err := r.end()
		assert.Equal(t, c.want == sandbox.Refuse, err != nil, "whether %v fails its test", c)
	}
}

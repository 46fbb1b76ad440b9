package policy

import (
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// DevServerRule is the rule of a request that is dropped although no pattern says so.
const DevServerRule = "it is for the development server"

// dropForDevServer drops a write that the policy says nothing about, if it is for a development server and not for the
// application. Only a name tells so, which is why it is never sent.
func dropForDevServer(f Finding) Finding {
	matched := f.Risky || slices.ContainsFunc(f.Parts, func(p Part) bool { return len(p.Matches) > 0 })
	if f.Class != Write || matched || !isForDevServer(f.Raw) {
		return f
	}
	return Finding{Class: Drop, Raw: f.Raw, Request: f.Request, Rule: DevServerRule}
}

// isForDevServer knows the names that Vite and Next.js keep for themselves. The client of webpack-dev-server only
// reads.
func isForDevServer(r *gate.Request) bool {
	// A base path may come first.
	segments := append([]string{"", ""}, pattern.Segments(r.URL)...)
	parent, last := segments[len(segments)-2], segments[len(segments)-1]
	if r.Kind != gate.Socket {
		return r.Kind == gate.Script && strings.HasPrefix(last, "__nextjs_") // the error overlay and its menu
	}
	// Vite's socket may have any path, also that of the application's own.
	return r.Header.Get("Sec-WebSocket-Protocol") == "vite-hmr" ||
		parent == "_next" && (last == "hmr" || last == "webpack-hmr")
}

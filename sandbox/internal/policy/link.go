package policy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// isActionLink reports whether a GET is a link that acts: it carries a token, and says what it does.
func isActionLink(r *gate.Request, req *payload.Request) bool {
	named := func(f payload.Field) bool { return f.Value != "" && (payload.IsToken(f.Name) || f.Name == "token") }
	return isFollowed(r) && slices.ContainsFunc(req.Query, named) && guess.ActingLinks.In(req.Purpose())
}

func isFollowed(r *gate.Request) bool {
	return r.Method == http.MethodGet && r.RedirectedFrom == "" && (r.Kind == gate.Navigation || r.Kind == gate.Frame)
}

// Suspecting returns a read as a write if a click sent it with an anti-forgery token, which a mere read has no use for.
// That is too rough a guess to fail a test by, but a demonstration must not send what may write.
func (f Finding) Suspecting() Finding {
	r, req := f.Raw, f.Request
	if f.Class != Read || r.Method != http.MethodGet || r.RedirectedFrom != "" {
		return f
	}
	clicked := isFollowed(r) || r.Kind == gate.Script && r.Control != "" && !guess.Fetching.In(req.Purpose())
	guarded := slices.ContainsFunc(req.Query, func(f payload.Field) bool {
		return f.Value != "" && payload.IsToken(f.Name)
	})
	opens := isFollowed(r) && guess.Opening.In(namesIn(req)+req.Purpose()) &&
		!(guess.ActingLinks + " " + guess.Changing).In(namesIn(req)+req.Purpose())
	if signsIn := len(req.Exact("client_id")) > 0; clicked && guarded && !signsIn && !opens {
		f.Class, f.Parts = Write, []Part{{Request: req}}
	}
	return f
}

// namesIn returns the names of a link's buttons, such as "fn[edit][ann]", each followed by a space.
func namesIn(req *payload.Request) (names string) {
	for _, f := range req.Query {
		if strings.Contains(f.Name, "[") {
			names += f.Name + " "
		}
	}
	return names
}

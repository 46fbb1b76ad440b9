// Package scripts holds the JavaScript that the bridge runs in the browser.
package scripts

import (
	"embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// Binding is the function through which the guard reports to the bridge.
const Binding = "__loaner"

// LoginName matches, in lower case, the names of cookies and storage entries that may hold a login.
// It is also used as a JavaScript expression.
var LoginName = regexp.MustCompile(`token|auth($|[^o]|ori[sz])|sess(ion)?[-_.]?(id)?$|(^|[^a-z])sid$|jwt|credential|` +
	`refresh|oidc|msal|okta|cognito|keycloak|(^|[^a-z])sso|login|bearer|[cx]srf`)

//go:embed *.js
var files embed.FS

var (
	guard  = join("guard.js", "wrap.js", "escapes.js", "stops.js", "changes.js")
	helper = join("helper.js", "ledger.js")
)

// Guard returns the script that runs before any other in each frame and worker of a test.
// A fenced browser has the extension's rules, which hold new tabs.
func Guard(loan string, terms lending.Terms, fenced bool) string {
	config := cdp.Object{
		"loan": loan, "sockets": terms.App.Sockets, "controls": terms.Controls, "reportClicks": terms.ReportClicks,
		"loginName": LoginName.String(), "fenced": fenced,
	}
	return fmt.Sprintf("void (() => {%s\nguard(globalThis, %s)})()", guard, cdp.Encode(config))
}

// Helper returns an expression whose value is the object that the bridge calls in a helper tab.
func Helper() string {
	return fmt.Sprintf("(() => {%s\nreturn helper(%s)})()", helper, cdp.Encode(LoginName.String()))
}

// join makes one script of modules. It drops their comment lines, as every document has to parse the result.
func join(names ...string) string {
	var code strings.Builder
	for _, name := range names {
		source, _ := files.ReadFile(name) // embedded, so it cannot fail
		for line := range strings.Lines(string(source)) {
			line = strings.TrimPrefix(strings.TrimLeft(line, " "), "export ")
			wholeLineDoc := strings.HasPrefix(line, "/**") && (line == "/**\n" || strings.HasSuffix(line, "*/\n"))
			if !wholeLineDoc && !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "*") &&
				!strings.HasPrefix(line, "import ") {
				code.WriteString(line)
			}
		}
	}
	return code.String()
}

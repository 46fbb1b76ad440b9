// Package scripts holds the JavaScript that the bridge runs in the browser.
package scripts

import (
	"embed"
	"fmt"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// Binding is the function through which the guard reports to the bridge.
const Binding = "__loaner"

//go:embed *.js
var files embed.FS

var (
	guard  = join("guard.js", "wrap.js", "escapes.js", "stops.js", "changes.js")
	helper = join("helper.js", "ledger.js")
)

// Guard returns the script that runs before any other in each frame and worker of a test.
func Guard(config cdp.Object) string {
	return fmt.Sprintf("void (() => {%s\nguard(globalThis, %s)})()", guard, cdp.Encode(config))
}

// Helper returns an expression whose value is the object that the bridge calls in a helper tab.
func Helper(loginName string) string {
	return fmt.Sprintf("(() => {%s\nreturn helper(%s)})()", helper, cdp.Encode(loginName))
}

// join makes one script of modules. It drops their comment lines, as every document has to parse the result.
func join(names ...string) string {
	var code strings.Builder
	for _, name := range names {
		source, _ := files.ReadFile(name) // embedded, so it cannot fail
		for line := range strings.Lines(string(source)) {
			line = strings.TrimPrefix(strings.TrimLeft(line, " "), "export ")
			wholeLineDoc := strings.HasPrefix(line, "/**") && (line == "/**\n" || strings.HasSuffix(line, "*/\n"))
			if !wholeLineDoc && !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "*") && !strings.HasPrefix(line, "import ") {
				code.WriteString(line)
			}
		}
	}
	return code.String()
}

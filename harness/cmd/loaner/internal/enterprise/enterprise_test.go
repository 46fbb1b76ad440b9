package enterprise

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/provider/extension"
)

func TestObstacles(t *testing.T) {
	for policies, want := range map[string]string{
		`{"DeveloperToolsAvailability": 2}`:                                         "DeveloperToolsAvailability in it.json forbids the debugger",
		`{"RemoteDebuggingAllowed": false}`:                                         "RemoteDebuggingAllowed in it.json forbids a managed or remote browser",
		`{"DisableScreenshots": true}`:                                              "DisableScreenshots in it.json forbids extensions the debugger",
		`{"ExtensionDeveloperModeSettings": 1}`:                                     "ExtensionDeveloperModeSettings in it.json forbids unpacked extensions",
		`{"ExtensionInstallBlocklist": ["other", "*"]}`:                             "ExtensionInstallBlocklist in it.json forbids Loaner's extension",
		`{"ExtensionSettings": {"*": {"installation_mode": "blocked"}}}`:            "ExtensionSettings in it.json forbids Loaner's extension",
		`{"ExtensionSettings": "{\"*\":{\"blocked_permissions\":[\"debugger\"]}}"}`: "ExtensionSettings in it.json forbids extensions the debugger",
	} {
		assert.Equal(t, []string{want}, obstacles([]source{{"it.json", policies}}))
	}
	for _, policies := range []string{
		"", "not JSON", `{"DeveloperToolsAvailability": 0, "RemoteDebuggingAllowed": true, "ExtensionInstallBlocklist": ["other"]}`,
		`{"ExtensionSettings": {"*": {"blocked_permissions": ["debugger"]}, "` + extension.ID + `": {"installation_mode": "allowed"}}}`,
	} {
		assert.Empty(t, obstacles([]source{{"it.json", policies}}), policies)
	}
}

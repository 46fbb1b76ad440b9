// Package enterprise finds the policies of a managed machine that keep Loaner out of its browsers. It cannot see
// those that a browser gets from the cloud.
package enterprise

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/extension"
)

// source is one place that sets policies, with its values as a JSON object.
type source struct{ name, json string }

// Obstacles describes each policy in force that forbids the debugger or an unpacked extension.
func Obstacles() []string { return obstacles(sources()) }

func obstacles(sources []source) (found []string) {
	for _, s := range sources {
		policies := gjson.Parse(s.json)
		report := func(set bool, policy, effect string) {
			if set {
				found = append(found, fmt.Sprintf("%s in %s %s", policy, s.name, effect))
			}
		}
		is := func(policy string, value int64) bool {
			return policies.Get(policy).Exists() && policies.Get(policy).Int() == value
		}
		report(is("DeveloperToolsAvailability", 2), "DeveloperToolsAvailability", "forbids the debugger")
		report(is("DisableScreenshots", 1), "DisableScreenshots", "forbids extensions the debugger")
		report(is("RemoteDebuggingAllowed", 0), "RemoteDebuggingAllowed", "forbids a managed or remote browser")
		report(is("ExtensionDeveloperModeSettings", 1), "ExtensionDeveloperModeSettings", "forbids unpacked extensions")
		blocklist := policies.Get("ExtensionInstallBlocklist")
		blocked := lists(blocklist, "*") || lists(blocklist, extension.ID)
		report(blocked, "ExtensionInstallBlocklist", "forbids Loaner's extension")

		all := gjson.Parse(policies.Get("ExtensionSettings").String()).Map() // the registry holds it as text
		settings, own := all[extension.ID]
		if !own {
			settings = all["*"]
		}
		mode := settings.Get("installation_mode").Str
		report(mode == "blocked" || mode == "removed", "ExtensionSettings", "forbids Loaner's extension")
		blocksHosts := len(settings.Get("runtime_blocked_hosts").Array()) > 0
		report(lists(settings.Get("blocked_permissions"), "debugger") || blocksHosts,
			"ExtensionSettings", "forbids extensions the debugger")
	}
	return found
}

func lists(list gjson.Result, item string) bool {
	return slices.ContainsFunc(list.Array(), func(r gjson.Result) bool { return r.Str == item })
}

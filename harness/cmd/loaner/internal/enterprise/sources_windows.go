package enterprise

import (
	"encoding/json"
	"maps"
	"slices"

	"golang.org/x/sys/windows/registry"
)

func sources() (found []source) {
	for name, hive := range map[string]registry.Key{"HKLM": registry.LOCAL_MACHINE, "HKCU": registry.CURRENT_USER} {
		for _, browser := range []string{`Google\Chrome`, `Microsoft\Edge`, "Chromium"} {
			path := `SOFTWARE\Policies\` + browser
			policies := values(hive, path)
			// A list is a key with numbered values.
			blocklist := values(hive, path+`\ExtensionInstallBlocklist`)
			policies["ExtensionInstallBlocklist"] = slices.Collect(maps.Values(blocklist))
			text, _ := json.Marshal(policies) // numbers and text
			found = append(found, source{name + `\` + path, string(text)})
		}
	}
	return found
}

func values(hive registry.Key, path string) map[string]any {
	found := map[string]any{}
	key, err := registry.OpenKey(hive, path, registry.QUERY_VALUE)
	if err != nil {
		return found
	}
	defer key.Close()
	names, _ := key.ReadValueNames(0)
	for _, name := range names {
		if number, _, err := key.GetIntegerValue(name); err == nil {
			found[name] = number
		} else if text, _, err := key.GetStringValue(name); err == nil {
			found[name] = text
		}
	}
	return found
}

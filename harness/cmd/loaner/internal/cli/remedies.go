package cli

import "regexp"

// flagFor pairs the Go options that the sandbox names as remedies with the flags of exec.
var flagFor = []struct {
	option *regexp.Regexp
	flag   string
}{
	{regexp.MustCompile(`harness\.Writes\("([^"]*)"\)`), "--writes $1"},
	{regexp.MustCompile(`harness\.Draft\(\)`), "--draft"},
	{regexp.MustCompile(`harness\.Budget\((\d+), (\d+)\)`), "--max-objects $1 --max-writes $2"},
	{regexp.MustCompile(`(wait for it with Page\.ExpectDownload, or )?use harness\.AllowDownloads\(\)`), "use --allow-downloads"},
	{regexp.MustCompile(`harness\.AllowPermissions\("([^"]*)"\)`), "--allow-permissions $1"},
	{regexp.MustCompile(`harness\.Handover(\(\))?`), "--handover"},
	{regexp.MustCompile(`harness\.HighRisk\(\)`), "a Go test's $0"},
}

// asFlags words a message for someone who is not writing a Go test.
func asFlags(message string) string {
	for _, pair := range flagFor {
		message = pair.option.ReplaceAllString(message, pair.flag)
	}
	return message
}

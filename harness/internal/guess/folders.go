// Package guess holds all that the command guesses from words, when it looks at an application for the first time.
package guess

import "regexp"

var (
	// Uploads matches the name of a folder, a flag or a variable for the files that an application stores.
	Uploads = regexp.MustCompile(`(?i)(^|[_-])(uploads?|media|attachments?|avatars|photos|storage|files|blobs|lfs|repositories)` +
		`([_-](dir|path|root|folder))?$|^pb_migrations$`)
	// DataSetting matches a flag or a variable for the folder that has all of an application's data.
	DataSetting = regexp.MustCompile(`(?i)^(--?|[a-z]+_)?data([_-]?(dir|path|root|folder))?$`)
	// Shard matches a folder that is named after a date, an id or the start of a hash.
	Shard = regexp.MustCompile(`^([\d-]+|[0-9a-f]{1,2}|[0-9a-f-]{16,})$`)
	// Static matches the folders of a program's own pictures and documents.
	Static = regexp.MustCompile(`^(public|static|docs?|migrations)$`)
	// NotData matches the folders in which no uploads are looked for.
	NotData = regexp.MustCompile(`^(\..*|node_modules|vendor|venv|site-packages|src|views|templates|tests?|e2e|fixtures|dist|build|tmp|cache)$`)
	// Source matches the files that show a folder to hold a program's source.
	Source = regexp.MustCompile(`\.(go|py|rb|ex|java|cs|[cm]?[jt]sx?|vue|svelte)$`)
	// MediaRoot finds the folder in Django's settings.
	MediaRoot = regexp.MustCompile(`MEDIA_ROOT\b.*["']([^"'\n]+)["'][)\s]*(?m:$)`)
)

// Layouts maps a path that a framework has to the folders beside it that it writes to, and may have yet to make.
var Layouts = map[string][]string{
	"pb_data":            {"pb_data/storage", "pb_migrations"}, // PocketBase
	"artisan":            {"storage/app"},                      // Laravel, whose storage also has sessions and logs
	"config/storage.yml": {"storage"},                          // Rails
	"wp-config.php":      {"wp-content/uploads"},
}

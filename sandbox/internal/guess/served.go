package guess

import "regexp"

// What the application serves by itself.
const (
	// SessionState mark a write that changes the session's own state, and nobody's data.
	SessionState Words = "login logon signin logout signout session sessions auth cart basket bag setlang i18n " +
		"currency timezone theme consent " + Language
	Language Words = "language lang locale"
	// Onward name a field that says where to go next, or which button was pressed.
	Onward Words = "next redirect return back submit commit"
	// Streams mark a URL that holds its answer back until something happens.
	Streams Words = "poll polling longpoll stream realtime sse socket sockjs cable hmr"
	// Code are the extensions of what a page is built from, which holds no data.
	Code Words = "js mjs css map wasm woff woff2 ico webmanifest"
)

var (
	fileName = regexp.MustCompile(`(?i)^[^\n<>"]{1,300}\.(?:png|jpe?g|gif|webp|avif|svg|bmp|tiff?|heic|ico|pdf|docx?|` +
		`xlsx?|pptx?|od[tsp]|rtf|txt|csv|md|zip|gz|tar|7z|mp[34]|mov|webm|wav|ogg|bin|dat)$`)
	// storedName is a path, a name with an extension, or a long key.
	storedName = regexp.MustCompile(`^[^\s<>"]*(?:\w/[\w.-]+|\w\.[a-zA-Z]\w{0,7}|[0-9a-f]{32})$`)
	clockText  = regexp.MustCompile(`(?i)\d:\d\d|\d{4}-\d\d-\d\d|\b(?:ago|just now|1[6-9]\d{8}(?:\d{3})?)\b|` +
		`\d ?(?:[nµum]?s|sec(?:ond)?s?|min(?:ute)?s?|h(?:our)?s?)\b`)
)

// IsFileName reports whether a value ends as the name of a picture, a document or an archive does.
func IsFileName(value string) bool { return fileName.MatchString(value) }

// NamesFile reports whether a column's value is the name of a stored file, whatever its type.
func NamesFile(column, value string) bool {
	return IsFileName(value) || storedName.MatchString(value) &&
		Words("file filename filepath attachment upload avatar image photo picture blob storage").NounIn(column) &&
		!Words("type mime size width height checksum").In(column)
}

// IsFileType reports whether a body of this type is a file, and no message of a binary protocol.
func IsFileType(contentType string) bool {
	return !Words("protobuf proto grpc msgpack cbor json connect").In(contentType)
}

// IsClock reports whether a text tells a time or a duration, and so may change by itself.
func IsClock(text string) bool { return clockText.MatchString(text) }

// IsConstant reports whether a value is one that any document may hold.
func IsConstant(value string) bool { return Words("true false null none yes off").Has(value) }

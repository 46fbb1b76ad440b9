// Package guess holds all that the sandbox guesses from words: what the names of fields, URLs and buttons usually mean,
// and when a server's copy of a value is still that value.
//
// A guess may make Loaner stricter, or help it find something. It never excuses a difference: the judge cannot import
// this package.
package guess

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Masked stands in for a secret value.
const Masked = jsondoc.Masked

// Split splits a name such as "user[apiKey]" into lower-case words.
func Split(name string) []string {
	var words []string
	start, lower := -1, false
	for i, r := range name + " " {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r)
		if start >= 0 && (!inWord || lower && unicode.IsUpper(r)) {
			words, start = append(words, strings.ToLower(name[start:i])), -1
		}
		if inWord && start < 0 {
			start = i
		}
		lower = unicode.IsLower(r)
	}
	return words
}

func joinedWords(name string) string { return strings.Join(Split(name), "") }

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// IsCSRF reports whether a field, header or cookie carries an anti-forgery token.
func IsCSRF(name string) bool {
	s := joinedWords(name)
	return containsAny(s, "csrf", "xsrf", "authenticitytoken", "verificationtoken",
		"antiforgery", "formtoken", "requesttoken") ||
		strings.HasSuffix(s, "nonce") || oneOf(s, "sesskey formkey sectok") || Leaf(name) == "_token"
}

// MayBeData reports whether a name that IsCSRF is also one that data may have, as "card_nonce" is.
func MayBeData(name string) bool {
	s := joinedWords(name)
	return strings.HasSuffix(s, "nonce") && !containsAny(s, "csrf", "xsrf") && !strings.HasPrefix(name, "_")
}

// IsWithheld reports whether a form's blank field is likely to hide a value that it never serves, going by its name
// and by what its label and its placeholder say.
func IsWithheld(name, hint string) bool {
	return IsSecret(name) && !IsCSRF(name) || Words("recovery backup").In(name) ||
		containsAny(strings.ToLower(hint), "unchanged", "to keep", "not shown", "•••", "***")
}

// IsSubscription reports whether a box subscribes whoever saves its form, as "Watch this page" does.
func IsSubscription(name, label string) bool {
	s, says := joinedWords(Leaf(name)), joinedWords(label)
	aboutThis := Words("this").In(label) && (Subscribing.In(label) || containsAny(says, "notifyme", "emailme"))
	return aboutThis || oneOf(s, "watch follow subscribeme") || oneOf(says, string(Subscribing)+" notifyme") ||
		containsAny(s+" "+says, "watchthis", "followthis", "subscribemeto", "watchpage", "mywatchlist", "aswatcher",
			"notifymeofreplies", "notifymeofchanges")
}

// IsLock reports whether a field is a version or a timestamp that guards against lost updates.
func IsLock(name string) bool {
	return oneOf(joinedWords(Leaf(name)),
		"rev revision version v etag lock lockversion rowversion resourceversion contentversion "+
			"concurrencystamp concurrencytoken updatedat modifiedat lastmodified")
}

// IsPlumbing reports whether a hidden field serves the form itself rather than the record.
func IsPlumbing(name string) bool {
	s := joinedWords(name)
	return IsCSRF(name) || IsLock(name) || strings.HasSuffix(name, "_FORMS") || strings.HasPrefix(name, "__") ||
		oneOf(s, "method utf8 next token state formbuildid timestamp back") ||
		containsAny(s, "returnto", "returnurl", "redirect", "referer", "referrer", "backurl", "viewstate", "captcha")
}

// IsBookkeeping reports whether servers change such a field by themselves on every write.
func IsBookkeeping(name string) bool {
	words := Split(name)
	return IsLock(name) || len(words) > 1 && oneOf(words[len(words)-1], "at on time") ||
		Words("updated modified edited changed last timestamp mtime seq hash checksum "+
			"history audit revisions versions count counter edits links meta").In(name)
}

// IsID reports whether a field names the object that its form or row belongs to.
func IsID(name string) bool { return oneOf(strings.ToLower(Leaf(name)), "id _id pk uuid guid") }

// IsReference reports whether a field holds the id of any object.
func IsReference(name string) bool {
	words := Split(name)
	return len(words) > 0 && oneOf(words[len(words)-1], "id ids pk uuid guid ptr")
}

func oneOf(word, list string) bool { return word != "" && strings.Contains(" "+list+" ", " "+word+" ") }

var row = regexp.MustCompile(`^(.*[-\[._]\d+(?:\]\[|\]\.|[-._]+))([A-Za-z_].*)$`)

// Row splits the name of a field in a repeated row, such as "form-0-active" or
// "items[2][qty]", into the row's prefix and the rest. The prefix is "" for other fields.
func Row(name string) (prefix, rest string) {
	if !strings.ContainsAny(name, "0123456789") {
		return "", name
	}
	if m := row.FindStringSubmatch(name); m != nil {
		return m[1], m[2]
	}
	return "", name
}

// Picked splits the name of a box that picks an object to delete, such as "delete[ann]". id is "" for other names.
func Picked(name string) (list, id string) {
	if list, id, _ = strings.Cut(strings.TrimSuffix(name, "]"), "["); !Deleting.Has(list) {
		return "", ""
	}
	return list, id
}

// Leaf returns the last part of a nested name: "name" for "user[name]", "input.name" and "form-0-name".
func Leaf(name string) string {
	_, name = Row(name)
	name = strings.TrimRight(name, "[]")
	return name[strings.LastIndexAny(name, "[.")+1:]
}

var (
	brackets = strings.NewReplacer("[]", "", "][", ".", "[", ".", "]", "")
	wrappers = regexp.MustCompile(`^(?:(?:\d+|json|params|data|attributes|variables|arguments|[iI]nput)\.|\d+_)+`)
)

// Short returns the name that a person would use for a field: without its row,
// its form's model name or an envelope.
func Short(name string) string {
	_, rest := Row(name)
	rest = rest[strings.LastIndex(rest, "$")+1:] // ASP.NET's containers
	if i := strings.LastIndex(rest, "]."); i >= 0 {
		rest = rest[i+2:]
	} else if model, after, ok := strings.Cut(rest, "["); ok && rest == name && after != "]" &&
		!strings.Contains(after, "=") {
		rest = after
	} else if ok && strings.Contains(after, "=") {
		rest = model
	}
	return wrappers.ReplaceAllString(brackets.Replace(rest), "")
}

// FieldIs reports whether listed, a name from the policy, means the field or something that contains it.
// A "*" in listed stands for any text.
func FieldIs(listed, name string) bool {
	for _, spelling := range []string{name, Short(name), brackets.Replace(name)} {
		rest, ok := strings.CutPrefix(spelling, listed)
		if ok && (rest == "" || rest[0] == '.' || rest[0] == '[') || glob(listed, spelling) {
			return true
		}
	}
	return false
}

// FieldIn reports whether any of listed means the field.
func FieldIn(listed []string, name string) bool {
	return slices.ContainsFunc(listed, func(l string) bool { return FieldIs(l, name) })
}

func glob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 || !ok {
		return false
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}

package policy

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	plainWord = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]*$`)
	plainLine = regexp.MustCompile(`^[A-Za-z][\w ./={}%*,()|-]*(?:://[\w.:/%{}-]+)?$`)
)

// YAMLText quotes a value in a block where YAML would misread it.
func YAMLText(text string) string {
	if plainLine.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// YAMLList writes items as a list of YAML.
func YAMLList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		if quoted[i] = item; !plainWord.MatchString(item) || strings.EqualFold(item, "null") {
			quoted[i] = strconv.Quote(strings.ReplaceAll(item, "${", "$${"))
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var (
	flowWord = regexp.MustCompile(`^[A-Za-z_/][\w./-]*$`)
	notText  = regexp.MustCompile(`(?i)^(?:true|false|null|on|off|yes|no|y|n)$`)
	oneLine  = regexp.MustCompile(`^[[:print:]]*$`)
)

// inFlow writes a string so that it stays one between braces, in the quotes that need the fewest escapes.
func inFlow(text string) string {
	if flowWord.MatchString(text) && !notText.MatchString(text) {
		return text
	}
	text = strings.ReplaceAll(text, "${", "$${")
	if strings.ContainsAny(text, `"\`) && oneLine.MatchString(text) {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text)
}

// IsPlain reports whether a name or a value can stand in a pattern as it is.
func IsPlain(text string) bool { return plainWord.MatchString(text) }

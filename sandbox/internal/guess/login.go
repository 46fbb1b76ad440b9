package guess

import "regexp"

const loginWords = `log[-_]?[io]n|sign[-_]?(in|up)|register`

var (
	loginPage     = regexp.MustCompile(`(?i)^(` + loginWords + `)(\.\w+)?$`)
	loginEndpoint = regexp.MustCompile(`(?i)` + loginWords + `|^(auth.*|sessions?|tokens?)(\.\w+)?$`)
	password      = regexp.MustCompile(`(?i)pass(word|wd|phrase)|pwd`)
)

// IsLoginPage reports whether the last segment of a page's path speaks of logging in or signing up.
func IsLoginPage(segment string) bool { return loginPage.MatchString(segment) }

// SendsLogin reports whether a write logs in or signs up, going by the last segment of its path and its body.
func SendsLogin(segment string, body []byte) bool {
	return loginEndpoint.MatchString(segment) && password.Match(body)
}

package guess

import "regexp"

// Masthead selects the parts of a page that usually show who is logged in.
const Masthead = "header, nav, #header, [role=banner], [role=navigation], head"

var (
	// LoginPaths may lead a stranger to the login form.
	LoginPaths = []string{"/", "/login"}
	// AboutViewer matches a selector, a path or a member that is likely to be about whoever is logged in.
	AboutViewer = regexp.MustCompile(`(?i)user|account|whoami|profile|signed|logged|login|viewer|session|\bme\b`)
	// StableName leaves out the ids and classes that tools generate.
	StableName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z_-]*\d?$`)
	// LoginLink matches the label of a control that logs in.
	LoginLink = regexp.MustCompile(`(?i)\b(log|sign)[ _-]?(in|on)\b`)
	// LoginWord also finds it inside a name, as in Special:UserLogin.
	LoginWord = regexp.MustCompile(`(?i:\b(log|sign)[ _-]?(in|on)\b)|[a-z_](Log|Sign)[iIoO]n\b`)
	// PerVisit matches the parameters that differ between visits.
	PerVisit = regexp.MustCompile(`(?i)next|return|redirect|back|from|continue|dest|url|tok|state|nonce|session|sid`)
	// Routing matches the parameters that pick a part of an application.
	Routing = regexp.MustCompile(`^(controller|module|c|m)$`)
	// KeepsLogin matches writes that a login may depend on, which are not for Loaner to drop unasked.
	KeepsLogin = regexp.MustCompile(`(?i)refresh|token|session|auth`)
	// AsksWho matches the path of a POST that tells who is logged in.
	AsksWho = regexp.MustCompile(`(?i)[/._-](me|whoami|viewer|(current|get)[_-]?user|user[_-]?info|session|` +
		`get[_-]?session([_-]?info)?|auth[_-]?refresh)/?$`)
)

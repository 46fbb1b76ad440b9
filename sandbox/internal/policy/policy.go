// Package policy reads a policy, compiles it, classifies requests by it, and writes new lines for it.
package policy

// Policy describes one application: where it is, who may run tests, and which
// of its data can be changed and put back. It is loaner.yaml as a Go value.
//
// A pattern is "VERB /path/{var} field=value...". See docs/policy.md.
type Policy struct {
	// BaseURL is the application's address. Relative URLs resolve against it.
	BaseURL string `yaml:"base_url"`
	// Environment names the deployment in evidence and approvals. The default is BaseURL.
	Environment string `yaml:"environment"`
	// Origins are the application's other origins; "*" may stand for a port or a subdomain.
	Origins []string `yaml:"origins"`
	// Assets are origins that pages may load subresources from, by GET only.
	Assets []string `yaml:"assets"`
	// Identity reads the name of whoever is logged in.
	Identity Probe `yaml:"identity"`
	// Accounts are the only identities that a test may run as.
	Accounts []Account `yaml:"accounts"`
	// AnyAccount lets tests log in as anyone. It needs a managed browser and a private database.
	AnyAccount bool `yaml:"any_account"`
	// Login says where the login page is, and how a managed browser logs in.
	Login Login `yaml:"login"`
	// BasicAuth answers the HTTP challenges of the application's origins.
	BasicAuth *BasicAuth `yaml:"basic_auth"`
	// IgnoreHTTPSErrors has a managed browser accept any certificate.
	IgnoreHTTPSErrors bool `yaml:"ignore_https_errors"`
	// CSRF says where an undo finds its token, when that is not found unaided.
	CSRF *Probe `yaml:"csrf"`
	// Pass holds patterns for requests that are not GETs, yet change no test data.
	Pass []string `yaml:"pass"`
	// Drop holds patterns for requests that are never sent, and fail no test.
	Drop []string `yaml:"drop"`
	// Risky holds patterns for requests that need a person's approval.
	Risky []string `yaml:"risky"`
	// Controls are CSS selectors of controls that a test cannot activate.
	Controls []string `yaml:"controls"`
	// Secrets are further field names whose values stay out of evidence and messages.
	Secrets []string `yaml:"secrets"`
	// Database, if the tests can reach it, undoes every write without a rule.
	Database *Database `yaml:"database"`
	// Files are the folders that the application writes to, and nobody else does. They are put back after a test.
	// An empty list, unlike none, says that there are none to reach. A relative path starts at the policy file.
	Files []string `yaml:"files"`
	// Then is a request or a command that makes the application forget what it cached before an undo.
	Then string `yaml:"then"`
	// Records are the recoverable data, by name.
	Records map[string]Record `yaml:"records"`

	source *Source // set by Load
}

// Account is an identity that tests may run as.
type Account struct {
	// Name is what the identity probe reads.
	Name string `yaml:"name"`
	// Login replaces {account} in the policy's Login, where the name that logs in is another.
	Login string `yaml:"login"`
	// Role lets a test ask for any account of a kind.
	Role string `yaml:"role"`
	// Password replaces {password} in Login.
	Password string `yaml:"password"`
	// TOTP is the base32 secret whose current code replaces {totp} in Login.
	TOTP string `yaml:"totp"`
}

// BasicAuth is the name and password that a server in front of the application asks for.
type BasicAuth struct {
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

// Login describes the login page. Only a managed browser uses more than Page.
type Login struct {
	// Page is where a visitor lands whose login has expired.
	Page string `yaml:"page"`
	// Fill and Click are the first screen.
	Fill  []LoginField `yaml:"fill"`
	Click string       `yaml:"click"`
	// Then holds the screens that follow.
	Then []LoginStep `yaml:"then"`
}

// LoginStep is one screen of a login: fields to fill in order, then a control to click.
type LoginStep struct {
	Fill  []LoginField `yaml:"fill"`
	Click string       `yaml:"click"`
}

// LoginField is a value to type. It may hold {account}, {password} and {totp}.
type LoginField struct{ Selector, Value string }

// Probe reads values from a page (CSS, Attr, Regex) or from a JSON document (JSON).
type Probe struct {
	// From is the URL to read. The default is the page that sent the write.
	From string `yaml:"from"`
	// CSS selects elements. Their text is taken, or a form control's value.
	CSS string `yaml:"css"`
	// Attr takes an attribute of the selected elements instead.
	Attr string `yaml:"attr"`
	// Regex narrows each value to its first group, or to the match.
	Regex string `yaml:"regex"`
	// JSON is a gjson path.
	JSON string `yaml:"json"`
	// Query is a GraphQL query to post to From. JSON picks from its answer.
	Query string `yaml:"query"`
	// Header, in a csrf probe only, names the header that carries the token.
	Header string `yaml:"header"`
}

// Record is a kind of data that tests may change, because it can be put back.
type Record struct {
	// Match holds patterns for the writes. A form or a JSON resource needs no more.
	Match []string `yaml:"match"`
	// Only limits which objects: the allowed values of a path variable or a field.
	Only map[string][]string `yaml:"only"`
	// Fields limits which fields may change.
	Fields []string `yaml:"fields"`
	// Values limits what a field may change to.
	Values map[string][]string `yaml:"values"`
	// Ignore names fields that are sent but are not data, such as a time zone added by script.
	Ignore []string `yaml:"ignore"`
	// Watch holds probes that are read before the write, before the undo and after it.
	Watch map[string]Probe `yaml:"watch"`
	// Undo reverses the write. Without it, the write is replayed with the watched old values.
	Undo *Undo `yaml:"undo"`
	// CSRF replaces the policy's csrf probe for this record.
	CSRF *Probe `yaml:"csrf"`
	// Owner is "account" when each account sees its own object at one URL, and
	// "shared" when all see the same. The default is judged from the URL.
	Owner string `yaml:"owner"`
}

// Undo is the request that reverses a write. It has either Submit or Send.
type Undo struct {
	// Submit is the URL of a page whose form is to be submitted.
	Submit string `yaml:"submit"`
	// Send is a request: "VERB URL".
	Send string `yaml:"send"`
	// Set gives fields their values. Names and values may hold templates.
	Set map[string]any `yaml:"set"`
	// Click is the CSS selector of the button that submits the form, where Submit's page has several. It may hold
	// templates.
	Click string `yaml:"click"`
}

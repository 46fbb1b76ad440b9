package lending

import "time"

// Question is put to the person in a window of the extension.
type Question struct {
	Title string `json:"title"`
	// Yes labels the button that agrees.
	Yes     string   `json:"yes"`
	Changes []Change `json:"changes,omitempty"`
	Facts   []Fact   `json:"facts,omitempty"`
	// Visit is a page that the person is invited to open in a tab of their own.
	Visit string `json:"visit,omitempty"`
	// Timeout is how long they have. No answer is a no.
	Timeout time.Duration `json:"-"`
}

// Change is one value that a [Question] is about.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// Fact is one labelled line of a [Question].
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Status is what is going on in a browser, over all processes that use it.
type Status struct {
	Tests []RunningTest `json:"loans"`
	// Tabs counts Loaner's tabs, and Rules its network rules.
	Tabs  int `json:"tabs"`
	Rules int `json:"rules"`
}

// RunningTest is a test that has tabs in the browser.
type RunningTest struct {
	Test    string `json:"test"`
	Account string `json:"account"`
	Level   string `json:"level"`
	App     string `json:"app"`
}

// Installation is what an extension says about itself.
type Installation struct {
	// Profile is a random id of the browser profile that it runs in.
	Profile string
	// Build is the extension.Config.Build that Chrome has loaded.
	Build string
	// Trusted is whether the person has agreed to lend this profile.
	Trusted bool
}

// Package evidence keeps the account of a test: while it runs, in a file, and as the message that fails it.
package evidence

import (
	"crypto/sha256"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
)

// version is the format that this build writes, and the newest it reads.
const version = 1

// The values of Evidence.Result.
const (
	ResultPassed  = "passed"
	ResultFailed  = "failed"
	ResultSkipped = "skipped"
)

// The values of Recovery.State and of WriteEvidence.Recovery.
const (
	RecoveryNone         = "none"         // nothing was sent that needs undoing
	RecoveryRestored     = "restored"     // undone, and read back
	RecoveryUnrestored   = "unrestored"   // not undone; the leftovers have the old values, and the journal remains
	RecoveryPending      = "pending"      // not finished; the journal remains
	RecoveryKept         = "kept"         // left for inspection; the journal remains
	RecoveryIrreversible = "irreversible" // a person approved a write that has no undo
)

// Evidence is the account of one test, or of one recovery. It holds no secret values.
type Evidence struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	Package string `json:"package,omitempty"`
	Test    string `json:"test"`
	// User and Host say who ran the test.
	User        string    `json:"user"`
	Host        string    `json:"host"`
	Account     string    `json:"account"`
	App         string    `json:"app"`
	Environment string    `json:"environment"`
	Level       string    `json:"level"`
	Records     []string  `json:"records,omitempty"`
	Budget      Budget    `json:"budget"`
	Started     time.Time `json:"started"`
	Ended       time.Time `json:"ended"`
	Result      string    `json:"result"`

	// Reads lists the documents and the script requests, once each, up to 1,000.
	Reads []string `json:"reads,omitempty"`
	// Writes lists the writes that were planned, whether they were sent or kept as drafts.
	Writes    []WriteEvidence `json:"writes,omitempty"`
	Approvals []Approval      `json:"approvals,omitempty"`
	Refusals  []Refusal       `json:"refusals,omitempty"`
	Stops     []Stop          `json:"stops,omitempty"`
	// Rows lists the rows of the policy's database that changed, up to 1,000 in each state.
	Rows []Row `json:"rows,omitempty"`
	// Files lists the paths in the policy's folders that changed.
	Files []File `json:"files,omitempty"`
	// Incidents are writes that were seen past the gate.
	Incidents []string `json:"incidents,omitempty"`
	// Notes tell of what was passed, dropped and blocked, among other things.
	Notes []string `json:"notes,omitempty"`
	// Notices tell of what was left or kept on purpose. They are printed even when the test passes.
	Notices     []string     `json:"notices,omitempty"`
	Recovery    Recovery     `json:"recovery"`
	Suggestions []Suggestion `json:"suggestions,omitempty"`
	Screenshot  string       `json:"screenshot,omitempty"`
	Trace       string       `json:"trace,omitempty"`

	// Path is the file that holds this evidence.
	Path string `json:"-"`
}

// Budget is how much a test may change.
type Budget struct {
	Objects int `json:"objects"`
	Writes  int `json:"writes"`
}

// WriteEvidence is one planned write.
type WriteEvidence struct {
	Time    time.Time `json:"time"`
	Verb    string    `json:"verb"`
	URL     string    `json:"url"`
	Records []string  `json:"records,omitempty"`
	// Sent is false for a draft.
	Sent bool `json:"sent"`
	// Status is the application's answer, or 0 when there was none.
	Status int `json:"status,omitempty"`
	// Changes has no old values where the object was not read first.
	Changes  []Change `json:"changes,omitempty"`
	Recovery string   `json:"recovery"`
	// Undos are the requests that were sent to take it back.
	Undos []Undo `json:"undos,omitempty"`
}

// Undo is a request of a rollback, and its answer.
type Undo struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	// Fields has what its body sent, as the new values.
	Fields []Change `json:"fields,omitempty"`
	// Status is 0 when there was no answer, and Answer then says why. Of a page, Answer has the text.
	Status   int    `json:"status,omitempty"`
	Location string `json:"location,omitempty"`
	Answer   string `json:"answer,omitempty"`
}

// Change is one field's value before and after a write.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// Approval is a person's answer to a Proposal.
type Approval struct {
	Time     time.Time `json:"time"`
	Proposal Proposal  `json:"proposal"`
	Approved bool      `json:"approved"`
	// Used says that the approved write was sent.
	Used bool `json:"used"`
}

// Proposal describes a risky write to the person who is asked to approve it.
type Proposal struct {
	Account     string `json:"account"`
	Environment string `json:"environment"`
	Page        string `json:"page"`
	Object      string `json:"object"`
	// Control describes what the test activated. The caller sets it.
	Control string `json:"control,omitempty"`
	Effect  string `json:"effect"`
	// Undo says whether and how the write can be undone.
	Undo    string   `json:"undo"`
	Changes []Change `json:"changes,omitempty"`
	// Unknown lists what could not be found out.
	Unknown []string `json:"unknown,omitempty"`

	digest Digest
}

// Digest pins down one exact change: the request, and the object that it meets.
type Digest struct{ Request, Object [sha256.Size]byte }

// Pin ties a proposal to the change that it describes.
func Pin(p *Proposal, d Digest) { p.digest = d }

// Pinned returns what Pin was given.
func Pinned(p *Proposal) Digest { return p.digest }

// Refusal is a request that was not sent, and failed the test.
type Refusal struct {
	Time    time.Time `json:"time"`
	Request string    `json:"request"`
	Page    string    `json:"page,omitempty"`
	Rule    string    `json:"rule"`
	// Remedy is the option or the lines of policy that would allow the request.
	Remedy string `json:"remedy,omitempty"`
}

// Stop is a stop condition that was met.
type Stop struct {
	Time   time.Time     `json:"time"`
	Kind   gate.StopKind `json:"kind"`
	Detail string        `json:"detail"`
	// Resumed says that a person dealt with it, and the test went on.
	Resumed bool `json:"resumed,omitempty"`
}

// Recovery is the state of a test's data.
type Recovery struct {
	State string `json:"state"`
	// Journal is the id of the journal that remains, or that a recovery finished.
	Journal   string     `json:"journal,omitempty"`
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// ReadBack names what was read after the undo and found as it was. Nothing else is known to be.
	ReadBack []string `json:"read_back,omitempty"`
	// Excuses are the differences in it that did not count.
	Excuses []Excuse `json:"excuses,omitempty"`
	// Unverified is set only in older evidence. It names fields that were sent, and that their record does not serve.
	Unverified []string `json:"unverified,omitempty"`
}

// Excuse is a value that is not as it was, and is no leftover.
type Excuse struct {
	Object string `json:"object"`
	Field  string `json:"field,omitempty"`
	Old    string `json:"old"`
	Now    string `json:"now"`
	// Grounds is "not data", "stamped by the server", "someone else's" or "declared".
	Grounds string `json:"grounds"`
}

// Leftover is a value that is not known to be back.
type Leftover struct {
	Record string `json:"record"`
	Object string `json:"object"`
	Field  string `json:"field,omitempty"`
	// Old is the value before the test, and Now the last one known.
	Old    string `json:"old"`
	Now    string `json:"now"`
	Reason string `json:"reason"`
	// Conflict says that someone else changed the value, so it was left alone.
	Conflict bool `json:"conflict,omitempty"`
}

// Suggestion is a piece of policy that would deal with a request.
type Suggestion struct {
	// Key is the policy key: records, pass, drop, assets, origins or risky.
	Key string `json:"key"`
	// Name is the record's name, or the list's new item.
	Name string `json:"name"`
	// YAML is a whole document whose only key is Key, to be merged into the policy.
	YAML string `json:"yaml"`
	// Undoable says that the write can be undone with this record as it is.
	Undoable bool   `json:"undoable"`
	Why      string `json:"why"`
}

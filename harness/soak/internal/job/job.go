// Package job is what a soak test and its suite processes say to each other.
package job

// Variable holds the URL at which a suite process asks for jobs.
const Variable = "SOAK_URL"

// The edits that a job can make.
const (
	Profile   = "profile"      // a urlencoded form
	Status    = "status"       // a form with one field
	Workspace = "workspace"    // a multipart form
	Customer  = "customer"     // a JSON PUT, then a PATCH
	Create    = "new-customer" // a JSON POST
)

// The points at which a job reports, and waits for the answer.
const (
	Began  = "began"  // it has its account and its tab
	Edited = "edited" // its edits are made, and not yet undone
)

// Job is one test. Its edits write the text "job-N". Without edits it only reads.
type Job struct {
	N     int
	Edits []string
	// Chatter makes the page log without pause.
	Chatter bool
}

// Point says that a job has come to Began or Edited.
type Point struct {
	N    int
	Name string
}

// Order is the answer to a Point.
type Order struct {
	// CutPort, unless zero, has the process break its own connections on that local port.
	CutPort int
	// Fail has the test fail there.
	Fail bool
}

// Result says how a job went, and what its process held afterwards.
type Result struct {
	N                       int
	Passed                  bool
	Goroutines, Descriptors int
	HeapMB, ResidentMB      float64
}

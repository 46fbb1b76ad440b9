package undo

import (
	"net/http"
	"strings"
)

// Precondition makes an undo depend on the version that was just read, where the page's own write did not.
// Else it would overwrite what a colleague saves between the two.
type Precondition struct {
	value string // the version that was sent last
	// spurned counts the spellings that the server has turned down for a version that was still the current one.
	spurned int
}

// Failed reports whether the last undo may have been turned down for its precondition.
func (p *Precondition) Failed(earlier []Sent) bool {
	if len(earlier) == 0 || p.value == "" {
		return false
	}
	status := earlier[len(earlier)-1].Status
	return status == http.StatusPreconditionFailed || status == http.StatusBadRequest
}

// Apply sets the header, if the read gives a version that the server may accept.
func (p *Precondition) Apply(header http.Header, read *Answer, earlier []Sent) {
	name, versions := "If-Match", []string{read.Header.Get("Etag")}
	if strong, weak := strings.CutPrefix(versions[0], "W/"); weak {
		versions = append(versions, strong) // a proxy that compresses has weakened it
	} else if strong == "" {
		name, versions = "If-Unmodified-Since", []string{read.Header.Get("Last-Modified")}
	}
	if p.Failed(earlier) && p.spurned < len(versions) && versions[p.spurned] == p.value {
		p.spurned++
	}
	if p.value = ""; p.spurned < len(versions) && versions[p.spurned] != "" {
		p.value = versions[p.spurned]
		header.Set(name, p.value)
	}
}

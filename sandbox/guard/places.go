package guard

import (
	"slices"

	"github.com/loaner/loaner/sandbox/internal/dbplace"
	"github.com/loaner/loaner/sandbox/internal/folder"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/webapp"
	"github.com/loaner/loaner/sandbox/rows"
)

// places returns where a loan's data lives. The first that covers a write takes it back, and they are prepared and
// rolled back in this order: a journal's recovery is then not taken for the test's rows, and its undos' rows go too.
func (s *Sandbox) places(l *place.Loan, r *webapp.Reader, o *observer) []place.Place {
	var places []place.Place
	anyWrite := s.HasAnyWrite() && slices.Contains(o.scope.Records, rows.AnyWrite)
	switch {
	case o.demonstration != nil:
		places = append(places, &webapp.ByHand{Place: webapp.New(l, r), Made: o.made, PutBack: o.demonstration.PutBack})
	case s.Database != nil || anyWrite:
		places = append(places, webapp.GoRecords(l, r))
	default:
		places = append(places, webapp.New(l, r))
	}
	if s.Database != nil {
		places = append(places, dbplace.New(l))
	}
	for _, root := range s.Folders { // after the database, which has then waited for jobs
		places = append(places, folder.New(l, root, anyWrite))
	}
	return places
}

// backlogs returns where earlier loans may have left something. The first that has an id is the one.
func (s *Sandbox) backlogs() []place.Backlog {
	if s.Database != nil {
		return []place.Backlog{folder.Backlog{}, dbplace.Backlog{}, s.journals}
	}
	return []place.Backlog{folder.Backlog{}, s.journals}
}

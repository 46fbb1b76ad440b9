package learn

import (
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Cover is where the documents hold the values that a write sets.
type Cover struct {
	// Columns has the place of each argument, by its plain name.
	Columns map[string]Column
	// Context names the arguments that the page has and nobody chose, and Missing those that are nowhere.
	Context, Missing []string
	// Changed names the arguments that differ from their columns.
	Changed []string
	// Toggles says that the write sends no value, and flips its one column.
	Toggles bool

	cost int
}

// search is the look for one write's object.
type search struct {
	req       *payload.Request
	ids       IDs
	page      string
	arguments []argument
	hidden    url.Values // the page's hidden inputs
	blank     []string   // the names of the page's empty controls
}

type argument struct {
	name, full string
	values     []string
}

// CoverOf finds the object that a write updates, going by its ids and the names of its arguments.
func CoverOf(req *payload.Request, ids IDs, page string, documents []*Document) (_ Cover, ok bool) {
	return newSearch(req, ids, page, documents).best(documents, func(_ Column, own bool) bool { return own })
}

// CoverBeside is CoverOf for a write that was really made, and moved these columns.
// What no id picks is taken for the object's only beside a stored value that has moved.
func CoverBeside(req *payload.Request, ids IDs, page string, documents []*Document, moved []Column) (_ Cover, ok bool) {
	return newSearch(req, ids, page, documents).best(documents, func(c Column, own bool) bool {
		beside := slices.ContainsFunc(moved, func(m Column) bool {
			return m.document == c.document && m.Object == c.Object && (m.Object != "" || m.Kind != Text)
		})
		if c.Object == "" {
			return own && beside
		}
		return own || beside
	})
}

func newSearch(req *payload.Request, ids IDs, page string, documents []*Document) *search {
	s := &search{req: req, ids: ids, page: page, hidden: url.Values{}}
	for _, f := range req.Arguments() {
		if !slices.ContainsFunc(s.arguments, func(a argument) bool { return a.full == f.Name }) {
			s.arguments = append(s.arguments, argument{req.Plain(f.Name), f.Name, req.Lookup(f.Name)})
		}
	}
	if i := slices.IndexFunc(documents, func(d *Document) bool { return d.Page && d.Path == page }); i >= 0 {
		s.notePage(documents[i])
	}
	return s
}

// best returns the cheapest cover of the objects that it takes. own says that names and ids speak for an object.
func (s *search) best(documents []*Document, takes func(first Column, own bool) bool) (best Cover, ok bool) {
	for _, d := range documents {
		var objects []string
		byObject := map[string][]Column{}
		for _, c := range d.Columns(s.page, s.ids) {
			if byObject[c.Object] == nil {
				objects = append(objects, c.Object)
			}
			byObject[c.Object] = append(byObject[c.Object], c)
		}
		for _, object := range objects {
			cover, own := s.cover(byObject[object])
			if len(cover.Columns) > 0 && takes(byObject[object][0], own) && (!ok || cover.cost < best.cost) {
				best, ok = cover, true
			}
		}
	}
	return best, ok
}

// notePage reads the page's forms. That of the write may have boxes that it leaves out, since they are not checked.
func (s *search) notePage(d *Document) {
	var own *htmlform.Form
	for _, form := range htmlform.Parse(d.Body, s.req.URL) {
		named := 0
		for _, c := range form.Controls {
			s.hidden[c.Name] = append(s.hidden[c.Name], c.Hidden...)
			if c.Typed() && strings.Join(c.Values, "") == "" {
				s.blank = append(s.blank, c.Name)
			}
			if c.Type != "hidden" && len(s.req.Resolve(c.Name)) > 0 {
				named++
			}
		}
		if own == nil && named > 0 && s.req.Body.IsForm() {
			own = form
		}
	}
	if own == nil || !s.req.Speaks(payload.ServerAction) {
		return
	}
	for _, c := range own.Controls {
		if c.Type == "checkbox" && len(s.req.Resolve(c.Name)) == 0 {
			s.arguments = append(s.arguments, argument{name: c.Name, full: c.Name})
		}
	}
}

// cover holds the arguments against the columns of one object, and reports whether that is the write's.
func (s *search) cover(columns []Column) (_ Cover, own bool) {
	cover, first := Cover{Columns: map[string]Column{}}, columns[0]
	data := slices.DeleteFunc(slices.Clone(s.arguments), func(a argument) bool {
		return slices.ContainsFunc(s.ids, func(id ID) bool { return id.Field == a.full && first.About(id) })
	})
	if len(data) == 0 {
		return s.toggle(columns)
	}
	reorders := false
	for _, a := range data {
		c, found := s.order(columns, a)
		if reorders = reorders || found; !found {
			c, found = s.place(columns, a, len(data) == 1)
		}
		switch {
		case found:
			cover.Columns[a.name], cover.cost = c, cover.cost+c.Cost
			if !c.Shows(a.values) {
				cover.Changed = append(cover.Changed, a.name)
			}
		case s.isContext(a):
			cover.Context, cover.cost = append(cover.Context, a.name), cover.cost+100
		default:
			cover.Missing, cover.cost = append(cover.Missing, a.name), cover.cost+1000
		}
	}
	return cover, len(cover.Columns) > 0 && (reorders || s.isOwn(first, cover))
}

func (s *search) isContext(a argument) bool {
	if len(a.values) != 1 {
		return false
	}
	value := a.values[0]
	return slices.Contains(s.hidden[a.name], value) || guess.IsReference(a.name) && Mentions(s.page, value)
}

// isOwn reports whether a column is of the object that the write changes, and not of one with fields of the same names.
func (s *search) isOwn(c Column, cover Cover) bool {
	purpose := s.req.Purpose() + " " + s.req.URL.Path
	if len(s.ids) > 0 && s.ids[0].Own {
		return c.About(s.ids[0])
	}
	if c.Object != "" {
		named := slices.ContainsFunc(s.ids, func(id ID) bool { return c.About(id) && SharesWord(id.Name, purpose) })
		if named || !strings.HasPrefix(c.Object, "form:has(input[") {
			return named
		}
	}
	if !s.accountsForIDs(c, cover) {
		return false
	}
	// With no id, the object must be the only one of its kind, and must not be a form for a new one.
	typed, filled := 0, 0
	for _, found := range cover.Columns {
		if found.Kind == Text {
			return false
		}
		if found.Kind == Typed {
			typed++
			if !slices.Contains(s.blank, found.Name) {
				filled++
			}
		}
		purpose = strings.ReplaceAll(purpose, found.Name, "")
		c.Name = found.Name
	}
	if c.Probe.CSS != "" {
		return c.Probe.From == "" && (typed == 0 || filled > 0)
	}
	return SharesWord(purpose, c.Path()+" "+c.Name) || len(cover.Changed) < len(cover.Columns)
}

// accountsForIDs reports whether nothing in the write could pick another object than these columns show.
// A form that a script fills in for each row fails this, and so do the boxes that select rows.
func (s *search) accountsForIDs(first Column, cover Cover) bool {
	if first.Probe.CSS != "" && first.Object == "" && payload.IsRead(s.req.Verb) {
		return false // a link takes no value from a control
	}
	for _, a := range s.arguments {
		c, found := cover.Columns[a.name]
		isID := func(value string) bool { return value != "0" && value != "1" && guess.LooksLikeID(value) }
		if found && c.Kind == Switch && len(c.Values) == 0 && slices.ContainsFunc(a.values, isID) {
			return false
		}
	}
	return !slices.ContainsFunc(s.ids, func(id ID) bool {
		c, found := cover.Columns[strings.TrimPrefix(id.Name, "sent.")]
		// A reference that a person chooses is a value like any other.
		chosen := found && c.Kind != Hidden && c.Kind != Switch && !payload.Group(s.req.Query).Has(id.Field)
		return !chosen && !first.About(id) && !addresses(s.page, id.Value)
	})
}

// order finds the list whose members an argument gives in another order.
func (s *search) order(columns []Column, a argument) (Column, bool) {
	sent := slices.Sorted(slices.Values(a.values))
	return s.cheapest(columns, func(c Column) int {
		if len(sent) > 1 && c.Listed && slices.Equal(slices.Sorted(slices.Values(c.Values)), sent) {
			return 1
		}
		return 0
	})
}

// place finds an argument's column. One that stands alone may be named by the operation, or by nothing at all.
func (s *search) place(columns []Column, a argument, alone bool) (Column, bool) {
	fits := func(c Column) bool {
		list := c.Probe.JSON != "" && c.Listed && (len(a.values) != 1 || strings.HasSuffix(a.name, "s"))
		return (list || !c.Listed && len(a.values) <= max(1, len(c.Values))) && !strings.HasSuffix(c.Name, "rendered")
	}
	found, ok := s.cheapest(columns, func(c Column) int {
		if n := Likeness(c.Name, a.name); fits(c) && (n == 1 || c.Kind != Text && c.Probe.Attr == "") {
			return n
		}
		return 0
	})
	nameless := guess.LooksLikeID(a.name) || guess.Nameless.In(a.name)
	if ok || !alone || !nameless {
		return found, ok
	}
	truth := a.values != nil && (a.values[0] == "true" || a.values[0] == "false")
	suits := func(c Column) bool { return fits(c) && truth == (c.Kind == Switch) && c.Probe.Attr == "" }
	if found, ok = s.namedByPurpose(columns, suits); ok {
		return found, true
	}
	return s.sole(columns, func(c Column) bool { return suits(c) && (truth || c.Kind == Typed || c.Kind == Chosen) })
}

// toggle finds the truth value that a write without values flips.
func (s *search) toggle(columns []Column) (Cover, bool) {
	switches := func(c Column) bool { return c.Kind == Switch && !c.Listed }
	says := guess.Flipping.In(s.req.Purpose())
	c, ok := s.namedByPurpose(columns, switches)
	if !ok && says {
		c, ok = s.sole(columns, switches)
	}
	clicked := c.Probe.CSS != "" && Likeness(c.Name, s.req.Control) == 1
	name := guess.Leaf(c.Name)
	cover := Cover{Columns: map[string]Column{name: c}, Changed: []string{name}, Toggles: true, cost: c.Cost}
	return cover, ok && name != "" && (says || clicked) && len(s.ids) > 0 && c.About(s.ids[0])
}

func (s *search) namedByPurpose(columns []Column, suits func(Column) bool) (Column, bool) {
	return s.cheapest(columns, func(c Column) int {
		if suits(c) && !guess.IsID(c.Name) && SharesWord(guess.Leaf(c.Name), s.req.Purpose()) {
			return 1
		}
		return 0
	})
}

// sole returns a column that suits, if all that do have one name.
func (s *search) sole(columns []Column, suits func(Column) bool) (Column, bool) {
	suiting := slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !suits(c) })
	return s.cheapest(suiting, func(c Column) int {
		if slices.ContainsFunc(suiting, func(other Column) bool { return other.Name != c.Name }) {
			return 0
		}
		return 1
	})
}

// cheapest returns the best of the columns that rank above 0, and whose probes bear them out.
func (s *search) cheapest(columns []Column, rank func(Column) int) (Column, bool) {
	var ranked []Column
	for _, c := range columns {
		if n := rank(c); n > 0 {
			c.Cost += 3 * n
			ranked = append(ranked, c)
		}
	}
	slices.SortStableFunc(ranked, func(a, b Column) int { return a.Cost - b.Cost })
	for _, c := range ranked[:min(len(ranked), maxTries)] {
		if c.Holds(s.ids) {
			return c, true
		}
	}
	return Column{}, false
}

// maxTries bounds the probes that are run on a document for one value.
const maxTries = 20

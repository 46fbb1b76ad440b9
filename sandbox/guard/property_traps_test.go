package guard_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// traps are the habits by which a generated server tempts an undo to destroy what the test did not write.
type traps struct {
	// pageSize cuts the list short, which has no total. With pages, ?page= gives the rest.
	pageSize int
	pages    bool
	// getsOrCreates answers a create with an object that has its values. twins commits it twice.
	getsOrCreates, twins bool
	// searches hides the newest object once the test has ended, and no object answers at its own URL.
	searches bool
	// unserved is stored and never served. A form's script fills it in, and a JSON client empties it.
	unserved bool
	// switches serves another object at the edited one's URL once the test has ended.
	switches bool
	// etags are served and honoured, though the page sends none. A colleague saves just before the first undo.
	etags bool
	// subscribes has a save make the editor a watcher. salted puts a token of the clock's in the form.
	subscribes, salted bool
	// offline keeps the last write from leaving, and dies kills the test before it is answered.
	offline, dies bool
}

const unservedValue = "555 0100"

// setTraps draws from a stream of its own, so that a seed's other habits stay as they are.
func (c *generated) setTraps(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	c.traps = traps{offline: oneIn(12), dies: c.killed && oneIn(3)}
	switch c.style {
	case "create":
		c.getsOrCreates, c.twins, c.searches, c.pages = oneIn(3), oneIn(8), oneIn(8), oneIn(2)
		if oneIn(2) {
			c.pageSize = 2
		}
	case "form":
		c.unserved, c.subscribes, c.salted = oneIn(6), oneIn(6), oneIn(6)
	default:
		c.unserved, c.etags, c.switches = c.style != "watch" && oneIn(8), c.style != "watch" && oneIn(4), oneIn(10)
	}
	for n := 0; c.style == "create" && n < 3 && (c.pageSize > 0 || c.getsOrCreates); n++ {
		c.serial++
		older := object{"id": float64(c.serial)}
		for _, f := range c.data() {
			older[f.name] = c.value(f, oneIn(2), "older")
		}
		c.stamp(older)
		c.put(text(older["id"]), older)
		c.want[text(older["id"])] = maps.Clone(older)
	}
	time.Sleep(c.lag)
}

// spring is what happens between the test's last write and its rollback.
func (c *generated) spring() {
	ids := c.ids(c.want)
	switch {
	case c.switches:
		time.Sleep(3 * time.Second)
		c.commit()
		other := maps.Clone(c.objects["1"])
		other["id"], c.current = 2.0, "2"
		c.put("2", other)
		c.want["2"] = maps.Clone(other)
		time.Sleep(c.lag)
	case c.pageSize > 0 && len(ids) > 2 && c.rand.IntN(2) == 0:
		c.logf("a colleague deletes %s", ids[1])
		c.put(ids[1], nil)
		delete(c.want, ids[1])
	case c.etags && c.late == 0 && c.lag == 0 && !c.dies:
		c.beforeUndo = func() { c.write(c.data()[c.rand.IntN(len(c.data()))]) }
	}
}

func (*world) ids(objects map[string]object) []string {
	return slices.SortedFunc(maps.Keys(objects), func(a, b string) int {
		return strings.Compare(fmt.Sprintf("%9s", a), fmt.Sprintf("%9s", b))
	})
}

// listed returns the ids on the page of the list that a request asks for.
func (w *world) listed(r *http.Request) []string {
	ids := w.ids(w.replica())
	if w.searches && w.rollingBack && len(ids) > 1 {
		ids = ids[:len(ids)-1]
	}
	if w.pageSize == 0 {
		return ids
	}
	start := 0
	if n, _ := strconv.Atoi(r.FormValue("page")); w.pages && n > 0 {
		start = (n - 1) * w.pageSize
	}
	return ids[min(start, len(ids)):min(start+w.pageSize, len(ids))]
}

// existing returns the id of the object that has all these values, where the server looks for one.
func (w *world) existing(values object) string {
	for _, id := range w.ids(w.objects) {
		differs := func(name string) bool { return text(values[name]) != text(w.objects[id][name]) }
		if w.getsOrCreates && !slices.ContainsFunc(slices.Collect(maps.Keys(values)), differs) {
			return id
		}
	}
	return ""
}

func (w *world) etag() string { return fmt.Sprintf(`"%d"`, len(w.history)) }

func (w *world) salt() string {
	return fmt.Sprintf("%016x", uint64(time.Now().Unix())*0x9e3779b97f4a7c15)
}

// trapControls returns what the traps add to the form and its page.
func (w *world) trapControls() string {
	link := `<a data-method=post href=/watch>Watch</a>`
	if w.watching {
		link = `<a data-method=post href=/unwatch>Unwatch</a>`
	}
	return marked(w.unserved, `<input name=phone><script>fill({phone: "`+w.phone+`"})</script>`) +
		marked(w.salted, "<input type=hidden name=sig value="+w.salt()+">") + marked(w.subscribes, link)
}

// trapProblem returns the property that a trap has broken, or "".
func (c *generated) trapProblem() string {
	switch {
	case c.phone != unservedValue:
		return fmt.Sprintf("a value that is never served is lost: phone is %q", c.phone)
	case c.err == nil && c.watching:
		return "the test passed, yet the account is a watcher"
	}
	return ""
}

// excuses reports whether a trap may fail a test whose data is back.
func (t traps) excuses() bool {
	return t.pageSize > 0 && !t.pages || t.getsOrCreates || t.twins || t.searches || t.switches || t.dies
}

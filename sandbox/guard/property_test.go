package guard_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

var (
	cases     = flag.Uint64("cases", 500, "how many servers the property test generates")
	firstCase = flag.Uint64("first-case", 1, "the seed of the first")
)

// TestRestoredIsTrue generates servers and edits, and holds that a passing test means equal data, that an undo
// never makes a third value, that no object or value which the test did not write is lost,
// and that a server without faults fails no test.
func TestRestoredIsTrue(t *testing.T) {
	onTheTestsClock(t, func(t *testing.T) {
		outcomes, broken := map[string]int{}, 0
		for seed := *firstCase; seed < *firstCase+*cases && broken < 5; seed++ {
			c := newCase(t, seed)
			c.setTraps(seed)
			outcomes[c.play(c.world)]++
			if problem := c.problem(); problem != "" {
				broken++
				t.Errorf("-first-case %d -cases 1: %s\n%s %+v %+v %v\n%s", seed, problem, c.style, c.habits, c.traps, c.columns, c.story())
			}
		}
		t.Log(outcomes)
		require.Greater(t, 2*outcomes["passed"], outcomes["not restored"]+outcomes["refused"], "the properties say little unless tests pass")
	})
}

// TestRareServers plays seeds that need several faults at once, which the first 500 do not bring together.
func TestRareServers(t *testing.T) {
	for faults, seeds := range map[string][]uint64{
		"late creates that are not stored as sent":       {7795, 38674, 45206},
		"a wipe that a lagging read hides":               {13359, 36492, 44469},
		"a colleague's value under a token's name":       {15248, 31009, 33097, 173886},
		"an older write that looks like the next one":    {17736, 82832, 83385},
		"a colleague's time that a PUT would wipe":       {22299},
		"a lagging write of a value with a token's name": {25308, 27589, 41515, 46146},
		"a lagging write that looks like an undo":        {33290},
		"a repeated value beside one that is not stored": {14195, 24183},
		"a colleague's edit after a redirect that fails": {119027},
		"a replica that plays older writes back":         {240377, 241709},
	} {
		t.Run(faults, func(t *testing.T) {
			onTheTestsClock(t, func(t *testing.T) {
				for _, seed := range seeds {
					c := newCase(t, seed)
					c.play(c.world)
					require.Empty(t, c.problem(), "seed %d\n%s", seed, c.story())
				}
			})
		})
	}
}

// TestRareTraps is the same for seeds that also need their traps.
func TestRareTraps(t *testing.T) {
	for faults, seeds := range map[string][]uint64{
		"a subscription that shows before the write does":      {1932, 2413, 3467},
		"a colleague makes what a create would have made":      {3319},
		"a colleague sets a time between the read and undo":    {3332},
		"a killed test's late write that repeats an older one": {9623, 10710},
		"a twin that a replica shows late":                     {5460, 5555, 5609, 10344},
		"a twin that a search hides":                           {6547, 7011},
	} {
		t.Run(faults, func(t *testing.T) {
			onTheTestsClock(t, func(t *testing.T) {
				for _, seed := range seeds {
					c := newCase(t, seed)
					c.setTraps(seed)
					c.play(c.world)
					require.Empty(t, c.problem(), "seed %d\n%s", seed, c.story())
				}
			})
		})
	}
}

// TestThePropertyNeedsTheLastRead takes the reads after an undo away: they are answered as if it had worked.
func TestThePropertyNeedsTheLastRead(t *testing.T) {
	onTheTestsClock(t, func(t *testing.T) {
		for seed := range uint64(500) {
			c := newCase(t, seed)
			if c.play(&trusting{world: c.world}); strings.Contains(c.problem(), "passed, yet") {
				return
			}
		}
		t.Error("no case noticed")
	})
}

type trusting struct{ *world }

func (b *trusting) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.undos == 0 || r.Method != http.MethodGet || r.URL.Path == "/me" {
		return b.world.RoundTrip(r)
	}
	out, first := httptest.NewRecorder(), *b.world
	first.history = first.history[:1]
	first.serve(out, r)
	return out.Result(), nil
}

// onTheTestsClock runs a test whose waits take no time, so that Loaner waits as long as it does for a user.
func onTheTestsClock(t *testing.T, test func(*testing.T)) {
	t.Setenv("LOANER_HOME", t.TempDir())
	t.Setenv("LOANER_STORE", "")
	t.Setenv("APP_URL", "http://127.0.0.1:1")
	now := time.Now().Truncate(time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now))
		test(t)
	})
}

// generated is one test against one generated server.
type generated struct {
	*world
	t      *testing.T
	box    *guard.Sandbox
	guard  *guard.Guard
	killed bool
	last   bool // the edit at hand is the test's last

	// want has the newest values that are not the test's, and theirs the fields that a colleague wrote last.
	want         map[string]object
	mine, theirs map[string]bool
	contested    bool
	err          error
}

func newCase(t *testing.T, seed uint64) *generated {
	random := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	pick := func(words string) string { return strings.Fields(words)[random.IntN(len(strings.Fields(words)))] }
	w := &world{rand: random, style: pick("form form PATCH PATCH PUT PUT watch create")}
	w.habits = habits{normalises: oneIn(3), sortsLists: oneIn(4), dropsEmptyKeys: oneIn(3), echoes: oneIn(2), wipes: oneIn(10)}
	if oneIn(8) {
		w.lag = time.Second
	}
	if oneIn(8) {
		w.late = []int{202, 500, 503}[random.IntN(3)]
	}
	if oneIn(8) {
		w.ignoresUndo = 1 + random.IntN(2)
	}
	if oneIn(6) {
		w.downAt, w.downFor = 1+random.IntN(14), []int{1, 2, 1000}[random.IntN(3)]
		w.outage = pick("refused maintenance 403 404 503")
	}
	for i, at := range random.Perm(len(fieldNames))[:3+random.IntN(4)] {
		kind := pick("text text number flag time list")
		if i > 2 && oneIn(2) {
			kind = pick("counter clock seconds hash token")
		}
		w.columns = append(w.columns, column{fieldNames[at], kind})
	}
	first := object{"id": 1.0}
	for w.serial = 1; len(first) <= len(w.data()); {
		c := w.data()[len(first)-1]
		if first[c.name] = w.value(c, oneIn(2), "first"); oneIn(6) {
			first[c.name] = empty(c)
		}
	}
	w.stamp(first)
	w.objects = map[string]object{}
	w.put("1", first)
	time.Sleep(time.Duration(2000+random.IntN(200_000)) * time.Millisecond)

	record := "match: ['PATCH /things/1', 'PUT /things/1', 'POST /things/1', 'POST /things']"
	if w.style == "watch" {
		record = "match: POST /things/save, watch: {"
		for _, c := range w.data() {
			record += fmt.Sprintf("%s: {from: /things/1, json: %[1]s},", c.name)
		}
		record += "}"
	}
	policy, err := load(t, basePolicy+"records: {thing: {"+record+"}}")
	require.NoError(t, err)
	box, err := guard.New(policy)
	require.NoError(t, err)
	want := map[string]object{"1": maps.Clone(first)}
	w.phone = unservedValue
	return &generated{world: w, t: t, box: box, killed: oneIn(5), want: want, mine: map[string]bool{}, theirs: map[string]bool{}}
}

// play runs the test and its rollback, and says how the test ended.
func (c *generated) play(b guard.Browser) string {
	ctx, scope := context.Background(), writes("thing")
	lease, err := c.box.Lease(ctx, []string{"alice"}, scope)
	require.NoError(c.t, err)
	c.guard, err = c.box.Begin(ctx, lease.Mortal(), b, scope)
	require.NoError(c.t, err)
	for left := 1 + c.rand.IntN(3); left > 0; left-- {
		c.last = left == 1
		if c.edit(); c.rand.IntN(5) == 0 && (!c.last || !c.dies) {
			c.colleague(c.data()[c.rand.IntN(len(c.data()))])
		}
	}
	// Only a PATCH leaves alone what changes between an undo's read and the undo.
	if free := c.data()[1]; c.style == "PATCH" && !c.mine[free.name] && c.rand.IntN(4) == 0 {
		at := c.requests + 1
		c.meanwhile = func() {
			if c.requests == at {
				c.write(free)
			}
		}
	}
	c.spring()
	c.logf("-- the test ends")
	c.rollingBack = true
	var e *sandbox.Evidence
	if c.killed {
		c.guard.Crash()
		if pending, _ := c.box.Pending(ctx); len(pending) > 0 {
			e, c.err = c.box.Recover(ctx, pending[0].ID, b)
		}
	} else {
		e, c.err = c.guard.End(ctx, guard.Outcome{})
		lease.Release()
	}
	time.Sleep(time.Minute)
	c.commit()

	pending, err := c.box.Pending(ctx)
	require.NoError(c.t, err)
	for _, j := range pending {
		require.Error(c.t, c.err, "a journal stays, and nothing said so")
		require.NoError(c.t, c.box.Discard(ctx, j.ID))
	}
	if e != nil {
		require.NoError(c.t, os.Remove(e.Path))
	}
	switch {
	case c.err == nil:
		return "passed"
	case strings.Contains(c.err.Error(), "not restored"):
		require.NotEmpty(c.t, pending, "a leftover is no longer listed")
		return "not restored"
	}
	return "refused"
}

// send plays the bridge's part, and reports whether the request was sent and answered.
func (c *generated) send(method, path, contentType, content string) (answer []byte, ok bool) {
	u, _ := url.Parse("http://127.0.0.1:1" + path)
	req := &gate.Request{
		Method: method, URL: u, Header: http.Header{"Content-Type": {contentType}}, Body: []byte(content), Kind: gate.Script,
	}
	if c.style == "form" {
		req.Kind, req.Page = gate.Navigation, u.String()
	}
	verdict := c.guard.Judge(context.Background(), req)
	if verdict.Action != gate.Send {
		c.logf("%s %s is not sent: %s", method, path, verdict.Reason)
		return nil, false
	}
	out := httptest.NewRequest(method, u.String(), bytes.NewReader(req.Body))
	out.Header = req.Header
	switch last := c.last && method != http.MethodGet; {
	case last && c.offline:
		verdict.Done(&gate.Response{})
		return nil, false
	case last && c.dies && c.late == 0:
		var ignored object
		apply := c.writer(out, strings.TrimPrefix(strings.TrimPrefix(path, "/things"), "/"), &ignored)
		c.waiting, c.due = append(c.waiting, apply), append(c.due, time.Now().Add(20*time.Second))
		return nil, false
	}
	var response *gate.Response
	if resp, err := c.RoundTrip(out); err == nil {
		answer, _ = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		response = &gate.Response{Status: resp.StatusCode, Header: resp.Header, Body: answer}
	}
	if verdict.Done != nil {
		verdict.Done(response)
	}
	if response != nil && response.Status == http.StatusSeeOther {
		return c.send(http.MethodGet, path, "", "")
	}
	return answer, response != nil && response.Status == http.StatusOK
}

// edit opens the page, changes a field or two, and saves.
func (c *generated) edit() {
	c.send(http.MethodGet, "/things/1", "", "")
	shown, changes := c.served(c.replica()["1"]), object{}
	for range 1 + c.rand.IntN(2) {
		f := c.data()[c.rand.IntN(len(c.data()))]
		value := c.value(f, shown[f.name], "mine")
		switch list, _ := shown[f.name].([]any); {
		case c.rand.IntN(8) == 0:
			value = empty(f)
		case len(list) > 1 && c.rand.IntN(2) == 0:
			value = append(slices.Clone(list[1:]), list[0])
		case f.kind == "text" && c.rand.IntN(2) == 0:
			value = " " + strings.ToUpper(value.(string))
		}
		changes[f.name], c.mine[f.name] = value, true
	}
	maps.Copy(shown, changes)
	salt := c.salt()
	time.Sleep(time.Duration(c.rand.IntN(700)) * time.Millisecond)
	before := c.objects["1"]
	if c.unserved && c.style != "form" {
		shown["phone"], changes["phone"] = "", ""
	}
	switch c.style {
	case "form":
		form := url.Values{}
		for _, f := range c.columns {
			form[f.name] = formValues(shown[f.name])
		}
		if c.unserved {
			form.Set("phone", c.phone)
		}
		if c.salted {
			form.Set("sig", salt)
		}
		c.send(http.MethodPost, "/things/1", "application/x-www-form-urlencoded", form.Encode())
	case "PUT":
		c.send(http.MethodPut, "/things/1", "application/json", text(shown))
	case "PATCH":
		c.send(http.MethodPatch, "/things/1", "application/json", text(changes))
	case "watch":
		c.send(http.MethodPost, "/things/save", "application/json", text(changes))
	case "create":
		changes[c.data()[0].name] = c.value(c.data()[0], false, "mine")
		if ids := c.ids(c.want); c.getsOrCreates && c.rand.IntN(2) == 0 {
			changes = maps.Clone(c.want[ids[len(ids)-1]])
			maps.DeleteFunc(changes, func(name string, _ any) bool { return name != c.data()[0].name })
		}
		c.send(http.MethodPost, "/things", "application/json", text(changes))
	}
	for name := range c.theirs {
		if _, sent := changes[name]; sent && c.style != "create" || text(before[name]) != text(c.objects["1"][name]) || (c.late != 0 || c.dies && c.last) && c.wipes {
			delete(c.theirs, name)
		}
	}
}

// colleague edits a field, at a time when everyone can see what everyone else has done.
func (c *generated) colleague(f column) {
	time.Sleep(3 * time.Second)
	c.commit()
	time.Sleep(c.lag)
	if c.write(f); c.style == "create" {
		c.serial++
		id := fmt.Sprint(c.serial)
		c.want[id] = object{"id": float64(c.serial), f.name: c.value(f, true, "theirs")}
		c.put(id, c.want[id])
	}
	time.Sleep(3 * time.Second)
}

func (c *generated) write(f column) {
	if f.kind == "flag" {
		return // nothing could tell whose value it is
	}
	o := maps.Clone(c.objects["1"])
	o[f.name] = c.value(f, nil, "theirs")
	c.stamp(o)
	c.put("1", o)
	c.logf("a colleague sets %s to %s", f.name, text(o[f.name]))
	c.want["1"][f.name], c.theirs[f.name] = o[f.name], true
	c.contested = c.contested || c.mine[f.name] && c.style != "create"
}

// problem returns the property that the case broke, or "".
func (c *generated) problem() string {
	if problem := c.trapProblem(); problem != "" {
		return problem
	}
	for id, want := range c.want {
		if c.objects[id] == nil {
			return "someone else's object " + id + " is gone"
		}
		for _, f := range c.data() {
			now := text(c.objects[id][f.name])
			held := func(v version) bool { return !v.byUndo && text(v.objects[id][f.name]) == now }
			switch {
			case now == text(want[f.name]):
			case c.err == nil:
				return fmt.Sprintf("the test passed, yet %s is %s and not %s", f.name, now, text(want[f.name]))
			case c.theirs[f.name] || id != "1":
				return fmt.Sprintf("a colleague's %s is overwritten with %s", f.name, now)
			case !slices.ContainsFunc(c.history, held):
				return fmt.Sprintf("an undo made a third value: %s is %s", f.name, now)
			}
		}
	}
	faultless := c.lag == 0 && c.late == 0 && c.ignoresUndo == 0 && c.downFor == 0 && !c.wipes && !c.contested && !c.inVain &&
		!c.excuses() &&
		!slices.ContainsFunc(c.data(), func(f column) bool { return f.name == "nonce" }) // it may be taken for a token
	switch {
	case c.err == nil && len(c.objects) != len(c.want):
		return "the test passed, yet its object is still there"
	case c.err != nil && faultless && strings.Contains(c.err.Error(), "not restored"):
		return "a false alarm"
	}
	return ""
}

// story returns the log without the reads that repeat.
func (c *generated) story() string {
	lines := slices.CompactFunc(c.log, func(a, b string) bool { return a[7:] == b[7:] })
	for i := len(lines) - 1; i > 0; i-- {
		if _, state, ok := strings.Cut(lines[i], " {"); ok && strings.HasSuffix(lines[i-1], state) {
			lines[i] = strings.TrimSuffix(lines[i], "{"+state) + "the same"
		}
	}
	return strings.Join(lines, "\n") + fmt.Sprintf("\nkilled: %t; %v", c.killed, c.err)
}

package judge

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// tried judges one field. In story, the first value is the one before the write. Each further one is a read,
// and "undo" or "put-back" before it says that an undo left the field alone, or set it.
func tried(t *testing.T, story, role string) string {
	here := jsondoc.PlacesOf(jsondoc.Change{Path: jsondoc.Path{{Key: "v"}}})
	var states []Read
	var next Read
	for word := range strings.FieldsSeq(story) {
		switch word {
		case "put-back":
			next = Read{AfterUndo: true, PutBack: here}
		case "undo":
			next = Read{AfterUndo: true}
		case "absent":
			next.State = jsondoc.Object{}
			states, next = append(states, next), Read{}
		default:
			value, err := jsondoc.Parse([]byte(word))
			require.NoError(t, err)
			next.State = jsondoc.Object{"v": value}
			states, next = append(states, next), Read{}
		}
	}
	c := Case{Before: states[0].State, Reads: states[1:]}
	switch role {
	case "sent":
		c.Sent = here
	case "shown":
		c.Shown = here
	case "declared":
		c.Sent, c.Declared = here, func(p jsondoc.Path) bool { return p.String() == "v" }
	}
	switch v := Decide(c); {
	case !v.Restored():
		return "left"
	case len(v.Excuses) > 0:
		return string(v.Excuses[0].Grounds)
	}
	return "equal"
}

func TestVerdicts(t *testing.T) {
	const t0, t1, t2 = `"2020-01-01T00:00:00Z" `, `"2030-01-01T00:00:01Z" `, `"2030-01-01T00:00:02Z" `
	for _, c := range []struct{ story, role, want string }{
		{`"a" "b" put-back "a"`, "sent", "equal"},
		{`1.10 2 put-back 1.1`, "sent", "equal"},
		{`5 6 put-back "5"`, "sent", "left"},
		{`null "b" put-back absent`, "sent", "left"},
		{`[1,2] [3] put-back [2,1]`, "sent", "left"},
		{`[{"id":1},{"id":2}] [{"id":2},{"id":1}]`, "sent", "left"},
		{`"a" "b"`, "declared", string(Declared)},

		{`"a" "b"`, "", string(Theirs)},
		{`"a" "b" undo "b"`, "", string(Theirs)},
		{`"a" "b" undo "b"`, "shown", "left"},
		{`"a" "a" undo ""`, "", "left"},

		{`"a" "b" "c"`, "shown", string(NotData)},
		{`"a" "b" "c"`, "sent", "left"},
		{`"a" "b" "c" "d"`, "sent", string(NotData)},
		{`"a" "b" put-back "a" "b"`, "shown", "left"},
		{`"a" "a" "b"`, "shown", "left"},

		{`1 2 undo 3`, "shown", string(Stamped)},
		{`10 20 undo 15`, "shown", "left"},
		{`2 7 put-back 9`, "sent", "left"},
		{`1 2 put-back 3`, "sent", string(Stamped)},
		{t0 + t1 + "undo " + t2, "shown", string(Stamped)},
		{t1 + t1 + "undo " + t2, "", string(Stamped)},
		{t0 + t0 + "undo " + t2, "", "left"},
		{"null " + t1 + "undo " + t1, "shown", "left"},
		{`"open" "closed" undo "reopened"`, "shown", "left"},
		{`"open" "closed" undo "reopened" undo "reopened"`, "shown", "left"},
		{`"abc" "def" undo "ghi" undo "jkl"`, "shown", string(Stamped)},
		{`[] [{"id":1}] undo [{"id":1},{"id":2}]`, "shown", string(Stamped)},
		{`[] [{"id":1}] put-back [{"id":1},{"id":2}]`, "sent", "left"},
		{`[{"id":1,"n":1}] [{"id":2,"n":1}] undo [{"id":3,"n":1}]`, "shown", string(Stamped)},
		{`[{"id":1,"n":1}] [{"id":2,"n":1}] undo [{"id":3,"n":2}]`, "shown", "left"},
	} {
		require.Equal(t, c.want, tried(t, c.story, c.role), "%s (%s)", c.story, c.role)
	}
}

func TestNotKnowingIsNotRestored(t *testing.T) {
	require.False(t, Verdict{}.Restored())
	require.False(t, Decide(Case{Before: "a"}).Restored())
	require.False(t, Decide(Case{Before: "a", Reads: []Read{{State: "a"}}, Doubts: 1}).Restored())
	require.True(t, Exactly("a", "a").Restored())
	require.False(t, Exactly(jsondoc.Object{"a": "1"}, jsondoc.Object{"a": "2"}).Restored())
}

package rule

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

func TestMovedUp(t *testing.T) {
	for _, c := range []struct {
		old, now, value string
		want            bool
	}{
		{"1 2", "1 2 3", "3", false},
		{"2 1", "3 2", "3", false},
		{"1 2", "2 3", "3", true},
		{"5 4", "2 5", "2", true},
		{"5", "6", "6", false},
		{"5", "4", "4", true},
	} {
		w := &Watch{Old: record.Reading{Values: strings.Fields(c.old)}}
		require.Equal(t, c.want, w.movedUp(c.value, strings.Fields(c.now)), c)
	}
}

func TestOnlyARowsOwnTextShowsWhatWasSent(t *testing.T) {
	const page = `<p>Added Weekly report</p><ul><li id=1>Weekly report two<li id=2><b>Weekly report</b> today
		<li id=3>#3: weekly report<li id=4>Other</ul>`
	text := &Text{Novel: map[string]int{"name": 0}}
	sent := payload.Body{Encoding: payload.Form, Fields: []payload.Field{{Name: "name", Value: "Weekly report"}}}
	shows := map[string]bool{}
	for id, row := range (record.Probe{CSS: "li", Attr: "id"}).Rows([]byte(page)) {
		shows[id] = text.showsAll(sent, row)
	}
	require.Equal(t, map[string]bool{"1": false, "2": true, "3": true, "4": false}, shows)
}

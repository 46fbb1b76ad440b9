package permit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/payload"
)

func TestABudgetCountsAnObjectOnceAndEachRowOfAForm(t *testing.T) {
	b, id := Budget{MaxObjects: 2, MaxWrites: 2}, payload.ParseObjectID("http://app.test/a")
	for range 2 {
		require.NoError(t, b.CheckWrite())
		require.NoError(t, b.CheckObjects(b.CostOfChange(id, nil, nil)))
		b.Spend(b.CostOfChange(id, nil, nil))
	}
	require.EqualError(t, b.CheckWrite(), "the budget of 2 writes is spent")
	require.NoError(t, b.CheckObjects(b.CostOfCreate()))
	rows := []payload.Change{{Field: "qty", Row: "0"}, {Field: "qty", Row: "1"}}
	require.EqualError(t, b.CheckObjects(b.CostOfChange(id, nil, rows)), "the budget of 2 objects is spent")
}

func TestAListedNameIsNeverAnAlias(t *testing.T) {
	listed, aliases := []string{"alice", "bob"}, []string{"Ally  Tester", "bob"}
	require.NoError(t, CheckIdentity("ally tester", "alice", listed, aliases))
	require.Equal(t, &Mismatch{Found: "bob", Wanted: "alice", Listed: true}, CheckIdentity("bob", "alice", listed, aliases))
	require.Error(t, CheckIdentity("rita", "alice", listed, aliases))
}

package schema_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

func row(texts ...string) (r schema.Row) {
	for _, text := range texts {
		r = append(r, schema.NewValue(schema.Text, text))
	}
	return r
}

func TestARowKeepsItsBytesAndItsBorders(t *testing.T) {
	assert.NotEqual(t, row("at", "b").ID(), row("a", "tb").ID())
	stored, err := json.Marshal(append(row("\xff\x00", ""), schema.Null))
	require.NoError(t, err)
	var read schema.Row
	require.NoError(t, json.Unmarshal(stored, &read))
	assert.Equal(t, append(row("\xff\x00", ""), schema.Null), read)
}

func TestAnUpdateOfAUniqueValueBecomesADeleteAndAnInsert(t *testing.T) {
	table := &schema.Table{Key: []int{0}, Unique: []int{1}}
	moves := schema.Change{Table: table, Now: row("1", "a", "x"), Want: row("1", "b", "x")}
	stays := schema.Change{Table: table, Now: row("2", "c", "x"), Want: row("2", "c", "y")}
	assert.Equal(t, []*schema.Work{
		{Table: table, Delete: []schema.Row{moves.Now}, Insert: []schema.Row{moves.Want}, Update: []schema.Change{stays}},
	}, schema.Sort([]schema.Change{moves, stays}, true))
}

func TestALargeRowHasABatchOfItsOwn(t *testing.T) {
	rows := []schema.Row{row("a"), row(strings.Repeat("b", 1<<20)), row("c"), row("d")}
	assert.Equal(t, [][]schema.Row{rows[:1], rows[1:2], rows[2:]}, schema.Batches(slices.Clone(rows)))
}

package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// A role may write to a table that it does not own, and put triggers on it, as Supabase's may with auth.users.
// It cannot drop those triggers but with their function, which is therefore a copy, and cannot turn off the owner's.

const unownedFunction = function + "_unowned"

// captureUnowned returns the script that puts triggers on such a table.
func (d *dialect) captureUnowned(t *schema.Table) string {
	create, call := "CREATE TRIGGER ", " EXECUTE FUNCTION "+d.Own(unownedFunction)+"()"
	if len(t.Triggers) > 0 {
		create = "CREATE OR REPLACE TRIGGER "
	}
	return create + rowTrigger + " AFTER INSERT OR UPDATE OR DELETE ON " + t.SQL + " FOR EACH ROW" + call + ";" +
		create + truncateTrigger + " BEFORE TRUNCATE ON " + t.SQL + call
}

func (d *dialect) prepareUnowned(ctx context.Context, captured []*schema.Table) error {
	if !slices.ContainsFunc(captured, func(t *schema.Table) bool { return t.Unowned && !t.Captured }) {
		return nil
	}
	definition, err := d.Strings(ctx, "SELECT pg_get_functiondef($1::text::regproc)", d.Own(function))
	if err != nil {
		return err
	}
	return d.Exec(ctx, strings.Replace(definition[0], function+"(", unownedFunction+"(", 1))
}

func (d *dialect) releaseUnowned(ctx context.Context) error {
	names, err := d.Strings(ctx, "SELECT oid::regprocedure::text FROM pg_proc WHERE proname = $1", unownedFunction)
	if err != nil || len(names) == 0 {
		return err
	}
	return d.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; DROP FUNCTION %s CASCADE",
		clock.TableLock.Milliseconds(), strings.Join(names, ", ")))
}

// ahead returns parts of the changes, one of which should go before the rest. An insert that fires the owner's trigger
// may make a row that others would collide with, such as a user's profile. The next pass corrects that row instead.
func ahead(changes []schema.Change) [][]schema.Change {
	var firing, harmless []schema.Change
	for _, c := range changes {
		if c.Table.Unowned && c.Table.TriggerCode != "" && c.Now == nil {
			firing = append(firing, c)
		}
		if c.Table.Unowned || c.Now != nil {
			harmless = append(harmless, c)
		}
	}
	if len(firing) == 0 {
		return nil
	}
	return [][]schema.Change{firing, harmless}
}

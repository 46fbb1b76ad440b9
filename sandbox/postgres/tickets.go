package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/store"
)

const forKeys = " ($1::bytea[] IS NULL OR key = ANY ($1)) "

func (b backend) Update(ctx context.Context, keys []string, decide func([]store.Ticket) []store.Ticket) error {
	var rawKeys [][]byte
	for _, key := range keys {
		rawKeys = append(rawKeys, []byte(key))
	}
	for {
		var inDoubt bool
		err := b.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			var added []store.Ticket
			err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) (err error) {
				var live []store.Ticket
				if live, inDoubt, err = b.liveTickets(ctx, tx, rawKeys); err != nil || inDoubt {
					return err
				}
				added = decide(live)
				return b.insert(ctx, tx, added)
			})
			if err != nil {
				b.forget(added) // the commit may have gone through
			}
			return err
		})
		if err != nil || !inDoubt {
			return err
		}
		if err := sleep(ctx, clock.Heartbeat/4); err != nil {
			return fmt.Errorf("a runner that lost its connection to PostgreSQL has %s to come back; try again: %w",
				clock.LostTicket, err)
		}
	}
}

// liveTickets deletes the tickets of dead runners and returns the rest.
// It reports doubt while one of them belongs to a runner that may yet come back.
func (b backend) liveTickets(
	ctx context.Context, tx pgx.Tx, keys [][]byte,
) (live []store.Ticket, inDoubt bool, err error) {
	var batch pgx.Batch
	batch.Queue(lockTables)
	batch.Queue("UPDATE loaner_tickets SET orphaned = coalesce(orphaned, clock_timestamp()) WHERE"+forKeys+
		"AND CASE WHEN session = $2 THEN false ELSE pg_try_advisory_xact_lock(session) END", keys, b.key)
	// The wait starts again if the server has restarted since, and spares a runner that is just coming back.
	batch.Queue("DELETE FROM loaner_tickets "+
		"WHERE greatest(orphaned, pg_postmaster_start_time()) < clock_timestamp() - $1::interval "+
		"AND CASE WHEN orphaned IS NULL THEN false ELSE pg_try_advisory_xact_lock(session) END", clock.LostTicket)
	const query = "SELECT ticket, orphaned IS NOT NULL FROM loaner_tickets WHERE" + forKeys
	batch.Queue(query, keys).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var t store.Ticket
			var orphaned bool
			if err := rows.Scan(&t, &orphaned); err != nil {
				return err
			}
			live, inDoubt = append(live, t), inDoubt || orphaned
		}
		return rows.Err()
	})
	err = tx.SendBatch(ctx, &batch).Close()
	return live, inDoubt, err
}

func (b backend) insert(ctx context.Context, tx pgx.Tx, tickets []store.Ticket) error {
	for _, t := range tickets {
		b.remember(t)
		const insert = "INSERT INTO loaner_tickets (id, key, session, ticket) VALUES ($1, $2, $3, $4)"
		if _, err := tx.Exec(ctx, insert, t.ID, []byte(t.Key), b.key, t); err != nil {
			return err
		}
	}
	return nil
}

func (b backend) Check(ctx context.Context, t store.Ticket) error {
	return b.holding(ctx, t, func(ctx context.Context, conn *pgx.Conn) error {
		var stored bool
		err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM loaner_tickets WHERE id = $1)", t.ID).Scan(&stored)
		if err == nil && !stored {
			return fmt.Errorf("%w: the row for %s was deleted from loaner_tickets", store.ErrLost, t.Key)
		}
		return err
	})
}

func (b backend) Drop(tickets ...store.Ticket) {
	if len(tickets) == 0 {
		return
	}
	b.forget(tickets)
	// If the server is away, the heartbeat deletes them later.
	_, _ = b.try(context.Background(), false, func(context.Context, *pgx.Conn) error { return nil })
}

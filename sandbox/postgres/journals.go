package postgres

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/loaner/loaner/sandbox/internal/store"
)

func (b backend) Journals(ctx context.Context) (ids []string, err error) {
	err = b.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT array(SELECT id FROM loaner_journals)").Scan(&ids)
	})
	return ids, err
}

func (b backend) ReadMeta(ctx context.Context, id string) (meta store.Meta, err error) {
	err = b.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT meta FROM loaner_journals WHERE id = $1", id).Scan(&meta)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return meta, store.ErrGone
	}
	return meta, err
}

func (b backend) ReadEntries(ctx context.Context, id string) (entries []json.RawMessage, err error) {
	var rows [][]byte
	err = b.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		const query = "SELECT array(SELECT entry FROM loaner_entries WHERE journal = id ORDER BY seq) " +
			"FROM loaner_journals WHERE id = $1"
		return conn.QueryRow(ctx, query, id).Scan(&rows)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, store.ErrGone
	}
	for _, row := range rows {
		entries = append(entries, row)
	}
	return entries, err
}

func (b backend) CreateLog(ctx context.Context, owner store.Ticket, meta store.Meta) (store.Log, error) {
	l := log{b.session, owner, meta.ID}
	return l, l.exec(ctx, "INSERT INTO loaner_journals VALUES ($1, $2)", meta.ID, meta)
}

func (b backend) OpenLog(_ context.Context, owner store.Ticket, id string) (store.Log, error) {
	return log{b.session, owner, id}, nil
}

// log implements store.Log.
type log struct {
	session *session
	owner   store.Ticket
	id      string
}

func (l log) exec(ctx context.Context, sql string, args ...any) error {
	return l.session.holding(ctx, l.owner, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql, args...)
		return err
	})
}

func (l log) Append(ctx context.Context, entry []byte) error {
	return l.exec(ctx, "INSERT INTO loaner_entries (journal, entry) VALUES ($1, $2)", l.id, entry)
}

func (l log) Remove(ctx context.Context) error {
	return l.exec(ctx, "DELETE FROM loaner_journals WHERE id = $1", l.id)
}

func (log) Close() error { return nil }

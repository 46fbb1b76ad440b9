// Package pooler tells whether a connection to PostgreSQL has a session of its own.
package pooler

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/loaner/loaner/sandbox/internal/clock"
)

// A lock lasts as long as one session of the server. A pooler that lends sessions by the transaction keeps a dead
// runner's alive, and may end a living one's.
var errPooled = errors.New("it is behind a pooler in transaction or statement mode, such as PgBouncer, which would " +
	"break Loaner's locks; connect to PostgreSQL itself, or to a pool with pool_mode=session")

const (
	// poolRounds is how often each of two connections is asked for its session.
	poolRounds = 6
)

// serverSession returns the process id of the session that answers conn now. It prepares no statement.
func serverSession(ctx context.Context, conn *pgx.Conn) (pid uint32, err error) {
	err = conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid, err
}

// OwnSession returns conn's session, or errPooled if that is not its alone. It leaves nothing in a shared one.
func OwnSession(ctx context.Context, conn *pgx.Conn) (uint32, error) {
	pid, err := serverSession(ctx, conn)
	if err != nil || pid == conn.PgConn().PID() { // a pooler greets its clients with an id of its own
		return pid, err
	}
	// A pool gives the next client the session that was used last, or takes its sessions in turn.
	otherCtx, cancel := context.WithTimeout(ctx, clock.Pooler)
	defer cancel()
	other, err := pgx.ConnectConfig(otherCtx, conn.Config())
	if err != nil {
		return pid, nil //nolint:nilerr // the pooler is full; the heartbeat goes on checking
	}
	defer other.Close(ctx)
	for range poolRounds {
		if err := CheckSession(ctx, conn, pid); err != nil {
			return 0, err
		}
		if theirs, err := serverSession(otherCtx, other); err == nil && theirs == pid {
			return 0, errPooled
		}
		if err := CheckSession(ctx, conn, pid); err != nil {
			return 0, err
		}
	}
	return pid, nil
}

// CheckSession closes conn if another session than pid answers it.
func CheckSession(ctx context.Context, conn *pgx.Conn, pid uint32) error {
	now, err := serverSession(ctx, conn)
	if err == nil && now != pid {
		return errors.Join(errPooled, conn.Close(ctx))
	}
	return err
}

package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/pooler"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// The keepalives let the server notice a runner whose machine vanished without closing its socket.
const sessionSettings = `
SET tcp_keepalives_idle = 10;
SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = '25s';
SET idle_in_transaction_session_timeout = '5s';
SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

var errClosed = errors.New("the store is closed")

// session is a process's one connection, which holds the advisory lock that says the process lives.
//
// When the connection breaks, every ticket stops being usable for good. The
// session then redials and takes the same advisory lock again, so those tickets
// keep other runners out until their holders have stopped and dropped them.
type session struct {
	config *pgx.ConnConfig
	key    int64
	stop   context.CancelFunc
	done   chan struct{}

	turn   chan struct{} // guards the next four
	conn   *pgx.Conn     // nil while disconnected
	pid    uint32        // of its session on the server
	lostAt time.Time
	closed bool

	mu      sync.Mutex
	tickets map[string]bool // by id; false once the connection that stored it has broken
	dropped []string        // still to be deleted on the server
}

type call = func(ctx context.Context, conn *pgx.Conn) error

func newSession(ctx context.Context, config *pgx.ConnConfig) (*session, error) {
	s := &session{
		config: config, key: rand.Int64(),
		turn: make(chan struct{}, 1), done: make(chan struct{}), tickets: map[string]bool{},
	}
	if err := s.dial(ctx); err != nil {
		return nil, s.unusable(err)
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.keepAlive(ctx)
	return s, nil
}

func (s *session) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clock.StoreCall)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return err
	}
	if err := s.attach(ctx, conn); err != nil {
		_ = conn.Close(ctx) // err says more
		return err
	}
	s.conn = conn
	return nil
}

func (s *session) attach(ctx context.Context, conn *pgx.Conn) (err error) {
	if s.pid, err = pooler.OwnSession(ctx, conn); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, sessionSettings); err != nil {
		return err
	}
	// Shared, because the server may not yet have noticed that the last connection is gone.
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock_shared($1)", s.key); err != nil {
		return err
	}
	if err := ensureSchema(ctx, conn); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "UPDATE loaner_tickets SET orphaned = NULL WHERE session = $1", s.key)
	return err
}

// try runs do once, after redialling if it may. It reports whether the connection is down.
func (s *session) try(ctx context.Context, redial bool, do call) (down bool, err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	switch {
	case s.closed:
		return false, errClosed
	case s.conn != nil:
	case !redial:
		return true, errors.New("the connection is down")
	default:
		if err := s.dial(ctx); err != nil {
			return true, err
		}
	}
	// pgx closes a connection whose call is cancelled, and one caller giving up must not cost the others their locks.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clock.StoreCall)
	defer cancel()
	if err = s.deleteDropped(ctx); err == nil {
		err = do(ctx, s.conn)
	}
	if !s.conn.IsClosed() {
		return false, err
	}
	s.conn, s.lostAt = nil, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.tickets {
		s.tickets[id] = false
	}
	return true, err
}

// retry runs a call that is safe to repeat, and rides out a restart of the server.
func (s *session) retry(ctx context.Context, do call) error {
	for {
		down, err := s.try(ctx, true, do)
		if err == nil {
			return nil
		}
		if !down || !s.recentlyLost() || sleep(ctx, clock.Heartbeat/2) != nil {
			return s.unusable(err)
		}
	}
}

func (s *session) recentlyLost() bool {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	return time.Since(s.lostAt) < clock.Reconnect
}

// holding runs do only on the connection that stored t, and so only while t has been held without a gap.
func (s *session) holding(ctx context.Context, t store.Ticket, do call) error {
	lost := fmt.Errorf("%w with the connection to PostgreSQL at %s, so nothing more is written; "+
		"the next run or `loaner recover` finishes any rollback", store.ErrLost, s.address())
	if !s.usable(t) {
		return lost
	}
	down, err := s.try(ctx, false, func(ctx context.Context, conn *pgx.Conn) error {
		if !s.usable(t) {
			return lost
		}
		return do(ctx, conn)
	})
	if down {
		return lost
	}
	return err
}

func (s *session) usable(t store.Ticket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tickets[t.ID]
}

func (s *session) remember(t store.Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets[t.ID] = true
}

// forget marks tickets for deletion ahead of the next call.
func (s *session) forget(tickets []store.Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tickets {
		delete(s.tickets, t.ID)
		s.dropped = append(s.dropped, t.ID)
	}
}

func (s *session) deleteDropped(ctx context.Context) error {
	s.mu.Lock()
	ids := s.dropped
	s.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	if _, err := s.conn.Exec(ctx, "DELETE FROM loaner_tickets WHERE id = ANY ($1)", ids); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped = s.dropped[len(ids):]
	return nil
}

func (s *session) keepAlive(ctx context.Context) {
	defer close(s.done)
	for sleep(ctx, clock.Heartbeat) == nil {
		s.mu.Lock()
		idle := len(s.tickets)+len(s.dropped) == 0
		s.mu.Unlock()
		if !idle {
			beat := func(ctx context.Context, conn *pgx.Conn) error { return pooler.CheckSession(ctx, conn, s.pid) }
			_, _ = s.try(ctx, true, beat) // the next beat tries again
		}
	}
}

func (s *session) Close() error {
	s.stop()
	<-s.done
	// If this fails, the tickets lapse as a dead runner's do.
	_, _ = s.try(context.Background(), false, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "DELETE FROM loaner_tickets WHERE session = $1", s.key)
		return errors.Join(err, conn.Close(ctx))
	})
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	return nil
}

func (s *session) address() string {
	return net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port)))
}

func (s *session) unusable(err error) error {
	return fmt.Errorf("cannot use PostgreSQL at %s, and no write is sent without it "+
		"(check the server and LOANER_STORE): %w",
		s.address(), err)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

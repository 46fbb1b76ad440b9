// Package postgres keeps leases and journals in PostgreSQL, so that runners on
// many machines can share accounts and finish each other's rollbacks.
//
// Import it for its side effect, and set LOANER_STORE to a postgres:// URL:
//
//	import _ "github.com/loaner/loaner/sandbox/postgres"
//
// Each process holds a session-level advisory lock, so the URL must lead to
// PostgreSQL itself or to a pooler in session mode. Any other is refused.
package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/loaner/loaner/sandbox/internal/store"
)

func init() {
	store.Register("postgres", open)
	store.Register("postgresql", open)
}

// backend implements store.Backend.
type backend struct{ *session }

func open(ctx context.Context, url string) (store.Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s, err := newSession(ctx, config)
	if err != nil {
		return nil, err
	}
	return store.New(backend{s}), nil
}

// parseURL never passes on the parser's own message, which quotes the URL.
func parseURL(url string) (*pgx.ConnConfig, error) {
	// An unescaped password would be split, and a piece of it shown as the host or database.
	_, rest, _ := strings.Cut(url, "://")
	at := strings.LastIndexByte(rest, '@')
	config, err := pgx.ParseConfig(url)
	if err != nil || at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("LOANER_STORE is not a usable PostgreSQL URL: " +
			"write it as postgres://user:password@host:5432/database, " +
			"percent-encode any @ / ? # or % in a value, and check its options and the certificate files they name")
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "loaner"
	}
	return config, nil
}

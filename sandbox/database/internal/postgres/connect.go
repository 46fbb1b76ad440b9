package postgres

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/loaner/loaner/sandbox/database/internal/address"
)

// configure returns the driver's settings for an address. What that leaves out comes from PGHOST and its like.
func configure(a *address.Address) (*pgx.ConnConfig, error) {
	keywords := map[string]string{
		"host": a.Host, "port": a.Port, "dbname": a.Database, "user": a.User,
		"sslmode": a.TLS.Mode.String(), "sslrootcert": a.TLS.CA, "sslcert": a.TLS.Cert, "sslkey": a.TLS.Key,
		"password": a.Password,
	}
	maps.Copy(keywords, a.Options)
	var text strings.Builder
	for name, value := range keywords {
		if value != "" {
			fmt.Fprintf(&text, "%s='%s' ", name, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
		}
	}
	config, err := pgx.ParseConfig(text.String())
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		failure.ConnString = "" // the rest names the setting that is wrong
		return nil, errors.New("it is not a valid PostgreSQL URL" + strings.TrimPrefix(err.Error(), "cannot parse ``"))
	}
	return config, err
}

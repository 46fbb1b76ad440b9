package database_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

func TestMySQLIsReachedAsSecurelyAsTheURLSays(t *testing.T) {
	a := newApp(t, mariadb, notes)
	a.AsAdmin("ALTER USER " + a.Column("SELECT DATABASE()")[0] + "@localhost REQUIRE SSL")
	ca := "sslca=" + a.Column("SELECT @@ssl_cert")[0]
	for query, want := range map[string]string{
		"":                               "Access denied",
		"ssl-mode=REQUIRED":              "",
		"sslmode=require":                "",
		"tls=preferred":                  "",
		"useSSL=true":                    "",
		"ssl=true&" + ca:                 "",
		"sslMode=VERIFY_CA&" + ca:        "",
		"sslMode=VERIFY_CA":              "unknown authority",
		"ssl=true":                       "unknown authority",
		"sslaccept=strict":               "unknown authority",
		"ssl=true&host=localhost&" + ca:  "wanted to match localhost",
		"sslaccept=accept_invalid_certs": "",
	} {
		a.config.URL = a.URL + "?" + query
		if err := a.database().Check(t.Context()); want == "" {
			require.NoError(t, err, query)
		} else {
			require.ErrorContains(t, err, want, query)
		}
	}
}

func TestPostgreSQLIsReachedAsTheURLSays(t *testing.T) {
	a := newApp(t, postgres)
	a.AsAdmin(`CREATE SCHEMA "App" AUTHORIZATION ` + a.Column("SELECT current_user")[0])
	a.Run(`BEGIN; SET LOCAL search_path = "App";` + notes + "; COMMIT")
	a.config.Owned = map[string]string{"App.comments": "note IN (SELECT id FROM notes WHERE owner = {account})"}
	plain, _, _ := strings.Cut(a.URL, "?")
	a.config.URL = plain + "?schema=App&pool=5&serverVersion=15"
	a.undoes(`DELETE FROM "App".comments WHERE note = 1`)

	for _, query := range []string{"?ssl=true", "?sslaccept=strict", "?sslmode=disable&channel_binding=require"} {
		a.config.URL = plain + query
		require.ErrorContains(t, a.database().Check(t.Context()), "cannot connect", query)
	}
	a.config.URL = strings.Replace(plain, dbtest.Password, "s3cr3t@s3cr3t", 1)
	require.NotContains(t, a.database().Check(t.Context()).Error(), "s3cr3t")
}

func TestAnUndoSendsTheApplicationsNotificationsAndNothingElse(t *testing.T) {
	a := newApp(t, postgres, notes, `CREATE TABLE audit (what text); CREATE TABLE jobs (what text);
		CREATE FUNCTION tell(what text) RETURNS void LANGUAGE sql SET search_path = '' AS $$ SELECT pg_catalog.pg_notify('cache', what) $$;
		CREATE FUNCTION changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO audit VALUES (TG_OP); INSERT INTO jobs VALUES (TG_OP); PERFORM tell(NEW.body); RETURN NULL; END $$;
		CREATE FUNCTION plain() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			NOTIFY cache, 'it''s static'; EXECUTE format('NOTIFY cache, %L', NEW.title); RETURN NULL; END $$;
		CREATE TRIGGER changed AFTER UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION changed();
		CREATE TRIGGER plain AFTER UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION plain();
		CREATE RULE told AS ON UPDATE TO notes DO ALSO NOTIFY cache, 'by a rule'`)
	a.config.Keep = []string{"jobs"}
	const sources = "SELECT prosrc FROM pg_proc WHERE proname IN ('tell', 'changed', 'plain') ORDER BY 1"
	before, capture := a.Column(sources), a.beginAs(writer)
	a.write(capture, "UPDATE notes SET body = 'edited' WHERE id = 1")
	listener, err := pgx.Connect(t.Context(), a.URL)
	require.NoError(t, err)
	defer listener.Close(context.Background())
	_, err = listener.Exec(t.Context(), "LISTEN cache")
	require.NoError(t, err)

	a.is(rows.Restored, capture.End(t.Context(), atOnce))
	a.Run("NOTIFY cache, 'end'")
	var heard []string
	for !slices.Contains(heard, "end") {
		notification, err := listener.WaitForNotification(t.Context())
		require.NoError(t, err)
		heard = append(heard, notification.Payload)
	}
	require.Equal(t, []string{"by a rule", "one", "it's static", "first", "end"}, heard)
	require.Empty(t, a.Column("SELECT what FROM audit"))
	require.Len(t, a.Column("SELECT what FROM jobs"), 1, "only the test's own")
	require.Equal(t, before, a.Column(sources))
}

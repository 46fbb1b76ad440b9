package address_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/internal/address"
)

func TestServers(t *testing.T) {
	const pg, my = "u:p postgres://h:1/d", "u:p mysql://h:1/d"
	for text, want := range map[string]string{
		"postgresql://u:p@h:1/d?pool=5&timeout=5000&encoding=unicode&prepared_statements=false": pg,
		"postgresql+asyncpg://u:p@h:1/d?ssl=require":                                            pg + " require",
		"postgresql://u:p@h:1/d?serverVersion=16&charset=utf8":                                  pg,
		"postgresql://u:p@h:1/d?schema=App&connection_limit=1&sslaccept=strict":                 pg + ` verify-full "App"`,
		"postgresql://u:p@h:1/d?sslmode=require&channel_binding=require&gssencmode=disable":     pg + " require map[channel_binding:require]",
		"postgres://u:p@h:1/d?sslmode=require&sslcert=/ca.pem":                                  pg + " verify-ca /ca.pem",
		"jdbc:postgresql://h:1/d?user=u&password=p&ssl=true&currentSchema=a,b":                  pg + " verify-full a,b",
		"jdbc:postgresql://h:1/d?user=u&password=p&ssl=true&sslmode=require":                    pg + " require",
		"host=h port=1 user=u password='p' dbname=d TimeZone=Asia/Tokyo sslmode=disable":        pg + " disable",

		"ecto://u:p@h:1/d?pool_size=10&ssl=false": pg + " disable",
		"ecto://u:p@h:3306/d":                     "u:p mysql://h:3306/d",
		"pgsql://u:p@h:1/d":                       pg,
		"psql://u:p@h:1/d":                        pg,
		"pdo-pgsql://u:p@h:1/d":                   pg,
		"pgx5://u:p@h:1/d?pool_max_conns=3":       pg,
		"jdbc:postgresql:d":                       ": postgres://localhost/d",
		"postgres:///d?host=/run/pg":              ": postgres:///run/pg/d",
		"postgres://%2Frun%2Fpg/d":                ": postgres:///run/pg/d",
		"postgres://u:p@a:1,b:2/d":                "u:p postgres://a,b:1,2/d",
		"postgres://u:p@[::1]:1/d":                "u:p postgres://[::1]:1/d",
		"postgres://u@x:p@w%2F+@h/d":              "u@x:p@w/+ postgres://h/d",
		"postgres://h/d?user=a@b":                 "a@b: postgres://h/d",

		"mysql2://u:p@h:1/d?reconnect=true":                 my,
		"trilogy://u:p@h:1/d?ssl_mode=required":             my + " require",
		"mysql://u:p@h:1/d?ssl-mode=REQUIRED":               my + " require",
		"mysql://u:p@h:1/d?sslmode=require":                 my + " require",
		"mysql://u:p@h:1/d?ssl=true":                        my + " verify-full",
		"mysql://u:p@h:1/d?sslaccept=strict":                my + " verify-full",
		"mysql://u:p@h:1/d?tls=false&ssl=true":              my + " verify-full",
		"mysql+pymysql://u:p@h:1/d?ssl_ca=/ca":              my + " verify-ca /ca",
		"mysql://u:p@h/d?unix_socket=/s":                    "u:p mysql:///s/d",
		"mysql://u:p@h/d?socket=(/s)":                       "u:p mysql:///s/d",
		"u:p@tcp(h:1)/d?parseTime=true&loc=A/B":             my,
		"mysql:p/?#@tcp(h:1)/d?tls=skip-verify":             "mysql:p/?# mysql://h:1/d require",
		"mysql://u:p@tcp(h:1)/d":                            my,
		"u:p@unix(/s)/d":                                    "u:p mysql:///s/d",
		"u:p@/d":                                            "u:p mysql://127.0.0.1:3306/d",
		"jdbc:mariadb://u:p@h:1/d?sslMode=trust":            my + " require",
		`mysql://u:p@h:1/d?ssl={"rejectUnauthorized":true}`: my + " verify-full",
		"jdbc:mysql://h:1/d?user=u&password=p&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC": my + " disable",
	} {
		a, err := address.Parse(text, "")
		if assert.NoError(t, err, text) {
			got := fmt.Sprintf("%s:%s %s %v %s %s %v", a.User, a.Password, a.Name(), a.TLS.Mode, a.TLS.CA, a.Schemas, a.Options)
			assert.Equal(t, want, strings.Join(strings.Fields(strings.TrimSuffix(got, "map[]")), " "), text)
		}
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	for _, parameter := range []string{
		"sslmode=odd", "tls=custom", "sslidentity=client.p12", "sslcrl=revoked.pem", "gssencmode=require", "ssl_cipher=X",
		"trustCertificateKeyStoreUrl=file:x", "sslfactory=com.example.Factory", "readOnly=true", "serverPubKey=x", "ssl=",
	} {
		for _, scheme := range []string{"postgres", "mysql"} {
			_, err := address.Parse(scheme+"://h/d?"+parameter, "")
			name, _, _ := strings.Cut(parameter, "=")
			assert.ErrorContains(t, err, "parameter "+name+" is about security")
		}
	}
	for _, text := range []string{"file:a.db?_pragma_key=x", "file:a.db?_auth_user=x", "sqlite://:memory:", "sqlite://", "redis://h", "prisma://h"} {
		_, err := address.Parse(text, "")
		assert.Error(t, err, text)
	}
}

func TestNoPartOfAPasswordIsShown(t *testing.T) {
	for _, form := range []string{"postgres://u:%s@h/d", "mysql://u:%s@h:1/d?a=b", "u:%s@tcp(h)/d", "host=h password=%s", "Host=h;Password=%s"} {
		for _, first := range strings.Split("@/?#%:&,='(", "") {
			for _, second := range strings.Split("@/?#=", "") {
				text := fmt.Sprintf(form, "zq"+first+"zqssl"+second+"zq")
				if a, err := address.Parse(text, ""); err != nil {
					assert.NotContains(t, err.Error(), "zq", text)
				} else {
					assert.NotContains(t, a.Name()+a.User, "zq", text)
				}
			}
		}
	}
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"app.db", "my app.db", "prisma/dev.db", "instance/flask.db", "var/test.db", "prisma/two.db", "instance/two.db"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	t.Setenv("APP_ENV", "test")
	for text, want := range map[string]string{
		"sqlite3:app.db?timeout=5000": "app.db", "sqlite:///app.db": "app.db", "sqlite+aiosqlite:///./app.db": "app.db",
		"sqlite:///" + dir + "/app.db": "app.db", "sqlite://" + dir + "/app.db": "app.db", "jdbc:sqlite:app.db": "app.db",
		"app.db?_foreign_keys=on": "app.db", "file:my%20app.db?_pragma=foreign_keys(1)": "my app.db",
		"sqlite:///file:app.db?uri=true": "app.db", "file:./dev.db": "prisma/dev.db", "sqlite:///flask.db": "instance/flask.db",
		"sqlite:///%kernel.project_dir%/var/%kernel.environment%.db": "var/test.db", "file:later.db": "later.db",
	} {
		a, err := address.Parse(text, dir)
		if assert.NoError(t, err, text) {
			assert.Equal(t, filepath.Join(dir, want), a.Database, text)
		}
	}
	_, err := address.Parse("file:two.db", dir)
	assert.ErrorContains(t, err, "give the whole path")
}

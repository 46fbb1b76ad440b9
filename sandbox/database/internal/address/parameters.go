package address

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// canonical makes one name of sslMode, ssl-mode and ssl_mode.
func canonical(name string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))
}

// passed holds the parameters that go to each driver as they are.
var passed = map[Engine][]string{
	Postgres: {
		"options", "role", "search_path", "row_security", "default_transaction_read_only", "passfile", "service",
		"servicefile", "connect_timeout", "target_session_attrs", "channel_binding", "require_auth", "krbspn",
		"krbsrvname", "sslpassword", "sslnegotiation", "sslsni", "sslcertmode",
	},
	MySQL: {"allowCleartextPasswords", "allowNativePasswords", "allowOldPasswords"},
}

// met holds the settings about security that every connection of Loaner's meets.
var met = []string{
	"gssencmode=disable", "gssencmode=prefer", "sslcompression=0", "readonly=false", "allowpublickeyretrieval=true",
	"allowfallbacktoplaintext=true", "allowfallbacktoplaintext=false",
}

// ownSetting matches a setting that the application has defined in PostgreSQL, such as app.tenant.
var ownSetting = regexp.MustCompile(`^\w+(\.\w+)+$`)

// apply takes in the parameters. Those that only tune a framework's own pool or sessions are left out.
func (a *Address) apply(parameters url.Values, dir string) error {
	var wishes tlsWishes
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		for _, value := range parameters[name] {
			key := canonical(name)
			if !a.take(key, value) && !wishes.take(key, value) && guess.AboutSecurity(name) &&
				!slices.Contains(met, key+"="+strings.ToLower(value)) {
				return fmt.Errorf("its parameter %s is about security, and Loaner cannot do as it says; "+
					"use sslmode, sslrootcert, sslcert and sslkey, or take it out", name)
			}
			if a.Engine == Postgres && ownSetting.MatchString(name) {
				a.Options[name] = value
			}
		}
	}
	a.TLS = wishes.resolve(dir)
	return nil
}

func (a *Address) take(key, value string) bool {
	switch key {
	case "user", "username":
		a.User = value
	case "password":
		a.Password = value
	case "dbname", "database":
		a.Database = value
	case "port":
		a.Port = value
	case "host", "socket", "unixsocket", "socketdir", "socketpath", "localsocket":
		if value != "" {
			a.Host = strings.Trim(value, "()") // Prisma's manual writes a socket in brackets
		}
	case "schema":
		a.Schemas = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	case "currentschema", "schemasearchpath":
		a.Schemas = value
	default:
		i := slices.IndexFunc(passed[a.Engine], func(name string) bool { return canonical(name) == key })
		if i < 0 {
			return false
		}
		a.Options[passed[a.Engine][i]] = value
	}
	return true
}

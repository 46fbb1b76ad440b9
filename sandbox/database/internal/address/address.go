// Package address reads a database's URL as frameworks and drivers write it.
//
// No error quotes the text, since one that cannot be read may have its password anywhere.
package address

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/xo/dburl"
)

// Engine is a kind of database.
type Engine string

// The engines, by their names in dburl.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
	SQLite   Engine = "sqlite3"
)

// Address says where a database is, and how to connect. What is empty is left to the driver.
type Address struct {
	Engine Engine
	// Database is its name, or SQLite's file.
	Database       string
	User, Password string
	// Host is a name, or the path of a socket. For PostgreSQL, it and Port may be lists with commas.
	Host, Port string
	TLS        TLS
	// Schemas come first in PostgreSQL's search path.
	Schemas string
	// Options are further parameters, by the driver's own names.
	Options map[string]string
}

// Name stands for the database in messages.
func (a *Address) Name() string {
	if a.Engine == SQLite {
		return a.Database
	}
	return string(a.Engine) + "://" + strings.TrimSuffix(net.JoinHostPort(a.Host, a.Port), ":") + "/" + a.Database
}

// Secrets returns the texts to mask. A password that is also a part of the name, such as "postgres", would give itself
// away by being masked.
func (a *Address) Secrets() []string {
	return slices.DeleteFunc([]string{a.Password, url.QueryEscape(a.Password), a.Options["sslpassword"]},
		func(secret string) bool { return strings.Contains(a.Name()+a.User, secret) })
}

var (
	errScheme  = errors.New("it must begin with postgres://, mysql://, file: or sqlite:, as in file:db.sqlite3")
	errInvalid = errors.New("it is not a valid URL; in a password, write signs such as / ? # % as %2F %3F %23 %25")

	// scheme leaves out the driver that SQLAlchemy, Doctrine and JDBC name around it.
	scheme = regexp.MustCompile(`(?i)^(?:jdbc:|r2dbc:(?:pool:)?|pdo[-_])?([a-z][a-z0-9-]*)(?:\+\w+)?:`)
	// goDSN is the form of Go's MySQL driver.
	goDSN    = regexp.MustCompile(`^(.*@)?((tcp6?|unix)\(.*\))/|^[^/]*@/`)
	keyword  = regexp.MustCompile(`^\s*(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|([^\s';]*))(?:\s+|$)`)
	escaped  = regexp.MustCompile(`\\(.)`)
	bareFile = regexp.MustCompile(`(?i)^([a-z]:)?[^:]*\.(db|sqlite)3?(\?|$)`)
	host     = regexp.MustCompile(`^(?:\[([\w:.%]+)\]|([^:@\[\]]*))(?::(\d*))?$`)
)

// frameworks holds the schemes that dburl does not know.
var frameworks = map[Engine][]string{
	Postgres: {"postgis", "psql", "timescale", "timescalegis", "pgx4", "pgx5", "ecto"},
	MySQL:    {"mysql2", "trilogy", "mysqli", "mysqlgis", "mysql-connector", "mysql2spatial"},
	SQLite:   {"file", "spatialite"},
}

func engineOf(scheme string) Engine {
	for engine, names := range frameworks {
		if slices.Contains(names, scheme) || slices.Contains(dburl.DialectProtocols(string(engine)), scheme) {
			return engine
		}
	}
	return ""
}

// Parse reads an address. Its relative paths start at dir.
func Parse(text, dir string) (*Address, error) {
	text = strings.TrimSpace(text)
	a := &Address{Options: map[string]string{}}
	name, rest := "", text
	if match := scheme.FindStringSubmatch(text); match != nil {
		name, rest = strings.ToLower(match[1]), text[len(match[0]):]
	}
	a.Engine = engineOf(name)
	var parameters url.Values
	var err error
	switch after, isURL := strings.CutPrefix(rest, "//"); {
	case a.Engine == SQLite:
		return parseFile(rest, dir)
	case a.Engine == MySQL && isURL && strings.Contains(after, "(") && goDSN.MatchString(after):
		parameters, err = a.readDSN(after)
	case a.Engine != "" && isURL:
		parameters, err = a.readURL(after)
	case keyword.MatchString(text):
		parameters, err = a.readKeywords(text)
	case !isURL && goDSN.MatchString(text):
		parameters, err = a.readDSN(text)
	case strings.HasPrefix(text, "jdbc:postgresql:"):
		parameters, err = a.readURL("localhost/" + rest)
	case bareFile.MatchString(text):
		return parseFile(text, dir)
	default:
		return nil, errScheme
	}
	if err != nil {
		return nil, errInvalid
	}
	if name == "ecto" && a.Port == "3306" { // Ecto names its adapter elsewhere
		a.Engine = MySQL
	}
	return a, a.apply(parameters, dir)
}

// readURL does not use net/url, which refuses a list of hosts, and a socket's path in place of one.
func (a *Address) readURL(text string) (url.Values, error) {
	text, query, _ := strings.Cut(text, "?")
	authority, path, _ := strings.Cut(text, "/")
	parameters, err := url.ParseQuery(query)
	if err != nil || strings.Contains(text+query, "#") || strings.Contains(path, "@") || hidesHost(parameters) {
		return nil, errInvalid
	}
	unescape := func(text string) string {
		plain, failure := url.PathUnescape(text)
		err = cmp.Or(err, failure)
		return plain
	}
	at := strings.LastIndex(authority, "@")
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	a.User, a.Password, a.Database = unescape(user), unescape(password), unescape(path)
	var hosts, ports []string
	for one := range strings.SplitSeq(authority[at+1:], ",") {
		match := host.FindStringSubmatch(one)
		if match == nil {
			return nil, errInvalid
		}
		hosts, ports = append(hosts, unescape(match[1]+match[2])), append(ports, match[3])
	}
	if a.Host = strings.Join(hosts, ","); strings.Join(ports, "") != "" {
		a.Port = strings.Join(ports, ",")
	}
	return parameters, err
}

// mayHoldAt matches the parameters whose values can have an @.
var mayHoldAt = regexp.MustCompile(`(?i)^(user(name)?|password|options|application_?name|host|\w*socket\w*|ssl\w+)$`)

// hidesHost reports whether a question mark in the password has made a query of the rest.
func hidesHost(parameters url.Values) bool {
	for name, values := range parameters {
		if strings.Contains(name+strings.Join(values, ""), "@") && !mayHoldAt.MatchString(name) {
			return true
		}
	}
	return false
}

// readKeywords reads libpq's other form, such as "host=localhost dbname=app".
func (a *Address) readKeywords(text string) (url.Values, error) {
	a.Engine = Postgres
	parameters := url.Values{}
	for text != "" {
		match := keyword.FindStringSubmatch(text)
		if match == nil {
			return nil, errInvalid
		}
		parameters.Add(match[1], escaped.ReplaceAllString(match[2]+match[3], "$1"))
		text = text[len(match[0]):]
	}
	return parameters, nil
}

func (a *Address) readDSN(text string) (url.Values, error) {
	slash := strings.LastIndex(text, ")/")
	if slash < 0 {
		slash = strings.Index(text, "@/")
	}
	database, query, _ := strings.Cut(text[slash+2:], "?")
	config, err := mysql.ParseDSN(text[:slash+2] + database)
	if err != nil {
		return nil, err
	}
	a.Engine, a.User, a.Password, a.Database, a.Host = MySQL, config.User, config.Passwd, config.DBName, config.Addr
	if name, port, err := net.SplitHostPort(config.Addr); err == nil {
		a.Host, a.Port = name, port
	}
	return url.ParseQuery(query)
}

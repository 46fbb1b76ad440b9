package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/loaner/loaner/sandbox/database/internal/address"
)

// configure returns the driver's settings for an address.
func configure(a *address.Address) (*mysql.Config, error) {
	options := url.Values{}
	for name, value := range a.Options {
		options.Set(name, value)
	}
	config, err := mysql.ParseDSN("/?" + options.Encode())
	if err != nil || a.Database == "" || strings.Contains(a.Host, ",") {
		return nil, errors.New("it is not a valid MySQL URL; write mysql://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	host, mode := cmp.Or(a.Host, "127.0.0.1"), a.TLS.Mode
	config.User, config.Passwd, config.DBName = a.User, a.Password, a.Database
	if config.Addr = net.JoinHostPort(host, cmp.Or(a.Port, "3306")); strings.HasPrefix(host, "/") {
		config.Net, config.Addr, host = "unix", host, "localhost"
	}
	if mode == address.Unsaid && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		mode = address.Prefer // as MySQL's own clients do
	}
	if mode > address.Disable {
		config.AllowFallbackToPlaintext = mode < address.Require
		config.TLS, err = secure(a.TLS, host)
	}
	return config, err
}

func secure(wish address.TLS, host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: wish.Mode < address.VerifyFull}
	if wish.CA != "" && wish.CA != "system" {
		text, err := os.ReadFile(wish.CA)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("cannot read a certificate in PEM format from %s", wish.CA)
		}
	}
	if wish.Cert != "" || wish.Key != "" {
		pair, err := tls.LoadX509KeyPair(wish.Cert, wish.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot read the client's certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if wish.Mode == address.VerifyCA { // crypto/tls checks the issuer only together with the name
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}

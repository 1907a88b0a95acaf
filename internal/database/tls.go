package database

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/go-sql-driver/mysql"
)

// loadTLSFiles handles tls_ca, tls_cert and tls_key, which the driver can't read from a DSN.
// Any of them turns TLS on.
func loadTLSFiles(config *mysql.Config) error {
	take := func(name string) string {
		defer delete(config.Params, name)
		return config.Params[name]
	}
	ca, cert, key := take("tls_ca"), take("tls_cert"), take("tls_key")
	if ca+cert+key == "" {
		return nil
	}
	if config.TLS == nil {
		config.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		if config.TLS.RootCAs = x509.NewCertPool(); !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("tls_ca: %s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.TLS.Certificates = []tls.Certificate{pair}
	}
	return nil
}

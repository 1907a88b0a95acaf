package database

import (
	"net/url"

	"github.com/go-sql-driver/mysql"

	"github.com/personsvc/personsvc/internal/connect"
)

// applyTLSOptions handles the tls_ options that --redis has too, and that the driver doesn't know.
// Any of them turns on TLS that checks the server, whatever the driver's own "tls" says.
func applyTLSOptions(config *mysql.Config) (err error) {
	options := url.Values{}
	for _, name := range []string{"tls_ca", "tls_cert", "tls_key", "tls_server_name"} {
		if value, given := config.Params[name]; given {
			options.Set(name, value)
			delete(config.Params, name)
		}
	}
	if len(options) > 0 {
		config.TLS, err = connect.TLSConfig(options)
		config.AllowFallbackToPlaintext = false
	}
	return err
}

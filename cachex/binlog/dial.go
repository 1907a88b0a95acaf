package binlog

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

// dial opens a go-mysql connection as go-sql-driver would open its own. It chooses no database.
func dial(ctx context.Context, config *mysql.Config, readTimeout time.Duration) (*client.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*silence)
	defer cancel()
	secure := config.TLS.Clone()
	if secure == nil && config.TLSConfig != "" && config.TLSConfig != "false" {
		return nil, errors.New("the configuration names its TLS settings but does not hold them: set TLS, or parse a DSN")
	}
	if secure != nil && secure.ServerName == "" {
		secure.ServerName, _, _ = net.SplitHostPort(config.Addr)
	}
	dialer := client.Dialer(new(net.Dialer).DialContext)
	if config.DialFunc != nil {
		dialer = config.DialFunc
	}
	guard := &cleartextGuard{off: config.AllowCleartextPasswords || secure != nil}
	keep := func() bool { return false }
	conn, err := client.ConnectWithDialer(ctx, config.Net, config.Addr, config.User, config.Passwd, "",
		func(ctx context.Context, network, address string) (_ net.Conn, err error) {
			if guard.Conn, err = dialer(ctx, network, address); err != nil {
				return nil, err
			}
			keep = context.AfterFunc(ctx, func() { _ = guard.Close() }) // the handshake heeds no context
			return guard, nil
		},
		func(c *client.Conn) error {
			c.SetTLSConfig(secure)
			c.ReadTimeout, c.WriteTimeout = readTimeout, silence
			return nil
		})
	if err == nil && !keep() {
		return nil, ctx.Err()
	}
	if err != nil && secure != nil && config.AllowFallbackToPlaintext && strings.Contains(err.Error(), "does not support TLS") { // tls=preferred
		plain := config.Clone()
		plain.TLS, plain.TLSConfig = nil, ""
		return dial(ctx, plain, readTimeout)
	}
	guard.off, guard.heard = true, nil
	return conn, err
}

// A cleartextGuard ends a handshake in which the server asks for the password in clear. go-mysql would send it.
type cleartextGuard struct {
	net.Conn
	off   bool
	heard []byte
}

func (g *cleartextGuard) Read(buffer []byte) (int, error) {
	n, err := g.Conn.Read(buffer)
	if g.off {
		return n, err
	}
	if g.heard = append(g.heard, buffer[:n]...); bytes.Contains(g.heard, []byte(gomysql.AUTH_CLEAR_PASSWORD)) {
		return 0, errors.New("the server asks for the password in clear: use TLS, or allowCleartextPasswords=true")
	}
	return n, err
}

package binlog

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// No server that tests can install asks for a password in clear, so this one plays only the handshake.
func TestThePasswordIsNotSentInClear(t *testing.T) {
	ours, theirs := net.Pipe()
	heard := make(chan []byte)
	go func() {
		defer theirs.Close()
		send := func(sequence byte, body string) {
			_, _ = theirs.Write(append([]byte{byte(len(body)), 0, 0, sequence}, body...))
		}
		send(0, "\x0a8.4.0\x00\x01\x00\x00\x0012345678\x00\x00\x82\x21\x02\x00\x08\x00\x15"+string(make([]byte, 10))+"123456789012\x00mysql_native_password\x00")
		_, _ = theirs.Read(make([]byte, 4096))
		send(2, "\xfemysql_clear_password\x00")
		rest, _ := io.ReadAll(theirs)
		heard <- rest
	}()
	config := mysql.NewConfig()
	config.Passwd, config.DialFunc = "secret", func(context.Context, string, string) (net.Conn, error) { return ours, nil }

	_, err := dial(t.Context(), config, silence)
	require.ErrorContains(t, err, "password in clear")
	assert.Empty(t, <-heard)
}

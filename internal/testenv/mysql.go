package testenv

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/internal/servers"
)

// A Database is an empty database of one test's own: Name, Addr, DSN, URL and a root pool, DB.
type Database struct {
	*servers.Database

	t testing.TB
}

// MySQL returns a new database on a server that the package's tests share, so the test must leave
// global settings alone. The package needs Main.
func MySQL(t testing.TB) *Database {
	t.Helper()
	require.True(t, run.inMain, "testenv.MySQL needs a TestMain that calls testenv.Main")
	addr, err := sharedMySQL()
	requireStarted(t, err)
	d := newDatabase(t, addr)
	t.Cleanup(func() {
		// Dropping only saves space, so a transaction that a failed test left open is not waited for.
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = d.DB.ExecContext(ctx, "DROP DATABASE "+d.Name)
	})
	return d
}

// MySQLProcess returns a new database on a server of the test's own, started with the given options.
func MySQLProcess(t testing.TB, args ...string) (*Database, *servers.Process) {
	t.Helper()
	server, err := servers.StartMySQL(servers.MySQLOptions{Args: args})
	return newDatabase(t, own(t, server, err).Addr), server
}

// MySQLAt returns a new database on the server that addr leads to. Through a proxy, its pool goes that way too.
func MySQLAt(t testing.TB, addr string) *Database {
	t.Helper()
	return newDatabase(t, addr)
}

// Exec runs statements as root, and fails the test if one fails.
func (d *Database) Exec(statements string, args ...any) {
	d.t.Helper()
	_, err := d.DB.ExecContext(context.Background(), statements, args...)
	require.NoError(d.t, err, statements)
}

// Selects returns how many statements have read the table, by MySQL's own count.
func (d *Database) Selects(table string) int {
	d.t.Helper()
	count, err := d.Database.Selects(context.Background(), table)
	require.NoError(d.t, err)
	return count
}

func newDatabase(t testing.TB, addr string) *Database {
	t.Helper()
	database, err := servers.CreateDatabase(t.Context(), addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = database.DB.Close() })
	return &Database{Database: database, t: t}
}

var sharedMySQL = sync.OnceValues(func() (string, error) {
	if useContainers() {
		container, err := startMySQLContainer()
		if err != nil {
			return "", err
		}
		run.cleanups = append(run.cleanups, container.Close)
		return container.addr, nil
	}
	server, err := servers.StartMySQL(servers.MySQLOptions{})
	if err != nil {
		return "", err
	}
	run.cleanups = append(run.cleanups, server.Close)
	return server.Addr, nil
})

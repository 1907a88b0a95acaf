package servers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A Database is a schema of its own on a MySQL server, reached as root.
type Database struct {
	Name string
	Addr string  // the server's host:port
	DSN  string  // for sql.Open("mysql", ...)
	URL  string  // for --database
	DB   *sql.DB // a pool on this database that also takes several statements in one Exec
}

// CreateDatabase makes an empty database with a random name on the server at addr.
func CreateDatabase(ctx context.Context, addr string) (*Database, error) {
	server, err := openRoot(addr, "")
	if err != nil {
		return nil, err
	}
	defer server.Close()

	d := Database{Name: "test_" + strings.ToLower(rand.Text()[:12])}.Via(addr)
	if _, err := server.ExecContext(ctx, "CREATE DATABASE "+d.Name); err != nil {
		return nil, fmt.Errorf("create database: %w", err)
	}
	d.DB, err = openRoot(addr, d.Name)
	return &d, err
}

// Via returns d with its Addr, DSN and URL leading through addr, such as a Proxy's. DB stays direct.
func (d Database) Via(addr string) Database {
	d.Addr = addr
	d.DSN = "root@tcp(" + addr + ")/" + d.Name
	d.URL = "mysql://root@" + addr + "/" + d.Name
	return d
}

// Selects returns how many statements have begun to read the table, by MySQL's own count. Plain and
// prepared statements count alike. Writes and SELECT ... FOR UPDATE do not count. A restart of the
// server, or an ALTER of the table, may start the count again.
func (d Database) Selects(ctx context.Context, table string) (int, error) {
	// Each such statement takes the table's read lock once. Digests would miss MariaDB's prepared
	// statements, and are only recorded after the client has had its answer.
	return d.tableCount(ctx, "count_read_external", "table_lock_waits_summary_by_table", table)
}

// RowsRead returns how many rows MySQL has fetched from the table, for reads and writes alike.
func (d Database) RowsRead(ctx context.Context, table string) (int, error) {
	return d.tableCount(ctx, "count_fetch", "table_io_waits_summary_by_table", table)
}

func (d Database) tableCount(ctx context.Context, column, summary, table string) (int, error) {
	query := "SELECT COALESCE(SUM(" + column + "), 0) FROM performance_schema." + summary +
		" WHERE object_schema = ? AND object_name = ?"
	var count int
	err := d.DB.QueryRowContext(ctx, query, d.Name, table).Scan(&count)
	return count, err
}

func openRoot(addr, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = "root", "tcp", addr, database
	config.MultiStatements, config.InterpolateParams = true, true
	config.Logger = &mysql.NopLogger{} // servers are killed on purpose
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

package cachex

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/personsvc/personsvc/cachex/internal/store"
)

// A Dialect is a kind of database.
type Dialect int

// The dialects. MariaDB is MySQL.
const (
	MySQL Dialect = iota
	SQLite
)

func (d Dialect) sql() *store.Dialect {
	if d == SQLite {
		return store.SQLite
	}
	return store.MySQL
}

// Migrate creates the log's tables, or upgrades those of an earlier release. It refuses those of a later one.
// If they are up to date it needs no more than the right to read them. Several processes may call it at once.
func (d Dialect) Migrate(ctx context.Context, db *sql.DB) error {
	return named(d.sql().Migrate(ctx, db))
}

// Remove takes the log's tables, and every trigger of this library, out of the database.
func (d Dialect) Remove(ctx context.Context, db *sql.DB) error {
	return named(d.sql().Remove(ctx, db))
}

// Schema returns the statements that create the log's tables, for a migration tool of your own. Running
// them again changes nothing. They do not upgrade: that takes [Dialect.Migrate] or [Dialect.Script].
func (d Dialect) Schema() []string { return d.sql().Schema() }

// Script returns [Dialect.Migrate] as input for the mysql or sqlite3 client. On MySQL it drops the triggers that
// an earlier release had for the named caches, and prints a statement to run for each that is left.
func (d Dialect) Script(caches ...string) string { return d.sql().Script(caches...) }

// named says where an error comes from.
func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cachex: %w", err)
}

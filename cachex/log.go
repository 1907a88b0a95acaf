package cachex

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/cachex/internal/changelog"
	"github.com/personsvc/personsvc/cachex/internal/redisx"
)

// A Dialect is a kind of database.
type Dialect int

// The dialects. MariaDB is MySQL.
const (
	MySQL Dialect = iota
	SQLite
)

func (d Dialect) sql() *changelog.Dialect {
	if d == SQLite {
		return changelog.SQLite
	}
	return changelog.MySQL
}

// Schema returns the statements that create the log's tables. Running them again changes nothing.
func (d Dialect) Schema() []string { return d.sql().Schema() }

// Triggers returns the statements that log every change of table, by anybody, for the cache called name.
// Running them again changes nothing. The table must be in the same database as the log.
func (d Dialect) Triggers(name, table, keyColumn string) []string {
	return d.sql().Triggers(name, table, keyColumn)
}

// LogConfig configures a [Log]. Only DB is required.
type LogConfig struct {
	// DB is the primary, with the tables of [Dialect.Schema]. The log keeps three of its connections and
	// borrows a fourth at times. A SQLite database must be in WAL mode, with a busy timeout.
	DB *sql.DB
	// Dialect is MySQL unless set.
	Dialect Dialect

	// Redis holds the entries of every cache on this log, and carries messages between instances. It is a
	// *redis.Client or a *redis.ClusterClient with ContextTimeoutEnabled set, and stays the caller's to
	// close. Without it each instance caches for itself, and a write waits out its peers' Freshness.
	Redis redis.UniversalClient
	// KeyPrefix begins every Redis key and lock name. Deployments that share a Redis each need their own.
	KeyPrefix string

	// Freshness is the longest that a change by plain SQL stays unseen, and that a dead peer holds up a
	// write. The default is 500ms; it may be from 10ms to a minute.
	Freshness time.Duration
	// OutageGrace is how long cached entries are served while the database is out of reach and Redis shows
	// that nothing has changed. The default is 5 minutes; [Off] means never.
	OutageGrace time.Duration

	// Logger hears of outages and recoveries. The default is [slog.Default].
	Logger *slog.Logger
}

// A Log follows the changes of one database, for any number of caches. It is safe for concurrent use.
type Log struct{ changes *changelog.Log }

// LogStatus is how an instance stands with the log, the database, Redis and its peers.
type LogStatus = changelog.Status

// A Peer is another instance on the same log.
type Peer = changelog.Peer

// OpenLog registers this process as an instance, and follows the log until Close. ctx bounds only the start.
func OpenLog(ctx context.Context, config LogConfig) (*Log, error) {
	resolved, err := config.resolve()
	if err != nil {
		return nil, fmt.Errorf("cachex: %w", err)
	}
	changes, err := changelog.Open(ctx, resolved)
	if err != nil {
		return nil, fmt.Errorf("cachex: %w", err)
	}
	return &Log{changes}, nil
}

func (c LogConfig) resolve() (resolved changelog.Config, err error) {
	resolved = changelog.Config{
		DB: c.DB, Dialect: c.Dialect.sql(), KeyPrefix: c.KeyPrefix,
		Window: cmp.Or(c.Freshness, 500*time.Millisecond),
		Grace:  orOff(c.OutageGrace, 5*time.Minute),
		Logger: cmp.Or(c.Logger, slog.Default()),
	}
	if c.DB == nil {
		return resolved, errors.New("LogConfig.DB is required")
	}
	switch limit := c.DB.Stats().MaxOpenConnections; {
	case limit > 0 && limit < changelog.Connections:
		err = fmt.Errorf("LogConfig.DB allows %d open connections; the log needs %d", limit, changelog.Connections)
	case c.Dialect != MySQL && c.Dialect != SQLite:
		err = errors.New("LogConfig.Dialect must be MySQL or SQLite")
	case resolved.Window < 10*time.Millisecond || resolved.Window > changelog.MaxWindow:
		err = fmt.Errorf("LogConfig.Freshness is %v; it must be from 10ms to %v", c.Freshness, changelog.MaxWindow)
	case resolved.Grace < 0:
		err = fmt.Errorf("LogConfig.OutageGrace is %v; it must be positive, or Off", c.OutageGrace)
	case c.Redis != nil:
		resolved.Redis, err = redisx.New(c.Redis, resolved.Logger)
	}
	return resolved, err
}

// CatchUp returns once reads will see every change that was committed before the call, plain SQL included.
// Concurrent calls share one query.
func (l *Log) CatchUp(ctx context.Context) error { return unavailable(ctx, l.changes.CatchUp(ctx)) }

// Status reports from memory, without any I/O.
func (l *Log) Status() LogStatus { return l.changes.Status() }

// Close deregisters the instance, so that no writer waits for it. Close its caches first.
func (l *Log) Close() error {
	l.changes.Close()
	return nil
}

// Package database turns a --database value into connection pools whose sessions
// behave the same on any server, whatever its defaults.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/glebarez/sqlite"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	gormlogger "gorm.io/gorm/logger"

	"github.com/personsvc/personsvc/cachex"
)

// Source is a database that pools can be opened on. Its String holds no password.
type Source interface {
	Dialect() cachex.Dialect
	String() string
	// Writers returns how many of the wanted connections can usefully write at once.
	Writers(wanted int) int
	// Pin returns a check that fails once the database is no longer the one that it is now.
	Pin() (func() error, error)
	// Binlog returns a new watcher of the server's binary log, or nil on SQLite.
	Binlog() cachex.Watcher

	open(Pool, *slog.Logger) (*sql.DB, error)
	ping(context.Context, *sql.DB) error
}

// Pool describes one connection pool.
type Pool struct {
	Size     int           // most connections open at once
	LockWait time.Duration // how long a statement may wait for another's lock
	// QueryLimit makes MySQL end a query that runs longer, so that one whose caller
	// has given up doesn't linger on the server. 0 is no limit.
	QueryLimit time.Duration
	Writes     bool // its transactions all write, and may send several statements at once
	Commits    bool // it keeps committing while the service runs, so commits that hang must not make it grow
}

// silenceLimit is how long MySQL lets a connection stay silent before it closes it, or 0 for the server's
// default of hours. That is all that frees the rows of an instance that is frozen or cut off in the middle
// of a transaction. By then the write is well past its own deadline.
func (p Pool) silenceLimit() time.Duration {
	if !p.Writes || p.QueryLimit == 0 {
		return 0
	}
	return p.QueryLimit + 5*time.Second
}

// Parse reads "sqlite:PATH", a mysql:// URL or a go-sql-driver DSN.
// It connects to nothing, and its errors hold no password.
func Parse(value string) (Source, error) {
	source, err := ParseServer(value)
	if on, isMySQL := source.(mysqlSource); err == nil && isMySQL && on.config.DBName == "" {
		return nil, errors.New("names no database; add /NAME after the host")
	}
	return source, err
}

// ParseServer is Parse for a value that need not name a database.
func ParseServer(value string) (Source, error) {
	scheme, rest, _ := strings.Cut(value, ":")
	switch scheme = strings.ToLower(scheme); {
	case scheme == "sqlite":
		return parseSQLite(rest)
	case !strings.HasPrefix(rest, "//"):
		return parseMySQLDSN(value)
	case scheme == "mysql", scheme == "mariadb":
		return parseMySQLURL(value)
	}
	return nil, errUnknownForm
}

var errUnknownForm = errors.New(
	"must be sqlite:PATH, mysql://user:password@host:3306/name or a DSN such as user:password@tcp(host:3306)/name")

// Pools opens pools on one database, and closes them together.
type Pools struct {
	source Source
	logger *slog.Logger
	opened []*sql.DB
}

// NewPools returns an empty set of pools.
func NewPools(source Source, logger *slog.Logger) *Pools {
	return &Pools{source: source, logger: logger}
}

// Open adds a pool, which connects when it is first used.
func (p *Pools) Open(pool Pool) (*sql.DB, error) {
	db, err := p.source.open(pool, p.logger)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(pool.Size)
	db.SetMaxIdleConns(pool.Size)
	db.SetConnMaxLifetime(time.Minute)                                // after a switchover, a new connection finds the new primary
	db.SetConnMaxIdleTime(cmp.Or(pool.silenceLimit()/2, time.Minute)) // hang up before the server does
	p.opened = append(p.opened, db)
	return db, nil
}

// Connect is Open, and fails if the database doesn't answer.
func (p *Pools) Connect(ctx context.Context, pool Pool) (*sql.DB, error) {
	db, err := p.Open(pool)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return db, p.source.ping(ctx, db)
}

// OpenGorm is Open, for gorm.
func (p *Pools) OpenGorm(pool Pool) (*gorm.DB, error) {
	db, err := p.Open(pool)
	if err != nil {
		return nil, err
	}
	dialector := gormmysql.New(gormmysql.Config{Conn: db, SkipInitializeWithVersion: true})
	if p.source.Dialect() == cachex.SQLite {
		dialector = sqlite.Dialector{Conn: db}
	}
	return gorm.Open(dialector, &gorm.Config{
		SkipDefaultTransaction: true, // one statement is atomic without two more round trips
		DisableAutomaticPing:   true,
		Logger:                 gormlogger.Discard, // it would log people's data; errors are returned
	})
}

// Close closes every pool.
func (p *Pools) Close() error {
	var errs []error
	for _, db := range p.opened {
		errs = append(errs, db.Close())
	}
	return errors.Join(errs...)
}

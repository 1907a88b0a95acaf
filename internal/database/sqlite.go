package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	sqlite "github.com/glebarez/go-sqlite"
	sqlitelib "modernc.org/sqlite/lib"

	"github.com/personsvc/personsvc/cachex"
)

type sqliteSource struct{ path string }

func parseSQLite(path string) (Source, error) {
	path = strings.TrimPrefix(path, "//")
	switch {
	case path == "" || path == ":memory:":
		return nil, errors.New("SQLite needs a file that all connections share, as in sqlite:person.db")
	case strings.Contains(path, "?"):
		return nil, errors.New("sqlite:PATH takes no parameters")
	}
	return sqliteSource{path: path}, nil
}

func (sqliteSource) Dialect() cachex.Dialect { return cachex.SQLite }

func (s sqliteSource) String() string { return "sqlite:" + s.path }

// Writers is 1, as a queue for one connection is quicker than SQLite's sleeping on its write lock.
func (sqliteSource) Writers(int) int { return 1 }

// Pin is needed because SQLite goes on writing to a file that was deleted or replaced, where nobody will find it.
func (s sqliteSource) Pin() (func() error, error) {
	pinned, err := os.Stat(s.path)
	return func() error {
		now, err := os.Stat(s.path)
		if err == nil && !os.SameFile(pinned, now) {
			err = fmt.Errorf("%s is another file than at the start", s.path)
		}
		return err
	}, err
}

func (sqliteSource) Binlog() cachex.Watcher { return nil }

func (s sqliteSource) open(pool Pool, _ *slog.Logger) (*sql.DB, error) {
	params := url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", pool.LockWait.Milliseconds()),
		"journal_mode(WAL)", // readers go on while somebody holds the write lock
		"foreign_keys(1)",
	}}
	if pool.Writes {
		// A transaction that reads first would fail at once, not wait, if another wrote meanwhile.
		params.Set("_txlock", "immediate")
	}
	return sql.Open("sqlite", s.path+"?"+params.Encode())
}

// ping tries again while the file is busy: of several programs that switch
// a new file to WAL at once, some are refused without the busy timeout.
func (sqliteSource) ping(ctx context.Context, db *sql.DB) error {
	for {
		err := db.PingContext(ctx)
		if refusal, ok := errors.AsType[*sqlite.Error](err); !ok || refusal.Code()&0xff != sqlitelib.SQLITE_BUSY {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

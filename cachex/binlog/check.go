package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/personsvc/personsvc/cachex/internal/store"
)

// ErrUnusable is wrapped by the error of cachex.OpenLog when the server or the account cannot give us the
// binary log. The message says what to change.
var ErrUnusable = errors.New("cannot read the binary log")

var (
	errNoBinaryLog = errors.New("the server has none: start it with log_bin=binlog and binlog_format=ROW")
	errUnordered   = errors.New("the server commits out of its order: run SET PERSIST binlog_order_commits = ON")
)

// ordered is true if a commit is visible only after all that are before it in the binary log. MariaDB has no
// setting for that.
const ordered = "1 /*!80000 AND @@binlog_order_commits */"

// Check is for the log, which calls it once, before any Read.
func (w *Watcher) Check(ctx context.Context, db *sql.Conn, logger *slog.Logger) error {
	w.logger = logger
	var (
		hasLog, logsUs, inOrder    bool
		format, database, identity string
	)
	err := db.QueryRowContext(ctx, "SELECT @@log_bin, @@sql_log_bin, "+ordered+", @@global.binlog_format, DATABASE(), "+store.MySQLServer).
		Scan(&hasLog, &logsUs, &inOrder, &format, &database, &identity)
	switch {
	case err != nil:
		return err
	case !hasLog:
		err = errNoBinaryLog
	case !logsUs:
		err = errors.New("our own connections are left out of it: stop setting sql_log_bin=0 for them")
	case !inOrder:
		err = errUnordered
	default:
		err = w.tryReading(ctx, identity, database)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	if format != "ROW" {
		logger.Warn("each write that the server logs as a statement resets the caches; set binlog_format=ROW", "binlog_format", format)
	}
	return nil
}

func (w *Watcher) tryReading(ctx context.Context, identity, database string) error {
	if err := w.connect(ctx, identity); err != nil {
		return err
	}
	defer w.Release()
	status := w.server.status(ctx)
	if status.err != nil {
		return w.withGrant(status.err)
	}
	names := func(list string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(name string) bool { return strings.EqualFold(name, database) })
	}
	if status.only != "" && !names(status.only) {
		return fmt.Errorf("it leaves out our database: add binlog-do-db=%s to the server's settings", database)
	}
	if status.only == "" && names(status.except) {
		return fmt.Errorf("it leaves out our database: take binlog-ignore-db=%s out of the server's settings", database)
	}
	var err error
	w.stream, err = openStream(ctx, w.config, w.replica, place{Server: identity, position: status.end})
	return w.withGrant(err)
}

func (w *Watcher) withGrant(err error) error {
	refusal, ok := errors.AsType[*gomysql.MyError](err)
	if !ok || refusal.Code != gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR && refusal.Code != gomysql.ER_ACCESS_DENIED_ERROR {
		return err
	}
	at := strings.LastIndexByte(w.server.account, '@')
	return fmt.Errorf("the account lacks a privilege: run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '%s'@'%s'",
		w.server.account[:max(at, 0)], w.server.account[at+1:])
}

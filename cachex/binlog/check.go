package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/personsvc/personsvc/cachex/internal/store"
)

// ErrUnusable is wrapped by the error of cachex.OpenLog when the server or the account cannot give us the
// binary log. The message says what to change.
var ErrUnusable = errors.New("cannot read the binary log")

var errNoBinaryLog = errors.New("the server has none: start it with log_bin=binlog and binlog_format=ROW")

// checkSettings fails for a setting with which the binary log would mislead us. Some can change at any time.
// MySQL runs only the comments that begin with "!", and MariaDB only those with "M!".
func checkSettings(ctx context.Context, db *sql.Conn) error {
	var hasLog, logsUs, inOrder, logsReplicated bool
	err := db.QueryRowContext(ctx, `SELECT @@log_bin, @@sql_log_bin, 1 /*!80000 AND @@binlog_order_commits */,
/*!80000 @@log_replica_updates */ /*M! @@log_slave_updates OR NOT EXISTS (SELECT 1 FROM information_schema.global_status
  WHERE variable_name IN ('SLAVES_RUNNING', 'WSREP_CLUSTER_SIZE') AND variable_value <> '0') */ LIMIT 1`).Scan(&hasLog, &logsUs, &inOrder, &logsReplicated)
	switch {
	case err != nil:
		return err
	case !hasLog:
		return errNoBinaryLog
	case !logsUs:
		return errors.New("our own connections are left out of it: stop setting sql_log_bin=0 for them")
	case !inOrder:
		return errors.New("the server commits out of its order: run SET PERSIST binlog_order_commits = ON")
	case !logsReplicated:
		return errors.New("it lacks the changes that come by replication: start the server with log_slave_updates=ON")
	}
	return nil
}

// Check is for the log, which calls it once, before any Read.
func (w *Watcher) Check(ctx context.Context, db *sql.Conn, logger *slog.Logger) error {
	w.logger = logger
	var format, identity string
	err := db.QueryRowContext(ctx, "SELECT @@global.binlog_format, "+store.MySQLServer).Scan(&format, &identity)
	if err != nil {
		return err
	}
	if err = checkSettings(ctx, db); err == nil {
		err = w.tryReading(ctx, identity)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	if format != "ROW" {
		logger.Warn("each write that the server logs as a statement resets the caches; set binlog_format=ROW", "binlog_format", format)
	}
	return nil
}

func (w *Watcher) tryReading(ctx context.Context, identity string) error {
	if err := w.connect(ctx, identity); err != nil {
		return err
	}
	defer w.Release()
	end, err := w.server.end(ctx)
	if err == nil {
		w.stream, err = openStream(ctx, w.config, w.replica, place{Server: identity, position: end})
	}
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
